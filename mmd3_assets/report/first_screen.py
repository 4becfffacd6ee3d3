"""The first screen of every report: who can ship, what to do next, and one table of scores.

It is drawn for the terminal here, with the pieces that every terminal summary shares.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rich import box
from rich.console import Console, ConsoleOptions, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from mmd3_assets.files.wording import listed
from mmd3_assets.gate.result import SIGNED_OFF, Decision
from mmd3_assets.report.html import VERDICT_WORDS

BEST_FIRST = ("pass", SIGNED_OFF, "review", "block")

RULES = box.Box("    \n    \n ── \n    \n ── \n    \n    \n    \n")

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_COLOURS = {"pass": "green", "block": "red", "review": "yellow", "signed-off": "magenta"}
_NAME_WIDTH, _COLUMN_WIDTH = 17, 21


class NextStep(NamedTuple):
    words: str
    command: str = ""


class Advice(NamedTuple):
    name: str
    status: str
    lead: str  # Such as "Do not ship".
    because: str
    steps: Sequence[NextStep]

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


def plain(words: str, style: str = "") -> Text:
    """Text that is never read as markup, and cannot steer the terminal."""
    return Text(overflow="fold").append(_CONTROL.sub("\ufffd", words), style)


def verdict_word(status: str) -> Text:
    return plain(VERDICT_WORDS[status].lower(), f"bold {_COLOURS[status]}") if status else Text()


def first_screen(overview: Overview, *, with_table: bool = True) -> RenderableType:
    parts: list[RenderableType] = []
    if with_table and overview.lines:
        parts += [_Scores(overview), plain(overview.legend, "dim"), ""]
    parts += [plain(warning, "yellow") for warning in overview.warnings]
    for advice in overview.advice:
        parts += [*_advice(advice), ""]
    if overview.headline:
        parts.append(plain(overview.headline, "bold"))
    return Group(*parts)


def _advice(advice: Advice) -> Iterator[RenderableType]:
    lead = plain(advice.lead, f"bold {_COLOURS[advice.status]}")
    yield plain(f"{advice.name} — ", "bold") + lead + plain(f": {advice.because}.")
    for step in advice.steps:
        yield Padding(plain(f"- {step.words}"), (0, 0, 0, 2), expand=False)
        if step.command:
            yield _Command(step.command)


@dataclass(frozen=True)
class _Command:
    """A command on one line, so that it can be copied."""

    text: str

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        line = plain(f"    {self.text}", "cyan")
        line.no_wrap = True
        line.overflow = "ignore"
        yield line


@dataclass(frozen=True)
class _Scores:
    """The table of scores. Models that do not fit beside each other go into further tables."""

    overview: Overview

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Table]:
        columns = list(self.overview.columns)
        abreast = max(1, (options.max_width - _NAME_WIDTH) // _COLUMN_WIDTH)
        for start in range(0, len(columns), abreast):
            yield self._table(columns[start : start + abreast])

    def _table(self, columns: list[str]) -> Table:
        table = Table(box=RULES, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
        table.add_column("Variety", overflow="fold")
        for name in columns:
            heading = plain(f"{name}\n") + verdict_word(self.overview.columns[name])
            table.add_column(heading, overflow="fold", width=_COLUMN_WIDTH - 2)
        group = ""
        for line in self.overview.lines:
            if line.group != group:
                table.add_section()
                group = line.group
                table.add_row(plain(group, "bold"))
            variety = plain(line.variety)
            if line.note:
                variety += plain(f" ({line.note})", "dim")
            table.add_row(variety, *(_score(line.score(name)) for name in columns))
        return table


def _score(score: Score) -> Text:
    cell = plain(f"{score.text:>5} {score.gap:>5} ") + verdict_word(score.verdict)
    if score.note:
        cell += plain(f"\n{score.note}", "dim")
    return cell
