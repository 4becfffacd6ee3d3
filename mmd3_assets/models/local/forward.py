"""A packed forward pass through the modules of a Llama-like transformers model."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mmd3_assets.models.local.attention import Queries, attend

PROMPT = 0  # The branch that every other branch of its slot continues.
_EMPTY = -1
_PASS_TOKENS = 768  # Enough for full-speed matrix products, and few enough to stay in cache.
_ARCHITECTURES = ("llama", "mistral", "qwen2", "qwen3")
_FIXED_ROTATIONS = ("default", "linear", "llama3", "yarn")  # Others change with the length.

Integers = NDArray[np.int64]


class Feed(NamedTuple):
    slot: int
    branch: int
    tokens: Sequence[int]


def can_run(network: Any) -> bool:
    config = network.config
    return (
        config.model_type in _ARCHITECTURES
        and getattr(config, "sliding_window", None) is None
        and config.rope_parameters["rope_type"] in _FIXED_ROTATIONS
        and len({parameter.device for parameter in network.parameters()}) == 1
    )


class Batch:
    """One slot of cached keys and values for each prompt, after a prefix that all slots share.

    Several replies can continue one prompt. Each is a branch, which sees the prompt and itself.
    """

    def __init__(
        self, network: Any, slots: int, columns: int, prefix: "Batch | None" = None
    ) -> None:
        self._body = network.model
        self._prefix = prefix
        self._weight = self._body.norm.weight
        config = network.config
        self._group = config.num_attention_heads // config.num_key_value_heads
        self._owners = np.full((slots, columns), _EMPTY)
        heads, size = config.num_key_value_heads, self._body.layers[0].self_attn.head_dim
        # One block, which goes back to the system whole. Its second axis is keys, then values.
        self._cache = self._weight.new_zeros(len(self._body.layers), 2, slots, heads, columns, size)

    @property
    def slots(self) -> int:
        return len(self._owners)

    def extend(self, feeds: Sequence[Feed]) -> Tensor:
        """Read the tokens, in feeds ordered by slot. Gives the state after each feed's last."""
        states, ends = [], []
        for pieces in _passes(feeds):
            states.append(self._run([piece for piece, _ in pieces]))
            ends += [is_end for _, is_end in pieces]
        return self._body.norm(torch.cat(states)[ends])

    def forget(self, first_branch: int) -> None:
        """Free the branches from this number up. They must have been the last to be fed."""
        self._owners[self._owners >= first_branch] = _EMPTY

    def keep(self, slots: list[int]) -> None:
        """Drop every other slot, and number these from 0."""
        self._owners = self._owners[slots]
        for layer in self._cache:
            layer[:, : len(slots)] = layer[:, slots]
        self._cache = self._cache[:, :, : len(slots)]

    def _run(self, feeds: list[Feed]) -> Tensor:
        slots, columns, positions = self._place(feeds)
        lasts = np.cumsum([len(feed.tokens) for feed in feeds]) - 1
        layout = self._layout(slots, columns)
        hidden = self._body.embed_tokens(self._tensor(np.concatenate([f.tokens for f in feeds])))
        cos, sin = (
            part[0, :, None]
            for part in self._body.rotary_emb(hidden, self._tensor(positions)[None])
        )
        place = (self._tensor(slots), slice(None), self._tensor(columns))
        for index, layer in enumerate(self._body.layers):
            attention, (keys, values) = layer.self_attn, self._cache[index]
            normed = layer.input_layernorm(hidden)
            keys[place] = _rotated(_heads(attention, "k", normed), cos, sin)
            values[place] = _heads(attention, "v", normed)
            if index == len(self._cache) - 1:
                # No layer follows, so only the tokens that predict something go on.
                layout, kept = self._layout(slots[lasts], columns[lasts]), self._tensor(lasts)
                hidden, normed, cos, sin = hidden[kept], normed[kept], cos[kept], sin[kept]
            query = _rotated(_heads(attention, "q", normed), cos, sin).unflatten(
                1, (-1, self._group)
            )
            shared = self._prefix._cache[index] if self._prefix else None
            mixed = attend(query, layout, self._cache[index], shared, attention.scaling)
            hidden += attention.o_proj(mixed.flatten(1))
            hidden += layer.mlp(layer.post_attention_layernorm(hidden))
        return hidden

    def _place(self, feeds: list[Feed]) -> tuple[Integers, Integers, Integers]:
        """Give each token a slot, a free column in it, and its position in its own text."""
        offset = self._prefix._owners.shape[1] if self._prefix else 0
        slots, columns, positions = [], [], []
        for slot, branch, tokens in feeds:
            owners, steps = self._owners[slot], np.arange(len(tokens))
            used = int((owners != _EMPTY).sum())
            slots.append(np.full(len(tokens), slot))
            columns.append(used + steps)
            positions.append(offset + ((owners == PROMPT) | (owners == branch)).sum() + steps)
            if used + len(tokens) > len(owners):
                self._widen(len(tokens) + len(owners) // 4)
            self._owners[slot, used + steps] = branch
        return np.concatenate(slots), np.concatenate(columns), np.concatenate(positions)

    def _widen(self, columns: int) -> None:
        self._owners = np.pad(self._owners, ((0, 0), (0, columns)), constant_values=_EMPTY)
        self._cache = torch.nn.functional.pad(self._cache, (0, 0, 0, columns))

    def _layout(self, slots: Integers, columns: Integers) -> Queries:
        first, count, span = int(slots[0]), int(slots[-1] - slots[0]) + 1, int(columns.max()) + 1
        ranks = np.arange(len(slots)) - np.searchsorted(slots, slots)
        width = int(ranks.max()) + 1
        owners, branches = self._owners[slots, :span], self._owners[slots, columns]
        related = (owners == PROMPT) | (owners == branches[:, None])
        visible = related & (np.arange(span) <= columns[:, None])
        mask = np.zeros((count, 1, width, span), dtype=np.float32)
        mask[slots - first, 0, ranks] = np.where(visible, 0, -np.inf)
        return Queries(
            slots=slice(first, first + count),
            places=self._tensor((slots - first) * width + ranks),
            mask=torch.from_numpy(mask).to(self._weight).repeat_interleave(self._group, dim=2),
        )

    def _tensor(self, integers: Integers) -> Tensor:
        return torch.as_tensor(integers, dtype=torch.long, device=self._weight.device)


def _passes(feeds: Sequence[Feed]) -> Iterator[list[tuple[Feed, bool]]]:
    """Cut the feeds into passes. Each piece comes with whether it ends its feed."""
    pieces: list[tuple[Feed, bool]] = []
    size = 0
    for feed in feeds:
        for start in range(0, len(feed.tokens), _PASS_TOKENS):
            tokens = feed.tokens[start : start + _PASS_TOKENS]
            if size + len(tokens) > _PASS_TOKENS:
                yield pieces
                pieces, size = [], 0
            pieces.append((feed._replace(tokens=tokens), start + len(tokens) == len(feed.tokens)))
            size += len(tokens)
    yield pieces


def _heads(attention: Any, part: str, hidden: Tensor) -> Tensor:
    heads = getattr(attention, f"{part}_proj")(hidden).unflatten(1, (-1, attention.head_dim))
    norm = getattr(attention, f"{part}_norm", None)
    return heads if norm is None else norm(heads)


def _rotated(heads: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = heads.chunk(2, dim=-1)
    return torch.cat((-second, first), dim=-1).mul_(sin).addcmul_(heads, cos)
