"""What a reader must know about a subset or a cell, wherever its numbers appear."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import pandas as pd

SYNTHETIC, UNSUPPORTED, PARTIAL = "*", "†", "‡"
_MEANINGS = {
    UNSUPPORTED: "Unsupported: too few items or speaker pairs to rely on.",
    PARTIAL: "Partial: some items have no answer.",
}


class Cell(NamedTuple):
    model: str
    tuned_on: str
    subset: str
    task: str

    @classmethod
    def of(cls, row: Any) -> "Cell":
        return cls(row.model, row.tuned_on, row.subset, row.task)

    @classmethod
    def compared_with(cls, gap: Any) -> "Cell":
        return cls(gap.reference_model, gap.reference_tuned_on, gap.reference, gap.task)


class Slices:
    def __init__(self, items: pd.DataFrame, metrics: pd.DataFrame | None = None) -> None:
        derived = items[items["source"] != ""].drop_duplicates("subset")
        self.sources: dict[str, str] = dict(zip(derived["subset"], derived["source"], strict=True))
        self._methods = dict(zip(derived["subset"], derived["method"], strict=True))
        rows = () if metrics is None else metrics[metrics["metric"] == "accuracy"].itertuples()
        self._marks = {Cell.of(row): marks_of(row) for row in rows}

    def label(self, subset: str) -> str:
        return subset + SYNTHETIC * (subset in self.sources)

    def origin(self, subset: str) -> str:
        """How a synthetic subset was made, or "" for a native one."""
        if subset not in self.sources:
            return ""
        method = self._methods[subset]
        return f"rewritten from {self.sources[subset]}" + (f" ({method})" if method else "")

    def marks(self, *cells: Cell) -> str:
        """A figure made from several cells carries the marks of them all."""
        found = "".join(self._marks.get(cell, "") for cell in cells)
        return "".join(mark for mark in _MEANINGS if mark in found)

    def gap_marks(self, gap: Any) -> str:
        return self.marks(Cell.of(gap), Cell.compared_with(gap))

    def legend(self, subsets: Iterable[str] = (), marks: str = "") -> list[str]:
        """A line for each synthetic subset, and each mark, among those given."""
        lines = [
            f"{SYNTHETIC} {subset} is synthetic, {self.origin(subset)}: no community's speech."
            for subset in dict.fromkeys(subsets)
            if subset in self.sources
        ]
        return lines + [f"{mark} {text}" for mark, text in _MEANINGS.items() if mark in marks]


def marks_of(metric: Any) -> str:
    return UNSUPPORTED * (not metric.supported) + PARTIAL * bool(metric.partial)


def variant_name(model: str, tuned_on: str) -> str:
    return f"{model}, tuned on {tuned_on}" if tuned_on else model
