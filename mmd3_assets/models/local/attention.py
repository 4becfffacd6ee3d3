"""Attention over a prefix that all batches share, and over each prompt's own tokens.

The two parts are computed apart and merged by their log-sum-exps, so the prefix is never copied.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Queries:
    """Where the packed tokens of one pass lie among the slots of a batch."""

    slots: slice
    rows: Tensor  # Of each token, in a grid of slots by most tokens in one slot.
    ranks: Tensor  # Its place in that row.
    mask: Tensor  # [slots, 1, grid width × query heads for each key head, columns], additive.


def attend(
    query: Tensor, batches: Sequence[tuple[Queries, Tensor]], prefix: Tensor | None, scale: float
) -> Tensor:
    """Attend to the prefix and to each batch's cache.

    `query` and the result are [tokens, key heads, query heads for each, head size].
    Each batch's cache and `prefix` stack keys and values, each [slots, key heads, columns, size].
    """
    parts = query.split([len(layout.rows) for layout, _ in batches])
    by_batch = [
        _attend_to_batch(part, layout, cache, scale)
        for part, (layout, cache) in zip(parts, batches, strict=True)
    ]
    result, weight = (torch.cat(halves) for halves in zip(*by_batch, strict=True))
    if prefix is None:
        return result
    tokens, heads, group, size = query.shape
    rows = query.transpose(0, 1).reshape(1, heads, tokens * group, size)
    shared, shared_weight = _attention(rows, prefix[0], prefix[1], None, scale)
    shared = shared[0].unflatten(1, (tokens, group)).transpose(0, 1)
    shared_weight = shared_weight[0].unflatten(1, (tokens, group)).transpose(0, 1)
    share = torch.sigmoid(shared_weight - weight).unsqueeze(-1)
    return result.lerp_(shared, share.to(result.dtype))


def _attend_to_batch(
    query: Tensor, layout: Queries, cache: Tensor, scale: float
) -> tuple[Tensor, Tensor]:
    _, heads, group, size = query.shape
    slots, _, rows, columns = layout.mask.shape
    width = rows // group
    keys, values = cache[:, layout.slots, :, :columns]
    if len(query) == slots * width:  # The grid has no gaps, so a view does.
        grid = query.unflatten(0, (slots, width)).transpose(1, 2)
        parts = _attention(grid.flatten(2, 3), keys, values, layout.mask, scale)
        result, weight = (p.unflatten(2, (width, group)).transpose(1, 2) for p in parts)
        return result.flatten(0, 1), weight.flatten(0, 1)
    place = (layout.rows, slice(None), layout.ranks)
    grid = query.new_zeros(slots, heads, width, group, size)
    grid[place] = query
    result, weight = _attention(grid.flatten(2, 3), keys, values, layout.mask, scale)
    return result.unflatten(2, (width, group))[place], weight.unflatten(2, (width, group))[place]


def _attention(
    query: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, scale: float
) -> tuple[Tensor, Tensor]:
    if query.device.type != "cpu":
        return portable_attention(query, keys, values, mask, scale)
    # The public function runs this kernel too, but drops the log-sum-exp.
    return torch.ops.aten._scaled_dot_product_flash_attention_for_cpu(
        query, keys, values, attn_mask=mask, scale=scale
    )


def portable_attention(
    query: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, scale: float
) -> tuple[Tensor, Tensor]:
    scores = query.float() @ keys.float().transpose(-1, -2) * scale
    if mask is not None:
        scores += mask
    return scores.softmax(-1).to(values.dtype) @ values, scores.logsumexp(-1)
