"""What `mmd3 run`, `gate` and `build` print. No figure or name is ever cut off.

Every string goes through `plain`, so none is read as markup or can steer the terminal.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd
from rich.console import Console, ConsoleOptions, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.files.frames import grouped
from mmd3_assets.report.benchmark.grid import (
    NOTHING,
    Figure,
    Grid,
    Heading,
    Slices,
    legend_of,
    overview_grids,
)
from mmd3_assets.report.benchmark.results import (
    PT,
    ModelResults,
    ResultsTable,
    columns_of,
    results_grid,
)
from mmd3_assets.report.benchmark.verdicts import JudgedSlice, Verdicts
from mmd3_assets.report.figures import interval, points
from mmd3_assets.report.first_screen import RULES, plain, verdict_word
from mmd3_assets.tasks.task import Task

_UNLIMITED = 10_000


def run_summary(results: ResultsTable) -> RenderableType:
    parts: list[RenderableType] = []
    for model in results.models:
        parts.append(plain(model.name, "bold") + plain(f"  ({model.protocol})", "dim"))
        for grid in _model_grids(model, results.tasks):
            parts += [Fitted(grid, pinned=1, row_notes=False), ""]
        grids = list(model.transfer)
        if len(model.changes) <= 2:  # The report has them all.
            grids += model.changes
        if model.categories.rows:
            grids.append(model.categories)
        for grid in grids:
            parts += [Fitted(grid), ""]
        if model.notes:
            parts += [*map(plain, model.notes), ""]
    return Group(*parts, *_footnotes(results.legend, results.notice))


def gate_summary(verdicts: Verdicts) -> RenderableType:
    parts: list[RenderableType] = []
    for model in verdicts.models:
        parts.append(plain(f"{model.name}: ", "bold") + verdict_word(model.status))
        parts += map(plain, [*model.notes, model.compared])
        parts += [_judged_slice(judged) for judged in model.slices]
        parts.append("")
    legend = ["Gaps are in points, with 95% intervals.", *verdicts.legend]
    return Group(*parts, *_footnotes(legend, verdicts.notice))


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


def _judged_slice(judged: JudgedSlice) -> RenderableType:
    row = judged.plotted
    gap = Figure(points(row.gap), row.marks, interval(row.low, row.high, signed=True))
    head = verdict_word(row.verdict) if row.verdict else plain("")
    head.pad_right(8 - len(head))
    on_shared = f"On shared targets: {row.beside}." if row.beside else ""
    details = [judged.reason, on_shared, judged.details]
    return Group(
        "",
        Padding(head + plain(f"{row.label} {row.group}: {gap}"), (0, 0, 0, 2), expand=False),
        *(Padding(plain(line), (0, 0, 0, 10), expand=False) for line in details if line),
    )


def _model_grids(model: ModelResults, tasks: Sequence[Task]) -> list[Grid]:
    """The tasks side by side; with PT, FT and Δ, a table for each task and metric."""
    if model.stages == (PT,) and any(map(model.answered, tasks)):
        columns = columns_of(model.stages, tasks)
        headings = [Heading(column.task.upper(), column.metric) for column in columns]
        caption = "Before tuning" if model.changes or model.transfer else ""
        return [results_grid(model, columns, headings, caption)]
    columns = columns_of(model.stages, filter(model.answered, tasks))
    by_caption = grouped(columns, lambda column: f"{column.task.upper()} {column.metric}")
    return [
        results_grid(model, stages, [Heading(column.stage) for column in stages], caption)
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
        table = Table(box=RULES, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
        table.add_column(plain(self.grid.corner), overflow="fold")
        cells = []
        for column in self.grid.columns:
            heading = plain(f"{column.text}\n{column.note}".strip())
            table.add_column(heading, justify="right", overflow="fold")
            figures = [row.get(column, NOTHING) for row in self.grid.rows.values()]
            widest = max(f"{column.text}\n{column.note}".splitlines(), key=len)
            cells.append(list(map(_stacked, figures)) if stacked else _aligned(figures, widest))
        for row, *line in zip(self.grid.rows, *cells, strict=True):
            if row.starts_group:
                table.add_section()
            note = f"\n{row.note}" if row.note and (stacked or self.row_notes) else ""
            table.add_row(plain(row.text) + plain(note, "dim"), *line)
        return table


def _stacked(figure: Figure) -> Text:
    below = "".join(f"\n{line}" for line in (figure.interval, figure.note) if line)
    return plain(figure.text + figure.marks) + plain(below, "dim")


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
        cells.append(cell + plain(f" {tail}"[:room].ljust(room), "dim"))
    return cells
