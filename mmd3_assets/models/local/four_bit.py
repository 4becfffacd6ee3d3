"""Whether bitsandbytes can run here."""

import importlib
import logging
import sys
from contextlib import suppress
from functools import cache

from mmd3_assets.progress import LOGGER
from mmd3_assets.settings.hardware import Hardware

_CANNOT_RUN = (ImportError, OSError, RuntimeError, AttributeError)


def import_bitsandbytes() -> None:
    """Import it with `kernels` hidden, through which it fetches code from the hub on some CPUs."""
    if "bitsandbytes" in sys.modules:
        return
    logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)
    kernels = sys.modules.get("kernels")
    sys.modules["kernels"] = None  # type: ignore[assignment]
    try:
        with suppress(*_CANNOT_RUN):  # Whoever needs it meets the error again.
            importlib.import_module("bitsandbytes")
    finally:
        del sys.modules["kernels"]
        if kernels:
            sys.modules["kernels"] = kernels


@cache
def bitsandbytes_runs(hardware: Hardware) -> bool:
    """Whether a trial quantisation works. It also imports on devices that it has no kernels for."""
    import torch

    device = hardware.chosen_device()
    import_bitsandbytes()
    try:
        from bitsandbytes.functional import dequantize_4bit, quantize_4bit

        dequantize_4bit(*quantize_4bit(torch.ones(64, 64, device=device), quant_type="nf4"))
    except _CANNOT_RUN as error:
        cause = str(error).strip().partition("\n")[0]
        LOGGER.warning("bitsandbytes cannot run here (%s), so tuning uses plain LoRA.", cause)
        return False
    return True
