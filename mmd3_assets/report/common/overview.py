"""The first screen of every report: who can ship, what to do next, and one table of scores."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from mmd3_assets.files.wording import listed
from mmd3_assets.gate.result import SIGNED_OFF, Decision

BEST_FIRST = ("pass", SIGNED_OFF, "review", "block")


class Step(NamedTuple):
    words: str
    command: str = ""


class Advice(NamedTuple):
    name: str
    status: str
    lead: str  # Such as "Do not ship".
    because: str
    steps: Sequence[Step]

    @property
    def sentence(self) -> str:
        return f"{self.lead}: {self.because}."


class Score(NamedTuple):
    text: str = "–"
    gap: str = ""
    verdict: str = ""
    note: str = ""  # What decided, where the gap did not.


class Line(NamedTuple):
    group: str  # The corpus and task.
    variety: str
    note: str
    scores: dict[str, Score]  # By column.

    def score(self, column: str) -> Score:
        return self.scores.get(column, Score())


@dataclass(frozen=True)
class Overview:
    advice: list[Advice]  # For each model, the best first.
    columns: dict[str, str]  # Each model, or form of one, with the model's status.
    lines: list[Line]
    legend: str
    warnings: list[str] = field(default_factory=list)

    @property
    def headline(self) -> str:
        """How many models can ship. Empty for one model, whose own sentence says it."""
        ready = [advice.name for advice in self.advice if advice.status in ("pass", SIGNED_OFF)]
        if len(self.advice) < 2:
            return ""
        if not ready:
            return "No model is ready to ship."
        return f"{len(ready)} of {len(self.advice)} models can ship: {listed(ready, 4)}."


def capitalised(words: str) -> str:
    """The words with a capital first letter. `str.capitalize` would lower the others."""
    return words[:1].upper() + words[1:]


def in_100(share: float) -> str:
    """0.068 is "7". A share that would round to none or all keeps a decimal."""
    size = 100 * abs(share)
    keeps_decimal = 0.05 <= size < 0.95 or (size >= 99.5 and size != 100)
    return f"{size:.1f}" if keeps_decimal else f"{size:.0f}"


def short_too(varieties: Sequence[str]) -> str:
    """Ends a sentence about the worst variety."""
    count = len(set(varieties))
    if not count:
        return ""
    names = in_a_row(varieties) if count <= 2 else f"{count} other varieties"
    return f", and it falls short in {names} too"


def standing_out(part: Decision, finding: str, status: str) -> str:
    """Ends a verdict's sentence with the label or category that does worst."""
    if status == "block":
        return f"; “{part.label or part.category}” stands out"
    return f"; yet {finding}, which may be over the limit"


def in_a_row(names: Sequence[str], most: int = 3) -> str:
    distinct = list(dict.fromkeys(names))
    if not 1 < len(distinct) <= most:
        return listed(distinct, most)
    return f"{', '.join(distinct[:-1])} and {distinct[-1]}"
