"""Linear layers on oneDNN, which outruns torch's default float32 kernels on many CPUs."""

from typing import Any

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

    def unpacked(self) -> torch.nn.Linear:
        weight = self.packed.to_dense()
        linear = torch.nn.Linear(weight.shape[1], weight.shape[0], bias=False, device="meta")
        linear.weight = torch.nn.Parameter(weight, requires_grad=False)
        linear.bias = self.bias
        return linear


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
            setattr(module, name, child.unpacked())
        else:
            unpack(child)


def _is_plain_lora(layer: Any) -> bool:
    """Plain LoRA only calls its base layer."""
    return getattr(layer, "lora_variant", None) == {} and can_pack(layer.base_layer.weight)
