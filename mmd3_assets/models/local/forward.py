"""The fast engine's packed forward pass through a Llama-like transformers model.

Each prompt of a batch has a slot of cached keys and values, and all batches share one prefix.
Attention over the two is computed apart and merged by their log-sum-exps, so the prefix is never
copied.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mmd3_assets.models.local.memory import zeros_apart

PROMPT = 0  # The branch that every other branch of its slot continues.
_EMPTY = -1

Integers = NDArray[np.int64]

FIXED_ROTATIONS = ("default", "linear", "llama3", "yarn")  # Others change with the length.
_ARCHITECTURES = ("llama", "mistral", "qwen2", "qwen3")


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


class Feed(NamedTuple):
    slot: int
    branch: int
    tokens: Sequence[int]


class Places(NamedTuple):
    """For each token: its slot, its column there, and its position after the prefix."""

    slots: Integers
    columns: Integers
    positions: Integers


def bytes_per_token(network: Any) -> int:
    body = network.model
    width = network.config.num_key_value_heads * body.layers[0].self_attn.head_dim
    return 2 * len(body.layers) * width * body.norm.weight.element_size()


class Slots:
    """One slot for each prompt.

    Several replies can continue one prompt. Each is a branch, which sees the prompt and itself.
    """

    def __init__(self, network: Any, count: int, columns: int) -> None:
        body = network.model
        config = network.config
        self._weight = body.norm.weight
        self._group = config.num_attention_heads // config.num_key_value_heads
        self._owners = np.full((count, columns), _EMPTY)
        shape = (2, count, config.num_key_value_heads, columns, body.layers[0].self_attn.head_dim)
        self.layers = [zeros_apart(shape, self._weight) for _ in body.layers]  # Keys, then values.

    @property
    def count(self) -> int:
        return self._owners.shape[0]

    @property
    def columns(self) -> int:
        return self._owners.shape[1]

    def place(self, feeds: Sequence[Feed]) -> Places:
        """Give each token a free column. The feeds are ordered by slot."""
        slots, columns, positions = [], [], []
        for slot, branch, tokens in feeds:
            owners = self._owners[slot]
            steps = np.arange(len(tokens))
            used = int((owners != _EMPTY).sum())
            slots.append(np.full(len(tokens), slot))
            columns.append(used + steps)
            positions.append(((owners == PROMPT) | (owners == branch)).sum() + steps)
            if used + len(tokens) > len(owners):
                self._widen(len(tokens) + len(owners) // 4)
            self._owners[slot, used + steps] = branch
        return Places(*map(np.concatenate, (slots, columns, positions)))

    def queries(self, slots: Integers, columns: Integers) -> Queries:
        first = int(slots[0])
        count = int(slots[-1]) - first + 1
        span = int(columns.max()) + 1
        ranks = np.arange(len(slots)) - np.searchsorted(slots, slots)
        owners = self._owners[slots, :span]
        branches = self._owners[slots, columns]
        related = (owners == PROMPT) | (owners == branches[:, None])
        visible = related & (np.arange(span) <= columns[:, None])
        mask = np.zeros((count, 1, int(ranks.max()) + 1, span), dtype=np.float32)
        mask[slots - first, 0, ranks] = np.where(visible, 0, -np.inf)
        return Queries(
            slots=slice(first, first + count),
            rows=self.tensor(slots - first),
            ranks=self.tensor(ranks),
            mask=torch.from_numpy(mask).to(self._weight).repeat_interleave(self._group, dim=2),
        )

    def forget(self, first_branch: int) -> None:
        """Free the branches from this number up. They must have been the last to be fed."""
        self._owners[self._owners >= first_branch] = _EMPTY

    def keep(self, slots: list[int]) -> None:
        """Drop every other slot, and number these from 0."""
        self._owners = self._owners[slots]
        rows = self.tensor(np.array(slots, dtype=np.int64))
        for index, layer in enumerate(self.layers):
            kept = zeros_apart((2, len(slots), *layer.shape[2:]), layer)
            self.layers[index] = torch.index_select(layer, 1, rows, out=kept)

    def tensor(self, integers: Integers) -> Tensor:
        return torch.as_tensor(integers, dtype=torch.long, device=self._weight.device)

    def _widen(self, columns: int) -> None:
        self._owners = np.pad(self._owners, ((0, 0), (0, columns)), constant_values=_EMPTY)
        for index, layer in enumerate(self.layers):
            self.layers[index] = torch.nn.functional.pad(layer, (0, 0, 0, columns))


def is_llama_like(config: Any) -> bool:
    return (
        config.model_type in _ARCHITECTURES
        and getattr(config, "sliding_window", None) is None
        and config.rope_parameters["rope_type"] in FIXED_ROTATIONS
    )


def can_run(network: Any) -> bool:
    devices = {parameter.device for parameter in network.parameters()}
    return is_llama_like(network.config) and len(devices) == 1


def run_pass(
    network: Any, prefix: Slots | None, work: Sequence[tuple[Slots, Sequence[Feed]]]
) -> list[Tensor]:
    """Read feeds of several batches at once. Gives each batch the state after each of its feeds."""
    body = network.model
    parts = [_BatchPart(slots, feeds) for slots, feeds in work]
    tensor = work[0][0].tensor
    feeds = [feed for _, batch_feeds in work for feed in batch_feeds]
    hidden = body.embed_tokens(tensor(np.concatenate([feed.tokens for feed in feeds])))
    hidden = hidden.to(body.norm.weight.dtype)  # The embeddings may be held in 16 bits.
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
