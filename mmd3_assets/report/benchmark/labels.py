"""Recall and precision for each label, by variety."""

from typing import Any

from mmd3_assets.frames import grouped
from mmd3_assets.report.benchmark.grid import Grid, Slices, marks_of, score
from mmd3_assets.report.common.figures import count

LABELS_SHOWN = 12
_RATES = {"recall": "Recall", "precision": "Precision"}


def label_tables(rates: list[Any], slices: Slices) -> list[Grid]:
    """One model's rates by label, a table for each rate. The widest spreads come first."""
    grids = []
    for metric, caption in _RATES.items():
        grid = Grid(caption, "Label")
        by_label = grouped((row for row in rates if row.metric == metric), lambda row: row.label)
        widest_first = sorted(by_label.items(), key=lambda labelled: -_spread(labelled[1]))
        for label, rows in widest_first[:LABELS_SHOWN]:
            for row in rows:
                counted = f"{count(row.count)} of {count(row.n)}"
                grid.put(label, slices.label(row.subset), score(row, marks_of(row), counted))
        if grid.rows:
            grids.append(grid)
    return grids


def _spread(rates: list[Any]) -> float:
    values = [row.value for row in rates if row.supported]
    return max(values) - min(values) if len(values) > 1 else -1
