"""The state of a training in one safetensors file, so that reading it runs no code."""

import json
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save

from mmd3_assets.progress import LOGGER
from mmd3_assets.storage.atomic import AnyPath, write_atomically

_OUTLINE = "outline"  # The state as JSON, with a name in place of each tensor.


def write_checkpoint(path: AnyPath, state: dict[str, Any]) -> None:
    tensors: dict[str, torch.Tensor] = {}
    outline = bytearray(json.dumps(_outlined(state, tensors)).encode())
    tensors[_OUTLINE] = torch.frombuffer(outline, dtype=torch.uint8)
    write_atomically(path, save(tensors))


def read_checkpoint(path: AnyPath) -> dict[str, Any] | None:
    try:
        tensors = load(path.read_bytes())
        return _filled(json.loads(tensors[_OUTLINE].numpy().tobytes()), tensors)
    except FileNotFoundError:
        return None
    except (SafetensorError, KeyError, ValueError):
        LOGGER.warning("%s is damaged, so this training starts again.", path)
        return None


def _outlined(value: Any, tensors: dict[str, torch.Tensor]) -> Any:
    if isinstance(value, torch.Tensor):
        name = str(len(tensors))
        tensors[name] = value.detach().to("cpu", copy=True).contiguous()
        return {"tensor": name}
    if isinstance(value, dict):  # As pairs, since an optimiser's keys are numbers.
        return {"pairs": [[key, _outlined(part, tensors)] for key, part in value.items()]}
    if isinstance(value, list | tuple):
        return [_outlined(part, tensors) for part in value]
    return value


def _filled(value: Any, tensors: dict[str, torch.Tensor]) -> Any:
    if isinstance(value, list):
        return [_filled(part, tensors) for part in value]
    if not isinstance(value, dict):
        return value
    if "tensor" in value:
        return tensors[value["tensor"]]
    return {key: _filled(part, tensors) for key, part in value["pairs"]}
