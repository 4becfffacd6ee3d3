"""What tuning did: across subsets, for seen and unseen targets, and over seeds."""

from typing import Any

import pandas as pd

from mmd3_assets.frames import grouped
from mmd3_assets.report.benchmark.grid import (
    Figure,
    Grid,
    Heading,
    Slices,
    difference,
    marks_of,
    score,
)
from mmd3_assets.report.common.figures import count, percent, points
from mmd3_assets.vocabulary import members, subset_order

_TARGETS = {"all": "All targets", "seen": "Seen in training", "unseen": "Unseen"}


def transfer_matrices(metrics: list[Any], slices: Slices) -> list[Grid]:
    """A matrix of accuracies for each task on which an adapter met another subset than its own."""
    grids = []
    for task, cells in grouped(_accuracy(metrics), lambda row: row.task).items():
        if all(cell.tuned_on in ("", cell.subset) for cell in cells):
            continue
        grid = Grid(f"{task.upper()} accuracy, by the subset tuned on and tested on", "Tuned on")
        for cell in sorted(cells, key=lambda cell: subset_order(cell.subset)):
            grid.columns.setdefault(Heading(slices.label(cell.subset)))
        for cell in cells:
            figure = score(cell, marks_of(cell), f"n = {count(cell.n)}")
            trained_here = cell.subset in members(cell.tuned_on)
            label = _adapter(cell.tuned_on, slices) or "untuned"
            grid.put(label, slices.label(cell.subset), figure._replace(strong=trained_here))
        grids.append(grid)
    return grids


def seen_and_unseen(effects: list[Any], slices: Slices) -> list[Grid]:
    """Δ on the subsets that an adapter was trained on."""
    grid = Grid("Δ accuracy, by whether training showed the target", "Subset")
    grid.columns = dict.fromkeys(map(Heading, _TARGETS.values()))
    for row in _accuracy(effects):
        if row.subset in members(row.tuned_on):
            figure = difference(row, marks_of(row), f"n = {count(row.n)}")
            grid.put(_tuned_cell(row, slices), _TARGETS[row.targets], figure)
    return [grid] if grid.rows else []


def seed_spreads(spread: pd.DataFrame, slices: Slices) -> list[Grid]:
    grids = []
    for models, rows in grouped(_accuracy(spread.itertuples()), lambda row: row.models).items():
        grid = Grid(f"FT accuracy over training seeds: {models}", "Subset")
        for row in rows:
            label = _tuned_cell(row, slices)
            marks = slices.seed_marks(row)
            grid.put(label, "Seeds", count(row.seeds))
            grid.put(label, "Mean", Figure(percent(row.mean), marks))
            grid.put(label, "SD", percent(row.sd))
            grid.put(label, "Range", f"{percent(row.lowest)} to {percent(row.highest)}")
            grid.put(label, "Mean Δ", Figure(points(row.mean_gap), marks))
        grids.append(grid)
    return grids


def _accuracy(rows: Any) -> list[Any]:
    def order(row: Any) -> tuple[object, ...]:
        return row.task, bool(row.tuned_on), subset_order(row.tuned_on), subset_order(row.subset)

    return sorted((row for row in rows if row.metric == "accuracy"), key=order)


def _adapter(tuned_on: str, slices: Slices) -> str:
    return " + ".join(map(slices.label, members(tuned_on)))


def _tuned_cell(row: Any, slices: Slices) -> Heading:
    note = "" if row.tuned_on == row.subset else f"tuned on {_adapter(row.tuned_on, slices)}"
    return Heading(f"{slices.label(row.subset)} {row.task.upper()}", note)
