"""The devices that hold a model. One GPU comes first, since a spread model loses the fast path."""

import gc
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from mmd3_assets.settings.models import Hardware

_Loaded = TypeVar("_Loaded")
_SPREAD = "auto"
_MOST_FOR_WEIGHTS = 0.8  # The rest of a GPU is for caches and activations.
_NF4_BYTES = 0.5625  # Four bits, and a float32 scale for every 64 weights.
_CONVERTED = ("F64", "F32", "F16", "BF16")


def device_maps(weight_bytes: float, free_bytes: Sequence[int]) -> list[str]:
    """The device maps to try in turn, given each GPU's free memory."""
    if len(free_bytes) < 2 or weight_bytes > _MOST_FOR_WEIGHTS * max(free_bytes):
        return [_SPREAD]
    return [f"cuda:{free_bytes.index(max(free_bytes))}", _SPREAD]


def device_maps_for(folder: Path, hardware: Hardware, *, four_bit: bool) -> list[str]:
    import torch

    device = hardware.chosen_device()
    if device != "cuda":
        return [device]
    width = _NF4_BYTES if four_bit else getattr(torch, hardware.chosen_dtype()).itemsize
    free = [torch.cuda.mem_get_info(gpu)[0] for gpu in range(torch.cuda.device_count())]
    return device_maps(weight_bytes(folder, width), free)


def weight_bytes(folder: Path, width: float) -> float:
    """The size of a model by its files' headers, at `width` bytes for each unquantised weight."""
    from safetensors import safe_open

    total = 0.0
    for path in folder.glob("model*.safetensors"):
        with safe_open(path, "pt") as file:
            for tensor in map(file.get_slice, file.keys()):
                dtype = tensor.get_dtype()
                if dtype in _CONVERTED:
                    size = width
                elif dtype.endswith("32"):
                    size = 4
                else:
                    size = 1
                total += math.prod(tensor.get_shape()) * size
    return total


def first_that_loads(load: Callable[[str], _Loaded], maps: Sequence[str]) -> _Loaded:
    import torch

    for device_map in maps[:-1]:
        # While it quantises, transformers reports a lack of memory as another RuntimeError.
        with suppress(RuntimeError):
            return load(device_map)
        gc.collect()
        torch.cuda.empty_cache()
    return load(maps[-1])
