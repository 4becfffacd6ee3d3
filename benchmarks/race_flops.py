"""This machine's matrix-product peak, and the products that a model really computes."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import torch

from mmd3_assets.models.local import forward
from mmd3_assets.models.local.packing import HalvedLinear, PackedLinear, can_pack


@torch.inference_mode()
def peak_flops() -> dict[str, float]:
    """The best float32 rate of each kernel, over several shapes and repeats."""
    peaks: dict[str, float] = {}
    for rows, width in ((512, 1024), (1024, 1024), (2048, 2048)):
        linear = torch.nn.Linear(width, width, bias=False)
        kernels: dict[str, Any] = {"torch's default": linear}
        if can_pack(linear.weight):
            kernels["oneDNN"] = PackedLinear(linear)
        values = torch.randn(rows, width)
        for name, kernel in list(kernels.items()) * 8:
            start = time.perf_counter()
            kernel(values)
            rate = 2 * rows * width**2 / (time.perf_counter() - start)
            peaks[name] = max(rate, peaks.get(name, 0))
    return peaks


@contextmanager
def counting_flops(network: Any) -> Iterator[list[int]]:
    """Linear layers and attention to the prefix. Masked attention is left out: it has padding."""
    counts: list[int] = []
    attend = forward._attention

    def count_linear(_: Any, inputs: tuple[torch.Tensor], output: torch.Tensor) -> None:
        counts.append(2 * inputs[0].numel() * output.shape[-1])

    def count_attention(query: Any, keys: Any, values: Any, mask: Any, scale: float) -> Any:
        if mask is None:
            counts.append(4 * query.numel() * keys.shape[2])
        return attend(query, keys, values, mask, scale)

    with ExitStack() as stack:
        stack.enter_context(patch.object(forward, "_attention", count_attention))
        for module in network.modules():
            if isinstance(module, HalvedLinear | PackedLinear | torch.nn.Linear):
                stack.enter_context(module.register_forward_hook(count_linear))
        yield counts
