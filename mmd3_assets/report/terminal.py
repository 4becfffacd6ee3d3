"""What the commands print. No figure or name is ever cut off.

Every string goes through `plain`, so none is read as markup or can steer the terminal.
"""

import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
from rich import box
from rich.console import Console, ConsoleOptions, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.files.figures import interval, points
from mmd3_assets.files.frames import grouped
from mmd3_assets.files.markup import without_controls
from mmd3_assets.gate.words import rate_name
from mmd3_assets.report.advice import Advice
from mmd3_assets.report.commands import NextStep
from mmd3_assets.report.corpus.results import (
    PT,
    STAGE_WORDS,
    ModelResults,
    ResultsTable,
    columns_of,
    results_grid,
)
from mmd3_assets.report.gate_results import Part
from mmd3_assets.report.grid import (
    NOTHING,
    Figure,
    Grid,
    Heading,
    Slices,
    legend_of,
    overview_grids,
)
from mmd3_assets.report.html import VERDICT_WORDS
from mmd3_assets.report.overview import Line, Overview, Score
from mmd3_assets.report.slices import JudgedSlice, legend_for, verdicts_of
from mmd3_assets.stats.rivals import Entrant
from mmd3_assets.tasks.task import Task

_UNLIMITED = 10_000
_RULES = box.Box("    \n    \n ── \n    \n ── \n    \n    \n    \n")
_COLOURS = {"pass": "green", "block": "red", "review": "yellow", "signed-off": "magenta"}


def plain(words: str, style: str = "") -> Text:
    """The words without line breaks, so that no user's name can pass for a line of its own."""
    return _lines(words.replace("\n", " "), style)


def _lines(words: str, style: str = "") -> Text:
    return Text(overflow="fold").append(without_controls(words), style)


def verdict_word(status: str) -> Text:
    return plain(VERDICT_WORDS[status].lower(), f"bold {_COLOURS[status]}") if status else Text()


def first_screen(overview: Overview) -> RenderableType:
    """Each model's scores, reason and next steps. A sample's one next step comes last."""
    parts: list[RenderableType] = [plain(warning, "yellow") for warning in overview.warnings]
    for advice in overview.advice:
        parts += [*_model(overview, advice), ""]
    parts += [plain(line, "bold") for line in (overview.headline, *overview.notices) if line]
    if overview.is_demonstration:
        parts += _steps(overview.advice[0].steps if overview.advice else (), indent=0)
    return Group(*parts)


def run_summary(results: ResultsTable) -> RenderableType:
    parts: list[RenderableType] = []
    for model in results.models:
        parts.append(plain(model.title, "bold") + plain(f"  ({model.protocol})", "dim"))
        for grid in _model_grids(model, results.tasks):
            parts += [Fitted(grid, pinned=1, row_notes=False), ""]
        grids = [] if model.is_only_tuned and len(model.stages) > 1 else list(model.transfer)
        for grid in (grid for grid in (*grids, model.categories) if grid.rows):
            parts += [Fitted(grid), ""]
        if model.notes:
            parts += [*map(plain, model.notes), ""]
    return Group(*parts, *_footnotes(results.legend, ""))


def gate_summary(part: Part, models: Sequence[str] = ()) -> RenderableType:
    parts: list[RenderableType] = []
    verdicts = verdicts_of(part, models)
    for model in verdicts:
        parts.append(plain(f"{model.title}: ", "bold") + verdict_word(model.status))
        parts += [*map(plain, model.notes), *map(_judged_slice, model.slices), ""]
    rows = (judged.plotted for model in verdicts for judged in model.slices)
    legend = ["Gaps are in points, with 95% intervals.", *legend_for(part, rows)]
    return Group(*parts, *_footnotes(legend, ""))


def _model(overview: Overview, advice: Advice) -> Iterator[RenderableType]:
    yield plain(f"{advice.title}: ", "bold") + verdict_word(advice.status)
    entrants = [entrant for entrant in overview.columns if entrant.model == advice.model]
    for entrant in entrants:
        if len(entrants) > 1:
            yield _indented(plain(entrant.tuning or "untuned", "bold"), 2)
        answered = (line for line in overview.lines if entrant in line.scores)
        for lines in grouped(answered, lambda line: line.place.part.name).values():
            # Without its heading, a rate of refusals would be read as a score.
            is_headed = overview.is_of_suite or not lines[0].place.part.metric.higher_is_better
            yield _indented(_scores(entrant, lines, is_headed=is_headed), 2)
    lead = plain(f"{advice.lead}.", f"bold {_COLOURS[advice.status]}")
    yield _indented(lead + plain(f" {advice.reason} {advice.about}".rstrip()), 2)
    if not overview.is_demonstration:
        yield from _steps(advice.steps, indent=2)


def _scores(entrant: Entrant, lines: Sequence[Line], *, is_headed: bool) -> Table:
    """One corpus's varieties, with a column for each task."""
    groups = list(dict.fromkeys(line.group for line in lines))
    table = Table(box=None, show_header=is_headed or len(groups) > 1, pad_edge=False)
    for heading in ("", *groups):
        table.add_column(plain(heading, "dim"), overflow="fold")
    for alike in grouped(lines, lambda line: line.place.subset).values():
        note = plain(f" ({alike[0].note})" if alike[0].note else "", "dim")
        scores = {line.group: line.score(entrant) for line in alike}
        cells = (_score(scores.get(group, Score())) for group in groups)
        table.add_row(plain(alike[0].place.variety) + note, *cells)
    return table


def _score(score: Score) -> Text:
    cell = plain(f"{score.text:>6} {score.gap:>5} ") + verdict_word(score.verdict)
    return cell + plain(f" {score.note}" if score.note else "", "dim")


def _steps(steps: Sequence[NextStep], indent: int) -> Iterator[RenderableType]:
    for number, step in enumerate(steps):
        yield _indented(plain(f"{'-' if number else 'Next:'} {step.words}"), indent)
        if step.command:
            yield _Unbroken(" " * (indent + 2) + _as_started(step.command), "cyan")


def _as_started(command: str) -> str:
    """The command with this program's path, where the shell does not know it as mmd3."""
    is_installed_aside = Path(sys.argv[0]).name == "mmd3" and not shutil.which("mmd3")
    return (
        shlex.quote(sys.argv[0]) + command.removeprefix("mmd3") if is_installed_aside else command
    )


def _indented(renderable: RenderableType, indent: int) -> Padding:
    return Padding(renderable, (0, 0, 0, indent), expand=False)


@dataclass(frozen=True)
class _Unbroken:
    """A command or a path on one line, so that it can be copied."""

    text: str
    style: str = ""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        line = plain(self.text, self.style)
        line.no_wrap = True
        line.overflow = "ignore"
        yield line


def _judged_slice(judged: JudgedSlice) -> RenderableType:
    row = judged.plotted
    gap = Figure(points(row.gap), row.marks, interval(row.low, row.high, signed=True))
    head = verdict_word(row.verdict)
    head.pad_right(8 - len(head))
    details = filter(None, (judged.reason, row.beside, judged.details))
    return Group(
        "",
        _indented(head + plain(f"{row.label} {row.group}: {gap}"), 2),
        *(_indented(plain(line), 10) for line in details),
    )


def build_summary(corpus: Corpus, exports: Mapping[str, pd.DataFrame]) -> RenderableType:
    slices = Slices(corpus, exports["items"])
    grids = overview_grids(corpus, exports, slices)
    tables: list[RenderableType] = []
    for grid in grids:
        if grid.rows:
            tables += [Fitted(grid), ""]
    return Group(*tables, *_footnotes(legend_of(grids, slices), corpus.notice))


def _footnotes(legend: Sequence[str], notice: str) -> list[Text]:
    lines = [plain(line, "dim") for line in legend]
    if notice:
        lines.append(plain(notice, "bold yellow"))
    return lines


def _model_grids(model: ModelResults, tasks: Sequence[Task]) -> list[Grid]:
    """The tasks side by side; with PT, FT and Δ, a table for each task and metric."""
    if model.stages == (PT,) and any(map(model.answered, tasks)):
        columns = columns_of(model.stages, tasks, model.metrics)
        headings = [
            Heading(column.task.upper(), rate_name(column.metric, "")) for column in columns
        ]
        caption = "Before tuning" if model.transfer else ""
        return [results_grid(model, columns, headings, caption)]
    columns = columns_of(model.stages, filter(model.answered, tasks), model.metrics)
    by_caption = grouped(columns, lambda column: f"{column.task.upper()} {column.metric}")
    return [
        results_grid(model, stages, [Heading(STAGE_WORDS[c.stage]) for c in stages], caption)
        for caption, stages in by_caption.items()
    ]


@dataclass(frozen=True)
class Fitted:
    """A grid that fits the terminal: if need be, intervals go beneath, and then columns wrap."""

    grid: Grid
    pinned: int = 0  # Leading columns that every part repeats.
    row_notes: bool = True

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text | Table]:
        if self.grid.caption:
            yield plain(self.grid.caption, "bold")
        yield from self._tables(console, options)

    def _tables(self, console: Console, options: ConsoleOptions) -> Iterator[Text | Table]:
        for stacked in (False, True):
            table = self._table(stacked)
            width = console.measure(table, options=options.update_width(_UNLIMITED)).maximum
            if width <= options.max_width:
                yield table
                return
        columns = list(self.grid.columns)
        pinned, rest = columns[: self.pinned], columns[self.pinned :]
        if len(rest) < 2:
            yield table
            return
        half = (len(rest) + 1) // 2
        yield from self._with_columns(pinned + rest[:half])._tables(console, options)
        yield Text()
        yield from self._with_columns(pinned + rest[half:])._tables(console, options)

    def _with_columns(self, columns: Sequence[Heading]) -> "Fitted":
        return replace(self, grid=replace(self.grid, columns=dict.fromkeys(columns)))

    def _table(self, stacked: bool) -> Table:
        table = Table(box=_RULES, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
        table.add_column(plain(self.grid.corner), overflow="fold")
        cells = []
        for column in self.grid.columns:
            heading = _lines(f"{column.text}\n{column.note}".strip())
            table.add_column(heading, justify="right", overflow="fold")
            figures = [row.get(column, NOTHING) for row in self.grid.rows.values()]
            widest = max(f"{column.text}\n{column.note}".splitlines(), key=len)
            cells.append(list(map(_stacked, figures)) if stacked else _aligned(figures, widest))
        for row, *line in zip(self.grid.rows, *cells, strict=True):
            if row.starts_group:
                table.add_section()
            note = f"\n{row.note}" if row.note and (stacked or self.row_notes) else ""
            table.add_row(_lines(row.text) + _lines(note, "dim"), *line)
        return table


def _stacked(figure: Figure) -> Text:
    below = "".join(f"\n{line}" for line in (figure.interval, figure.note) if line)
    return plain(figure.text + figure.marks) + _lines(below, "dim")


def _aligned(figures: Sequence[Figure], heading: str) -> list[Text]:
    """Values under values, and intervals under intervals."""
    tails = [" ".join(filter(None, (figure.interval, figure.note))) for figure in figures]
    marks = max((len(figure.marks) for figure in figures), default=0)
    room = max((len(tail) + 1 for tail in tails if tail), default=0)
    values = max(len(heading) - marks - room, *(len(figure.text) for figure in figures))
    cells = []
    for figure, tail in zip(figures, tails, strict=True):
        cell = plain(figure.text.rjust(values) + figure.marks.ljust(marks))
        cell.justify = "left"  # Justifying to the right would drop the padding at the end.
        cells.append(cell + _lines(f" {tail}"[:room].ljust(room), "dim"))
    return cells
