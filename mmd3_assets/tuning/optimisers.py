"""Which optimiser a device can run."""

from mmd3_assets.models.local.four_bit import bitsandbytes_runs
from mmd3_assets.progress import LOGGER
from mmd3_assets.settings.hardware import Device, Hardware
from mmd3_assets.settings.tuning import Optimiser


def optimiser_on(device: Device, wanted: Optimiser, *, has_bitsandbytes: bool) -> Optimiser:
    """The wanted optimiser, or AdamW. On MPS bitsandbytes quantises, but has no optimiser."""
    return wanted if has_bitsandbytes and device != "mps" else "adamw"


def usable_optimiser(wanted: Optimiser, hardware: Hardware) -> Optimiser:
    if wanted == "adamw":
        return wanted
    device = hardware.chosen_device()
    usable = optimiser_on(device, wanted, has_bitsandbytes=bitsandbytes_runs(hardware))
    if usable != wanted:
        LOGGER.warning("bitsandbytes has no 8-bit optimiser here (%s), so AdamW is used.", device)
    return usable
