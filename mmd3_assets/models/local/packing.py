"""Linear layers on oneDNN, which outruns torch's default float32 kernels on many CPUs."""

from typing import Any

import psutil
import torch

_TYPICAL_ROWS = 512


class PackedLinear(torch.nn.Module):
    """Holds its weight in oneDNN's blocked layout only, so the model takes no more memory."""

    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), _TYPICAL_ROWS)
        self.bias = linear.bias

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        return torch.ops.mkldnn._linear_pointwise(rows, self.packed, self.bias, "none", [], "")


def can_pack(weight: torch.Tensor) -> bool:
    return (
        weight.device.type == "cpu"
        and weight.dtype == torch.float32
        and torch.backends.mkldnn.is_available()
        and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    )


def pack(module: Any) -> None:
    for name in [name for name, _ in module.named_children()]:
        child = getattr(module, name)
        if type(child) is torch.nn.Linear and can_pack(child.weight):
            setattr(module, name, PackedLinear(child))
        elif not hasattr(child, "base_layer"):  # PEFT reads the weights of the layers it wraps.
            pack(child)
        elif type(child.base_layer) is torch.nn.Linear and _is_plain_lora(child):
            child.base_layer = PackedLinear(child.base_layer)


def unpack(module: Any) -> None:
    for name in [name for name, _ in module.named_children()]:
        child = getattr(module, name)
        if isinstance(child, PackedLinear):
            setattr(module, name, _linear(child.packed.to_dense(), child.bias))
        else:
            unpack(child)


def expand_4bit(network: Any) -> None:
    """On a CPU, 4-bit weights are expanded for every product. Do it once, if memory allows."""
    if network.device.type != "cpu":
        return
    from bitsandbytes.functional import dequantize_4bit
    from bitsandbytes.nn import Linear4bit

    layers = {name: m for name, m in network.named_modules() if isinstance(m, Linear4bit)}
    size = sum(m.in_features * m.out_features for m in layers.values()) * network.dtype.itemsize
    if size > psutil.virtual_memory().available / 2:
        return
    for name, layer in layers.items():
        weight = dequantize_4bit(layer.weight.data, layer.weight.quant_state)
        network.set_submodule(name, _linear(weight.to(network.dtype), layer.bias))


def _linear(weight: torch.Tensor, bias: torch.nn.Parameter | None) -> torch.nn.Linear:
    linear = torch.nn.Linear(weight.shape[1], weight.shape[0], bias=False, device="meta")
    linear.weight = torch.nn.Parameter(weight, requires_grad=False)
    linear.bias = bias
    return linear


def _is_plain_lora(layer: Any) -> bool:
    """Plain LoRA only calls its base layer."""
    return getattr(layer, "lora_variant", None) == {} and can_pack(layer.base_layer.weight)
