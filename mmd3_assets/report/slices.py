"""What a reader must know about a subset or a cell, wherever its numbers appear."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

SYNTHETIC, UNSUPPORTED, PARTIAL = "*", "†", "‡"
MEANINGS = {
    UNSUPPORTED: "Unsupported: too few items or speaker pairs to rely on.",
    PARTIAL: "Partial: some items have no answer.",
}


class Slices:
    def __init__(self, items: pd.DataFrame, metrics: pd.DataFrame | None = None) -> None:
        self.sources: dict[str, str] = {}
        self._methods: dict[str, str] = {}
        for item in () if items.empty else items.drop_duplicates("subset").itertuples():
            if item.source:
                self.sources[item.subset], self._methods[item.subset] = item.source, item.method
        rows = () if metrics is None else metrics[metrics["metric"] == "accuracy"].itertuples()
        self._marks = {(r.model, r.tuned_on, r.subset, r.task): marks_of(r) for r in rows}

    def label(self, subset: str) -> str:
        return subset + SYNTHETIC * (subset in self.sources)

    def origin(self, subset: str) -> str:
        """How a synthetic subset was made."""
        method = self._methods[subset]
        return f"rewritten from {self.sources[subset]}" + (f" ({method})" if method else "")

    def cell_marks(self, *rows: Any) -> str:
        cells = ((row.model, row.tuned_on, row.subset, row.task) for row in rows)
        return _once_each(*(self._marks.get(cell, "") for cell in cells))

    def gap_marks(self, row: Any) -> str:
        """The marks of both cells that a row compares, and the row's own."""
        other = (
            getattr(row, "reference_model", row.model),
            getattr(row, "reference_tuned_on", row.tuned_on),
            row.reference,
            row.task,
        )
        return _once_each(marks_of(row), self.cell_marks(row), self._marks.get(other, ""))

    def seed_marks(self, row: Any) -> str:
        cells = ((model, row.tuned_on, row.subset, row.task) for model in row.models.split(", "))
        return _once_each(*(self._marks.get(cell, "") for cell in cells))

    def legend(self, labels: Iterable[str], marks: Iterable[str] = ()) -> list[str]:
        """A line for each synthetic subset named in these labels, and for each mark in use."""
        words, used = set(" ".join(labels).replace(",", " ").split()), "".join(marks)
        lines = [
            f"{SYNTHETIC} {subset} is synthetic, {self.origin(subset)}."
            for subset in self.sources
            if self.label(subset) in words
        ]
        return lines + [f"{mark} {text}" for mark, text in MEANINGS.items() if mark in used]


def marks_of(row: Any) -> str:
    supported, partial = getattr(row, "supported", True), getattr(row, "partial", False)
    return UNSUPPORTED * (not supported) + PARTIAL * bool(partial)


def _once_each(*marks: str) -> str:
    return "".join(mark for mark in MEANINGS if mark in "".join(marks))
