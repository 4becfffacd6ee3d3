"""A table whose numbers are written out, with the marks that a reader must see beside them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, runtime_checkable

import pandas as pd

from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.files.figures import UNDEFINED, interval, percent, points
from mmd3_assets.files.frames import grouped

SYNTHETIC, UNSUPPORTED, PARTIAL = "*", "†", "‡"


class Slices:
    """The label of each subset of a corpus, and the marks that belong beside its figures."""

    def __init__(
        self, corpus: Corpus, items: pd.DataFrame, metrics: pd.DataFrame | None = None
    ) -> None:
        self.corpus = corpus
        self.sources: dict[str, str] = {}
        self._methods: dict[str, str] = {}
        self._marks: dict[tuple[Any, ...], str] = {}
        if not items.empty:
            for item in items.drop_duplicates("subset").itertuples():
                if item.source:
                    self.sources[item.subset] = item.source
                    self._methods[item.subset] = item.method
        if metrics is not None:
            always = (metric.name for metric in corpus.metrics.values() if metric.is_always_judged)
            is_judged = metrics["metric"].isin([corpus.main_metric.name, *always])
            for row in metrics[is_judged].itertuples():
                cell = row.model, row.tuned_on, row.subset, row.task
                self._marks[row.metric, *cell] = marks_of(row)

    def label(self, subset: str) -> str:
        name = self.corpus.variety_name(subset)
        return name + SYNTHETIC if subset in self.sources else name

    def origin(self, subset: str) -> str:
        """How a synthetic subset was made."""
        method = self._methods[subset]
        return f"rewritten from {self.sources[subset]}" + (f" ({method})" if method else "")

    def cell_marks(self, *rows: Any) -> str:
        cells = ((row.model, row.tuned_on, row.subset, row.task) for row in rows)
        return self._marks_on(cells)

    def gap_marks(self, row: Any, metric: str = "") -> str:
        """The marks of both cells that a row compares, and the row's own."""
        other = (
            getattr(row, "reference_model", row.model),
            getattr(row, "reference_tuned_on", row.tuned_on),
            row.reference,
            row.task,
        )
        cell = row.model, row.tuned_on, row.subset, row.task
        return _once_each(marks_of(row), self._marks_on([cell, other], metric))

    def seed_marks(self, row: Any) -> str:
        cells = ((model, row.tuned_on, row.subset, row.task) for model in row.models.split(", "))
        return self._marks_on(cells)

    def _marks_on(self, cells: Iterable[tuple[Any, ...]], metric: str = "") -> str:
        """Those of the main metric, unless this one is measured apart from it."""
        main = self.corpus.main_metric.name
        marks = self._marks
        return _once_each(*(marks.get((metric, *at), marks.get((main, *at), "")) for at in cells))

    def legend(self, labels: Iterable[str], marks: Iterable[str] = ()) -> list[str]:
        """A line for each synthetic subset named in these labels, and for each mark in use."""
        words = f" {' '.join(labels)} ".replace(",", " ")
        used = "".join(marks)
        lines = [
            f"{SYNTHETIC} {subset} is synthetic, {self.origin(subset)}."
            for subset in self.sources
            if f" {self.label(subset)} ".replace(",", " ") in words
        ]
        meanings = {
            UNSUPPORTED: f"Unsupported: too few items or {self.corpus.terms.cluster}s to rely on.",
            PARTIAL: "Partial: some items have no answer.",
        }
        return lines + [f"{mark} {text}" for mark, text in meanings.items() if mark in used]


def marks_of(row: Any) -> str:
    marks = ""
    if not getattr(row, "supported", True):
        marks += UNSUPPORTED
    if getattr(row, "partial", False):
        marks += PARTIAL
    return marks


def _once_each(*marks: str) -> str:
    return "".join(mark for mark in (UNSUPPORTED, PARTIAL) if mark in "".join(marks))


class Figure(NamedTuple):
    text: str
    marks: str = ""
    interval: str = ""
    note: str = ""
    strong: bool = False

    def __str__(self) -> str:
        return f"{self.text}{self.marks} {self.interval}".strip()


NOTHING = Figure(UNDEFINED)
NOT_APPLICABLE = Figure("n/a")


def score(row: Any, marks: str, note: str = "") -> Figure:
    return Figure(percent(row.value), marks, interval(row.low, row.high), note)


def difference(row: Any, marks: str, note: str = "") -> Figure:
    return Figure(points(row.gap), marks, interval(row.low, row.high, signed=True), note)


class Heading(NamedTuple):
    text: str
    note: str = ""
    starts_group: bool = False  # A rule is drawn above such a row.


@dataclass
class Grid:
    """A table of figures. Rows and columns stand in the order in which each first got one."""

    caption: str
    corner: str
    rows: dict[Heading, dict[Heading, Figure]] = field(default_factory=dict)
    columns: dict[Heading, None] = field(default_factory=dict)

    def put(self, row: Heading | str, column: Heading | str, figure: Figure | str) -> None:
        if isinstance(row, str):
            row = Heading(row)
        if isinstance(column, str):
            column = Heading(column)
        if isinstance(figure, str):
            figure = Figure(figure)
        self.columns.setdefault(column)
        self.rows.setdefault(row, {})[column] = figure

    def figures(self, row: Heading) -> list[Figure]:
        return [self.rows[row].get(column, NOTHING) for column in self.columns]


def legend_of(grids: Iterable[Grid], slices: Slices) -> list[str]:
    labels: set[str] = set()
    marks: set[str] = set()
    for grid in grids:
        labels.add(grid.caption)
        labels.update(f"{heading.text} {heading.note}" for heading in (*grid.rows, *grid.columns))
        marks.update(figure.marks for row in grid.rows.values() for figure in row.values())
    return slices.legend(labels, marks)


def by_model(rows: pd.DataFrame) -> Mapping[str, list[Any]]:
    return defaultdict(list, grouped(rows, lambda row: row.model))


@runtime_checkable
class HasOverview(Protocol):
    """A corpus that shows the tables of its own stages, in `mmd3 build` and in the report."""

    def overview(self, tables: Mapping[str, pd.DataFrame], slices: Slices) -> list[Grid]: ...


def overview_grids(
    corpus: Corpus, tables: Mapping[str, pd.DataFrame], slices: Slices
) -> list[Grid]:
    return corpus.overview(tables, slices) if isinstance(corpus, HasOverview) else []
