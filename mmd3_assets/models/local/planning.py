"""Which prompts share a prefix, and the batches in which those without a reply are read."""

import math
from array import array
from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from operator import attrgetter

import numpy as np

from mmd3_assets.models.asking import Reply, Request
from mmd3_assets.models.local.encoding import Encoding
from mmd3_assets.models.local.replies import ROUND_TOKENS, CandidateTree
from mmd3_assets.vocabulary import TOO_LONG

_GROUP_COST = 256  # A further group's small passes take about as long as this many tokens.
_DEEPEST_SPLIT = 16

_FOOTPRINT = attrgetter("footprint")


@dataclass(eq=False)
class Prompt:
    """Distinct tokens, read once, with each request that they serve by its position."""

    tokens: "array[int]"
    to_write: dict[int, Request] = field(default_factory=dict)
    to_choose: dict[int, CandidateTree] = field(default_factory=dict)

    @property
    def footprint(self) -> int:
        """The tokens that it and its replies hold in memory."""
        written = sum(request.max_tokens for request in self.to_write.values())
        return len(self.tokens) + written + ROUND_TOKENS * len(self.to_choose)


@dataclass(frozen=True)
class Group:
    shared: int  # The length of the prefix that these prompts have in common.
    prompts: list[Prompt]


def encode_requests(
    requests: Sequence[Request], encoding: Encoding
) -> tuple[list[Prompt], list[tuple[int, Reply]]]:
    """The prompts to read, and a failed reply for each request that cannot be asked whole."""
    prompts: dict[bytes, Prompt] = {}
    trees: dict[tuple[bool, tuple[str, ...]], CandidateTree] = {}
    failures = []
    for position, request in enumerate(requests):
        tokens = array("i", encoding.prompt(request))
        key = (bool(request.messages), request.choices)
        if request.choices and key not in trees:
            trees[key] = CandidateTree.of(request, encoding)
        needed = trees[key].longest if request.choices else request.max_tokens
        reason = _obstacle(len(tokens), needed, encoding)
        if reason:
            failures.append((position, Reply("", "failed", reason, input_tokens=len(tokens))))
            continue
        prompt = prompts.setdefault(tokens.tobytes(), Prompt(tokens))
        if request.choices:
            prompt.to_choose[position] = trees[key]
        else:
            prompt.to_write[position] = request
    return list(prompts.values()), failures


def group_by_prefix(prompts: Sequence[Prompt], longest: float = math.inf) -> list[Group]:
    """Split the prompts so that about the fewest tokens are read. Longer ones share nothing."""
    apart = [prompt for prompt in prompts if prompt.footprint > longest]
    ordered = sorted((p for p in prompts if p.footprint <= longest), key=lambda p: p.tokens)
    common = np.array([_common_length(a.tokens, b.tokens) for a, b in pairwise(ordered)])

    def best(start: int, end: int, depth: int) -> tuple[int, list[Group]]:
        links = common[start : end - 1]
        shared = int(links.min()) if len(links) else 0
        saved = shared * len(links) - _GROUP_COST
        if len(links) and depth < _DEEPEST_SPLIT:
            cuts = [start, *(start + 1 + np.flatnonzero(links == shared)).tolist(), end]
            parts = [best(low, high, depth + 1) for low, high in pairwise(cuts)]
            saved_apart = sum(saving for saving, _ in parts)
            if saved_apart > saved:
                return saved_apart, [group for _, groups in parts for group in groups]
        return saved, [Group(shared, ordered[start:end])]

    groups = best(0, len(ordered), 0)[1] if ordered else []
    return [*groups, Group(0, apart)] if apart else groups


def _common_length(first: "array[int]", second: "array[int]") -> int:
    """How many first tokens two prompts share. Each keeps one of its own to predict from."""
    length = min(len(first), len(second)) - 1
    differences = np.flatnonzero(np.asarray(first[:length]) != np.asarray(second[:length]))
    return int(differences[0]) if len(differences) else length


def _obstacle(prompt_tokens: int, needed: int, encoding: Encoding) -> str:
    if not prompt_tokens:
        return "The prompt is empty."
    if encoding.room(prompt_tokens) < needed:
        return (
            f"{TOO_LONG}: it has {prompt_tokens} tokens and the answer needs up to "
            f"{needed}, but the model reads {encoding.context} at most."
        )
    return ""


class Backlog:
    """Prompts that wait or are under way. A batch takes those of like length.

    The longest come first, so that a lack of memory shows early. Then long and short batches take
    turns, so that the rate so far gives a fair estimate of the time left.
    """

    def __init__(self, prompts: Sequence[Prompt], *, uncounted: int) -> None:
        """The first `uncounted` tokens of each prompt take no room in a batch."""
        self.waiting = sorted(prompts, key=_FOOTPRINT)
        self.started: list[Prompt] = []
        self._uncounted = uncounted
        self._from_longest = True

    def tokens(self, prompts: Sequence[Prompt]) -> int:
        return sum(prompt.footprint - self._uncounted for prompt in prompts)

    def take(self, room: int) -> list[Prompt]:
        """Start as many prompts as fit when each is padded to the longest, and at least one."""

        def padded_size(count: int) -> int:
            return count * self.tokens([self.waiting[-1 if self._from_longest else count - 1]])

        count = max(bisect(range(1, len(self.waiting) + 1), room, key=padded_size), 1)
        part = slice(-count, None) if self._from_longest else slice(count)
        batch = self.waiting[part]
        del self.waiting[part]
        self.started += batch
        self._from_longest = not self._from_longest
        return batch

    def finish(self, prompts: Sequence[Prompt]) -> None:
        finished = set(prompts)
        self.started = [prompt for prompt in self.started if prompt not in finished]

    def restart(self) -> None:
        """Put the prompts that were started back among those that wait."""
        self.waiting = sorted([*self.waiting, *self.started], key=_FOOTPRINT)
        self.started = []
        self._from_longest = True
