"""A table whose numbers are written out already, ready for HTML or the terminal."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import pandas as pd

from mmd3_assets.report.figures import UNDEFINED, interval, percent, points
from mmd3_assets.report.slices import Slices

Key = TypeVar("Key", bound=Hashable)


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
    """Rows and columns stand in the order in which they were first given a figure."""

    caption: str
    corner: str
    rows: dict[Heading, dict[Heading, Figure]] = field(default_factory=dict)
    columns: dict[Heading, None] = field(default_factory=dict)

    def put(self, row: Heading | str, column: Heading | str, figure: Figure | str) -> None:
        row, column = (Heading(h) if isinstance(h, str) else h for h in (row, column))
        self.columns.setdefault(column)
        self.rows.setdefault(row, {})[column] = (
            Figure(figure) if isinstance(figure, str) else figure
        )

    def figures(self, row: Heading) -> list[Figure]:
        return [self.rows[row].get(column, NOTHING) for column in self.columns]


def legend_of(grids: Iterable[Grid], slices: Slices) -> list[str]:
    labels, marks = set[str](), set[str]()
    for grid in grids:
        labels.add(grid.caption)
        labels.update(f"{heading.text} {heading.note}" for heading in (*grid.rows, *grid.columns))
        marks.update(figure.marks for row in grid.rows.values() for figure in row.values())
    return slices.legend(labels, marks)


def grouped(rows: pd.DataFrame | Iterable[Any], key: Callable[[Any], Key]) -> dict[Key, list[Any]]:
    """Named tuples by key. Many small groups are much quicker this way than as frames."""
    groups = defaultdict(list)
    for row in rows.itertuples(index=False) if isinstance(rows, pd.DataFrame) else rows:
        groups[key(row)].append(row)
    return dict(groups)


def by_model(rows: pd.DataFrame) -> Mapping[str, list[Any]]:
    return defaultdict(list, grouped(rows, lambda row: row.model))
