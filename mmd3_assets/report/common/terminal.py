"""The first screen in a terminal, and the pieces that every terminal summary shares."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from rich import box
from rich.console import Console, ConsoleOptions, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from mmd3_assets.report.common.overview import Advice, Overview, Score
from mmd3_assets.report.common.page import VERDICT_WORDS

RULES = box.Box("    \n    \n ── \n    \n ── \n    \n    \n    \n")

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_COLOURS = {"pass": "green", "block": "red", "review": "yellow", "signed-off": "magenta"}
_NAME_WIDTH, _COLUMN_WIDTH = 17, 21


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
