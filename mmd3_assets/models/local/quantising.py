"""Whether bitsandbytes can run here, and how mmd3 or a publisher has quantised a model."""

import importlib
import logging
import sys
from contextlib import suppress
from functools import cache
from typing import Any

from mmd3_assets.errors import InputError
from mmd3_assets.models.local.failures import cause_of
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.process.progress import LOGGER
from mmd3_assets.settings.models import Hardware

_CANNOT_RUN = (ImportError, OSError, RuntimeError, AttributeError)

_NEARLY_ALL = 0.95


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
        cause = cause_of(error)
        LOGGER.warning("bitsandbytes cannot run here (%s), so tuning uses plain LoRA.", cause)
        return False
    return True


def quantisation_options(version: ModelVersion, config: Any, dtype: Any) -> dict[str, Any]:
    """The arguments with which `from_pretrained` quantises as the protocol says."""
    from transformers import BitsAndBytesConfig, Mxfp4Config
    from transformers.quantizers.auto import AUTO_QUANTIZATION_CONFIG_MAPPING

    method = published_method(config)
    if method or version.protocol.quantisation == "nf4":
        import_bitsandbytes()  # Before transformers does. It takes a second and 80 MB.
    # transformers would only warn, and read the rounded weights without their scales.
    if method not in ("", "bitsandbytes", *AUTO_QUANTIZATION_CONFIG_MAPPING):
        raise InputError(
            f"{version.source} is quantised by {method}, which transformers cannot read. Choose "
            "its unquantised release, or serve it and name it as an openai: model."
        )
    if version.protocol.quantisation != "nf4":
        # Left in 4 bits, gpt-oss would run on kernels whose code comes from the hub.
        return {"quantization_config": Mxfp4Config(dequantize=True)} if method == "mxfp4" else {}
    if method not in ("", "bitsandbytes"):
        raise InputError(
            f"{version.source} is already quantised by {method}, so nf4 cannot apply. "
            "Run it with --quantisation none, or choose its unquantised release."
        )
    nf4 = BitsAndBytesConfig(
        load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype
    )
    return {"quantization_config": nf4}


def report_quantised(network: Any, source: str) -> str:
    """The share of the layers' weights that have 4 bits, with a warning if some are left out."""
    share = _quantised_share(network)
    description = f"{share:.0%} of layer weights"
    if share < _NEARLY_ALL:
        _warn_once(description, source)
    return description


@cache
def _warn_once(share: str, source: str) -> None:
    LOGGER.warning(
        "nf4 covers only %s in %s. bitsandbytes leaves fused experts and a model's own kinds of "
        "layer as they are, so those save no memory and lose no precision.",
        share,
        source,
    )


def _quantised_share(network: Any) -> float:
    """The share with 4 bits. Embeddings, the head, norms and biases never have, so do not count."""
    import torch
    from bitsandbytes.nn import Linear4bit

    head = network.get_output_embeddings()
    rounded = whole = 0
    for module in network.modules():
        if isinstance(module, Linear4bit):
            rounded += module.in_features * module.out_features
        elif module is not head and not isinstance(module, torch.nn.Embedding):
            whole += sum(p.numel() for p in module.parameters(recurse=False) if p.ndim > 1)
    return rounded / max(rounded + whole, 1)


def published_method(config: Any) -> str:
    parts = (config, config.get_text_config(decoder=True))
    stated = next(filter(None, (getattr(p, "quantization_config", None) for p in parts)), None)
    if not stated:
        return ""
    if stated.get("load_in_4bit") or stated.get("load_in_8bit"):
        return "bitsandbytes"
    return str(stated.get("quant_method") or "another program")
