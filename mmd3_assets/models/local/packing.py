"""The weights of linear layers, laid out for the quickest float32 products on this CPU."""

from typing import Any

import psutil
import torch

from mmd3_assets.models.local.memory import reuse_memory

_TYPICAL_ROWS = 512
_SMALL_MODEL_BYTES = 10**9  # Up to here, the time that halved weights cost matters more.
_CACHED_BYTES = 24 * 2**20  # A larger layer would be widened into fresh pages, which is slow.
_HEAD_BLOCK = 2048  # Tokens whose weights are widened together.


class PackedLinear(torch.nn.Module):
    """Holds its weight in oneDNN's blocked layout only, so the model takes no more memory."""

    def __init__(self, weight: torch.Tensor, bias: torch.nn.Parameter | None = None) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), _TYPICAL_ROWS)
        self.bias = bias

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        return _onednn_product(rows, self.packed, self.bias)

    def dense(self) -> torch.Tensor:
        return self.packed.to_dense()


class HalvedLinear(torch.nn.Module):
    """Holds a weight in the 16 bits that it was published in. Its products are still float32."""

    def __init__(self, halved: torch.Tensor, bias: torch.nn.Parameter | None) -> None:
        super().__init__()
        self.halved = halved if prefers_onednn() else _by_columns(halved)
        self.bias = bias

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        return _product(rows, self.dense(), self.bias)

    def dense(self) -> torch.Tensor:
        return self.halved.float()


class TiedLinear(torch.nn.Linear):
    """A head that shares the embeddings' weight. Packed, that would be held twice."""

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        if self.weight.dtype == torch.float32:
            return _product(rows, self.weight, self.bias)
        # Only `widen` leaves a head in 16 bits, and those of the fast path have no bias.
        blocks = self.weight.split(_HEAD_BLOCK)
        return torch.cat([_product(rows, block.float(), None) for block in blocks], dim=-1)


def can_pack(weight: torch.Tensor) -> bool:
    return weight.device.type == "cpu" and weight.dtype == torch.float32 and _is_x86()


def prefers_onednn() -> bool:
    """Whether oneDNN beats torch's default, MKL, which leaves AMD's AVX-512 unused.

    With AVX2 alone MKL is the quicker.
    """
    return torch.backends.cpu.get_cpu_capability() == "AVX512"


def widen(network: Any) -> None:
    """Make a fast-path network that was read in 16 bits compute in float32.

    What `pack` would halve again is not widened, so the model is never held whole in float32.
    """
    kept = None
    if _is_large(network) and _is_x86():
        table = network.get_input_embeddings().weight
        for name in [name for name, m in network.named_modules() if type(m) is torch.nn.Linear]:
            layer = network.get_submodule(name)
            if layer.weight is table:
                layer.__class__ = TiedLinear
                kept = table
            elif _fits_cache(layer.weight):
                network.set_submodule(name, HalvedLinear(layer.weight.detach(), layer.bias))
    for weight in network.parameters():
        if weight is not kept:
            weight.data = weight.data.float()
    network.config.dtype = torch.float32


def pack(network: Any) -> None:
    embeddings = {id(m.weight) for m in network.modules() if isinstance(m, torch.nn.Embedding)}
    is_large = _is_large(network)

    def packed(layer: Any) -> Any:
        if type(layer) is not torch.nn.Linear or not can_pack(layer.weight):
            return layer
        if id(layer.weight) in embeddings:
            layer.__class__ = TiedLinear
            return layer
        halved = _halved(layer.weight.detach()) if is_large else None
        if halved is not None:
            return HalvedLinear(halved, layer.bias)
        if prefers_onednn():
            return PackedLinear(layer.weight, layer.bias)
        layer.weight.data = _by_columns(layer.weight.detach())
        return layer

    def visit(module: Any) -> None:
        for name in [name for name, _ in module.named_children()]:
            child = getattr(module, name)
            if not hasattr(child, "base_layer"):
                setattr(module, name, packed(child))
                visit(child)
            elif getattr(child, "lora_variant", None) == {}:
                # Plain LoRA only calls its base layer. PEFT's other layers read its weights.
                child.base_layer = packed(child.base_layer)

    visit(network)
    reuse_memory()


def unpack(module: Any) -> None:
    for name in [name for name, _ in module.named_children()]:
        child = getattr(module, name)
        if isinstance(child, PackedLinear | HalvedLinear):
            setattr(module, name, _linear(child.dense(), child.bias))
        elif isinstance(child, TiedLinear):
            child.__class__ = torch.nn.Linear
            child.weight.data = child.weight.data.float()
        else:
            unpack(child)


def expand_4bit(network: Any) -> None:
    """Expand 4-bit weights once, if memory allows. A CPU would do it for every product."""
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


def _is_x86() -> bool:
    capability = torch.backends.cpu.get_cpu_capability()
    return torch.backends.mkldnn.is_available() and capability in ("AVX2", "AVX512")


def _is_large(network: Any) -> bool:
    count = sum(weight.numel() for weight in network.parameters())
    return count * torch.float32.itemsize > _SMALL_MODEL_BYTES


def _fits_cache(weight: torch.Tensor) -> bool:
    return weight.numel() * torch.float32.itemsize <= _CACHED_BYTES


def _product(rows: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    if prefers_onednn():
        return _onednn_product(rows, weight, bias)
    return torch.nn.functional.linear(rows, weight, bias)


def _onednn_product(
    rows: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None
) -> torch.Tensor:
    return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")


def _by_columns(weight: torch.Tensor) -> torch.Tensor:
    """The same matrix, in the order that MKL reads more quickly."""
    return weight.T.contiguous().T


def _halved(weight: torch.Tensor) -> torch.Tensor | None:
    """The weight in 16 bits; None if it is too large, or a bit would be lost."""
    if not _fits_cache(weight):
        return None
    for dtype in (torch.bfloat16, torch.float16):
        halved = weight.to(dtype)
        if torch.equal(halved.float(), weight):
            return halved
    return None


def _linear(weight: torch.Tensor, bias: torch.nn.Parameter | None) -> torch.nn.Linear:
    linear = torch.nn.Linear(weight.shape[1], weight.shape[0], bias=False, device="meta")
    linear.weight = torch.nn.Parameter(weight, requires_grad=False)
    linear.bias = bias
    return linear
