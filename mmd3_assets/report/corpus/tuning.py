"""What tuning did, as tables and plots.

They show each variety's score and gap before and after, transfer across subsets, seen and unseen
targets, and the spread over seeds.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import pandas as pd

from mmd3_assets.files.figures import count, percent, points
from mmd3_assets.files.frames import grouped
from mmd3_assets.gate.tables import Assessment
from mmd3_assets.report.forest import ForestRow
from mmd3_assets.report.grid import (
    Figure,
    Grid,
    Heading,
    Slices,
    difference,
    marks_of,
    score,
)
from mmd3_assets.stats.cell_pairs import UNTUNED, key_in_form
from mmd3_assets.stats.evidence import CellKey
from mmd3_assets.stats.rivals import Entrant
from mmd3_assets.vocabulary import members, subset_order

_GapRows = Mapping[tuple[CellKey, CellKey, str], Any]  # By their two cells and their design.

_TARGETS = {"all": "All targets", "seen": "Seen in training", "unseen": "Unseen"}


class BeforeAfter(NamedTuple):
    model: str
    title: str
    rows: list[ForestRow]


def before_and_after(assessment: Assessment, slices: Slices) -> list[BeforeAfter]:
    changes = assessment.gap_changes
    gaps = assessment.gaps
    changes = changes[changes["metric"] == "accuracy"]
    gaps = gaps[gaps["model"].isin(changes["model"]) & (gaps["metric"] == "accuracy")]
    gap_rows = {
        (
            CellKey(row.model, row.tuned_on, row.subset, row.task),
            CellKey(row.reference_model, row.reference_tuned_on, row.reference, row.task),
            row.design,
        ): row
        for row in gaps.itertuples()
    }
    adapters = grouped(changes.itertuples(), lambda row: (row.model, row.form, row.task))
    return [
        BeforeAfter(
            model,
            f"{task.upper()} before and after, {Entrant(model, form).tuning}",
            [*_score_changes(rows, gap_rows, slices), *_gap_changes(rows, gap_rows, slices)],
        )
        for (model, form, task), rows in adapters.items()
    ]


def _score_changes(changes: list[Any], gap_rows: _GapRows, slices: Slices) -> Iterator[ForestRow]:
    first = changes[0]
    for subset in (first.reference, *(change.subset for change in changes)):
        row = gap_rows[_key(first, first.form, subset), _key(first, UNTUNED, subset), "paired"]
        label = slices.label(subset)
        if subset == first.reference:
            label += ", the reference"
        note = f"{percent(row.reference_value)}% to {percent(row.value)}%"
        yield _forest_row(label, row.gap, row, "Score", note)


def _gap_changes(changes: list[Any], gap_rows: _GapRows, slices: Slices) -> Iterator[ForestRow]:
    for change in changes:
        group = f"Gap of {slices.label(change.subset)}"
        for label, form in (("before", UNTUNED), ("after", change.form)):
            cells = _key(change, form, change.subset), _key(change, form, change.reference)
            row = gap_rows.get((*cells, change.design))
            if row:
                note = "on all splits" if row.split == "all" else ""
                yield _forest_row(label, row.gap, row, group, note, row.verdict)
        yield _forest_row("change", change.change, change, group)


def _key(change: Any, form: str, subset: str) -> CellKey:
    return key_in_form(change.model, form, subset, change.task)


def _forest_row(
    label: str, value: float, row: Any, group: str, note: str = "", verdict: str = ""
) -> ForestRow:
    return ForestRow(label, value, row.low, row.high, verdict, group, note, marks=marks_of(row))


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
