"""The cached keys and values of a batch of prompts, and which of them each token may see."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mmd3_assets.models.local.attention import Queries

PROMPT = 0  # The branch that every other branch of its slot continues.
_EMPTY = -1

Integers = NDArray[np.int64]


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
        # Keys, then values. Small blocks are reused, where a large one would need fresh pages.
        self.layers = [self._weight.new_zeros(shape) for _ in body.layers]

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
        for index, layer in enumerate(self.layers):
            self.layers[index] = layer[:, slots]

    def tensor(self, integers: Integers) -> Tensor:
        return torch.as_tensor(integers, dtype=torch.long, device=self._weight.device)

    def _widen(self, columns: int) -> None:
        self._owners = np.pad(self._owners, ((0, 0), (0, columns)), constant_values=_EMPTY)
        for index, layer in enumerate(self.layers):
            self.layers[index] = torch.nn.functional.pad(layer, (0, 0, 0, columns))
