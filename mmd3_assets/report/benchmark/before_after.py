"""Before and after tuning: each variety's score, its gap, and the change in that gap."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from mmd3_assets.frames import grouped
from mmd3_assets.gate.tables import Assessment
from mmd3_assets.report.benchmark.grid import Figure, Grid, Slices, marks_of
from mmd3_assets.report.common.figures import interval, percent, points
from mmd3_assets.report.common.forest import ForestRow
from mmd3_assets.stats.comparisons import UNTUNED, key_in_form
from mmd3_assets.stats.evidence import CellKey
from mmd3_assets.stats.rivals import Entrant

_GapRows = Mapping[tuple[CellKey, CellKey, str], Any]  # By their two cells and their design.


class BeforeAfter(NamedTuple):
    model: str
    title: str
    rows: list[ForestRow]

    def grid(self) -> Grid:
        grid = Grid(self.title, "")
        for row in self.rows:
            bounds = interval(row.low, row.high, signed=True)
            label = f"{row.group}: {row.label}"
            if row.note:
                label += f", {row.note}"
            grid.put(label, "Points", Figure(points(row.gap), row.marks, bounds))
        return grid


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
