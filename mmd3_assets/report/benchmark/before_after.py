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

_Gaps = Mapping[tuple[CellKey, CellKey, str], Any]  # By their two cells and their design.


class BeforeAfter(NamedTuple):
    model: str
    title: str
    rows: list[ForestRow]

    def grid(self) -> Grid:
        grid = Grid(self.title, "")
        for row in self.rows:
            bounds = interval(row.low, row.high, signed=True)
            label = f"{row.group}: {row.label}" + f", {row.note}" * bool(row.note)
            grid.put(label, "Points", Figure(points(row.gap), row.marks, bounds))
        return grid


def before_and_after(assessment: Assessment, slices: Slices) -> list[BeforeAfter]:
    changes, gaps = assessment.gap_changes, assessment.gaps
    changes = changes[changes["metric"] == "accuracy"]
    gaps = gaps[gaps["model"].isin(changes["model"]) & (gaps["metric"] == "accuracy")]
    known = {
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
            [*_scores(own, known, slices), *_gaps(own, known, slices)],
        )
        for (model, form, task), own in adapters.items()
    ]


def _scores(changes: list[Any], known: _Gaps, slices: Slices) -> Iterator[ForestRow]:
    first = changes[0]
    for subset in (first.reference, *(one.subset for one in changes)):
        row = known[_key(first, first.form, subset), _key(first, UNTUNED, subset), "paired"]
        label = slices.label(subset) + ", the reference" * (subset == first.reference)
        note = f"{percent(row.reference_value)}% to {percent(row.value)}%"
        yield _row(label, row.gap, row, "Score", note)


def _gaps(changes: list[Any], known: _Gaps, slices: Slices) -> Iterator[ForestRow]:
    for one in changes:
        group = f"Gap of {slices.label(one.subset)}"
        for label, form in (("before", UNTUNED), ("after", one.form)):
            cells = _key(one, form, one.subset), _key(one, form, one.reference)
            if row := known.get((*cells, one.design)):
                note = "on all splits" * (row.split == "all")
                yield _row(label, row.gap, row, group, note, row.verdict)
        yield _row("change", one.change, one, group)


def _key(change: Any, form: str, subset: str) -> CellKey:
    return key_in_form(change.model, form, subset, change.task)


def _row(
    label: str, value: float, row: Any, group: str, note: str = "", verdict: str = ""
) -> ForestRow:
    return ForestRow(label, value, row.low, row.high, verdict, group, note, marks=marks_of(row))
