"""Attention over a prefix that a whole batch shares, and over each prompt's own tokens.

The two parts are computed apart and merged by their log-sum-exps, so the prefix is never copied.
"""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Queries:
    """Where the packed tokens of one pass lie among the slots of a batch."""

    slots: slice
    places: Tensor  # Of each token, in a flattened grid of slots by most tokens in one slot.
    mask: Tensor  # [slots, 1, grid width × query heads for each key head, columns], additive.


def attend(
    query: Tensor, layout: Queries, own: Tensor, prefix: Tensor | None, scale: float
) -> Tensor:
    """`query` and the result are [tokens, key heads, query heads for each, head size].

    `own` and `prefix` stack keys and values, each [slots, key heads, columns, head size].
    """
    result, weight = _attend_own(query, layout, own, scale)
    if prefix is None:
        return result
    tokens, heads, group, size = query.shape
    rows = query.transpose(0, 1).reshape(1, heads, tokens * group, size)
    shared, shared_weight = _attention(rows, prefix[0], prefix[1], None, scale)
    shared = shared[0].unflatten(1, (tokens, group)).transpose(0, 1)
    shared_weight = shared_weight[0].unflatten(1, (tokens, group)).transpose(0, 1)
    share = torch.sigmoid(shared_weight - weight).unsqueeze(-1)
    return result.lerp_(shared, share.to(result.dtype))


def _attend_own(query: Tensor, layout: Queries, own: Tensor, scale: float) -> tuple[Tensor, Tensor]:
    _, heads, group, size = query.shape
    slots, _, rows, columns = layout.mask.shape
    width = rows // group
    slot, rank = layout.places // width, layout.places % width
    grid = query.new_zeros(slots, heads, width, group, size)
    grid[slot, :, rank] = query
    keys, values = own[:, layout.slots, :, :columns]
    result, weight = _attention(grid.flatten(2, 3), keys, values, layout.mask, scale)
    return (
        result.unflatten(2, (width, group))[slot, :, rank],
        weight.unflatten(2, (width, group))[slot, :, rank],
    )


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
