"""A packed forward pass through the modules of a Llama-like transformers model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mmd3_assets.models.local.attention import attend
from mmd3_assets.models.local.slots import Feed, Slots

FIXED_ROTATIONS = ("default", "linear", "llama3", "yarn")  # Others change with the length.
_ARCHITECTURES = ("llama", "mistral", "qwen2", "qwen3")


def can_run(network: Any) -> bool:
    config = network.config
    return (
        config.model_type in _ARCHITECTURES
        and getattr(config, "sliding_window", None) is None
        and config.rope_parameters["rope_type"] in FIXED_ROTATIONS
        and len({parameter.device for parameter in network.parameters()}) == 1
    )


def run_pass(
    network: Any, prefix: Slots | None, work: Sequence[tuple[Slots, Sequence[Feed]]]
) -> list[Tensor]:
    """Read feeds of several batches at once. Gives each batch the state after each of its feeds."""
    body = network.model
    parts = [_BatchPart(slots, feeds) for slots, feeds in work]
    tensor = work[0][0].tensor
    feeds = [feed for _, batch_feeds in work for feed in batch_feeds]
    hidden = body.embed_tokens(tensor(np.concatenate([feed.tokens for feed in feeds])))
    positions = np.concatenate([p.positions for p in parts]) + (prefix.columns if prefix else 0)
    cos, sin = (half[0, :, None] for half in body.rotary_emb(hidden, tensor(positions)[None]))
    sizes = [len(part.positions) for part in parts]
    for index, layer in enumerate(body.layers):
        attention = layer.self_attn
        normed = layer.input_layernorm(hidden)
        keys = _rotated(_heads(attention, "k", normed), cos, sin)
        cached = torch.stack((keys, _heads(attention, "v", normed)), dim=1)
        for part, keys_and_values in zip(parts, cached.split(sizes), strict=True):
            part.slots.layers[index][part.place] = keys_and_values
        is_last = index == len(body.layers) - 1
        if is_last:  # No layer follows, so only the tokens that predict something go on.
            kept = tensor(_last_tokens(feeds))
            hidden, normed, cos, sin = hidden[kept], normed[kept], cos[kept], sin[kept]
        query = _rotated(_heads(attention, "q", normed), cos, sin).unflatten(1, (keys.shape[1], -1))
        batches = [(p.last_queries if is_last else p.queries, p.slots.layers[index]) for p in parts]
        mixed = attend(query, batches, prefix.layers[index] if prefix else None, attention.scaling)
        hidden += attention.o_proj(mixed.flatten(1))
        hidden += layer.mlp(layer.post_attention_layernorm(hidden))
    return list(body.norm(hidden).split([len(batch_feeds) for _, batch_feeds in work]))


class _BatchPart:
    """One batch's share of a pass."""

    def __init__(self, slots: Slots, feeds: Sequence[Feed]) -> None:
        self.slots = slots
        rows, columns, self.positions = slots.place(feeds)
        self.place = (slice(None), slots.tensor(rows), slice(None), slots.tensor(columns))
        self.queries = slots.queries(rows, columns)
        self.last_queries = slots.queries(rows[_last_tokens(feeds)], columns[_last_tokens(feeds)])


def _last_tokens(feeds: Sequence[Feed]) -> Any:
    return np.cumsum([len(feed.tokens) for feed in feeds]) - 1


def _heads(attention: Any, part: str, hidden: Tensor) -> Tensor:
    heads = getattr(attention, f"{part}_proj")(hidden).unflatten(1, (-1, attention.head_dim))
    norm = getattr(attention, f"{part}_norm", None)
    return heads if norm is None else norm(heads)


def _rotated(heads: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = heads.chunk(2, dim=-1)
    return torch.cat((-second, first), dim=-1).mul_(sin).addcmul_(heads, cos)
