"""The two ways to reply, each a small state machine that either engine can drive."""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from mmd3_assets.models.asking import Reply, Request
from mmd3_assets.models.local.encoding import Encoding
from mmd3_assets.models.reasoning import strip_reasoning

REASONING_TOKENS = 2048
ROUND_TOKENS = 12  # Wider rounds look at more hopeless candidates; narrower ones need more passes.
_NEAR = 0.5  # In log-probability. A wider margin tried more candidates on train items.


class Writing:
    """Greedy text, up to an end token, the end of the first line, or the token cap."""

    def __init__(self, request: Request, prompt: Sequence[int], encoding: Encoding) -> None:
        self._request = request
        self._encoding = encoding
        self._prompt_tokens = len(prompt)
        self._opening = "<think>" if encoding.opens_reasoning(request, prompt) else ""
        self._limit = min(encoding.room(len(prompt)), request.max_tokens + REASONING_TOKENS)
        self._reasoning_tokens = 0
        self._ended = False
        self.tokens: list[int] = []
        self.done = False

    def add(self, token: int) -> None:
        self.tokens.append(token)
        answer = strip_reasoning(self._opening + self._raw() + ".")  # The dot keeps a line break.
        if answer is None or (answer == "." and token in self._encoding.special_markers):
            self._reasoning_tokens = len(self.tokens)
        tags = self._encoding.chat.answer_tags
        ends_line = self._request.single_line and _has_line_of_text(answer or "", tags)
        self._ended = token in self._encoding.end_tokens or ends_line
        cap = min(self._limit, self._reasoning_tokens + self._request.max_tokens)
        self.done = self._ended or len(self.tokens) >= cap

    def reply(self) -> Reply:
        """The reply. A line that passes the cap is longer than any target: wrong, not truncated."""
        raw = self._raw()
        answer = strip_reasoning(self._opening + raw)
        cut = answer is None or not (self._ended or (answer and self._request.single_line))
        if answer is None and self._request.is_free:  # Or its reasoning would pass for the reply.
            raw = self._opening + raw
        return Reply(
            raw=raw,
            status="truncated" if cut else "ok",
            reason=f"No finished answer within {len(self.tokens)} tokens." if cut else "",
            input_tokens=self._prompt_tokens,
            output_tokens=len(self.tokens),
        )

    def _raw(self) -> str:
        return self._encoding.text([t for t in self.tokens if t not in self._encoding.end_tokens])


def _has_line_of_text(text: str, tags: Sequence[str]) -> bool:
    """Whether a whole line holds more than a code fence, a tag or a label such as "Answer:"."""
    lines = (line.strip("*_ \t\r") for line in text.split("\n")[:-1] if line.strip() not in tags)
    return any(line and not line.startswith("```") and not line.endswith(":") for line in lines)


@dataclass
class Node:
    """The candidates whose tokens start with `path`."""

    path: tuple[int, ...] = ()
    children: dict[int, "Node"] = field(default_factory=dict)
    choice: str | None = None  # The candidate that ends here.


@dataclass(frozen=True)
class CandidateTree:
    """A request's candidates by their tokens, and the number of tokens in the longest."""

    root: Node
    longest: int

    @classmethod
    def of(cls, request: Request, encoding: Encoding) -> "CandidateTree":
        root = Node()
        longest = 0
        for choice in request.choices:
            node = root
            for token in encoding.answer(request, choice):
                node = node.children.setdefault(token, Node((*node.path, token)))
            if node.choice is None:
                node.choice = choice
            longest = max(longest, len(node.path))
        return cls(root, longest)


class Choosing:
    """The most probable whole candidate, end token included, by branch and bound.

    A further token can only lower a probability, so the search skips every start that is already
    less probable than the best whole candidate, and still finds what scoring them all would.
    """

    def __init__(self, candidates: CandidateTree, prompt: Sequence[int]) -> None:
        self._prompt_tokens = len(prompt)
        self._frontier: list[tuple[float, tuple[int, ...], Node]] = []
        self._costs = {candidates.root.path: 0.0}  # Negative log-probabilities.
        self._best = candidates.root
        self._best_cost = math.inf

    def observe(self, node: Node, log_probabilities: Any) -> None:
        """Take in the model's next-token distribution after `node.path`."""
        steps = log_probabilities[list(node.children)].tolist()
        for child, step in zip(node.children.values(), steps, strict=True):
            cost = self._costs[node.path] - step
            if cost < self._best_cost and child.choice is not None:
                self._best = child
                self._best_cost = cost
            elif cost < self._best_cost:
                heapq.heappush(self._frontier, (cost, child.path, child))

    def next_round(self) -> list[Node]:
        """The nodes to observe next; none once the answer is certain."""
        nodes: list[Node] = []
        tokens = 0
        bound = self._best_cost
        if self._frontier and self._best.choice is None:
            # The first whole candidate rules out most others, so those far behind can wait for it.
            bound = math.nextafter(self._frontier[0][0] + _NEAR, math.inf)
        while self._frontier and self._frontier[0][0] < bound:
            cost, path, node = self._frontier[0]
            tokens += len(path)
            if nodes and tokens > ROUND_TOKENS:
                break
            heapq.heappop(self._frontier)
            self._costs[path] = cost
            nodes.append(node)
        return nodes

    def reply(self) -> Reply:
        if self._best.choice is None:
            return Reply("", "failed", "The model gave no candidate a probability; try float32.")
        return Reply(
            raw=self._best.choice,
            input_tokens=self._prompt_tokens,
            output_tokens=len(self._best.path),
        )
