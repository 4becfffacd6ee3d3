"""How a family's gaps moved from version to version."""

import math
from dataclasses import dataclass, replace
from typing import Any

from mmd3_assets.frames import grouped
from mmd3_assets.models.registry import ModelVersion
from mmd3_assets.report.benchmark.data import ReportData
from mmd3_assets.report.benchmark.grid import Grid, Heading, Slices, by_model, difference, legend_of
from mmd3_assets.report.benchmark.results import newest_first
from mmd3_assets.report.benchmark.verdicts import ModelVerdict, Verdicts, forest_legend
from mmd3_assets.report.common.figures import count
from mmd3_assets.report.common.forest import ForestRow
from mmd3_assets.stats.comparisons import protocol_differences
from mmd3_assets.vocabulary import subset_order

VERSIONS_SHOWN = 8


@dataclass(frozen=True)
class Trend:
    name: str  # The family's.
    versions: int
    verdicts: list[ModelVerdict]
    rows: list[ForestRow]
    changes: list[Grid]
    legend: list[str]


def trends(data: ReportData, verdicts: Verdicts) -> list[Trend]:
    """For each family with several versions, the latest ones, oldest first."""
    judged = {model.name: model for model in verdicts.models}
    gaps = by_model(data.assessment.gaps)
    found = []
    for family, versions in grouped(
        newest_first(data.evidence, judged), lambda v: v.family
    ).items():
        if len(versions) < 2:
            continue
        shown = sorted(versions, key=lambda v: (v.registered_at, v.name))[-VERSIONS_SHOWN:]
        rows = [
            replace(
                one.plotted,
                label=version.name,
                note=_note(version, shown[-1]),
                group=f"{one.plotted.label} {one.plotted.group}",
                # A version that lost on every variety has no gap, and must not look like a pass.
                verdict=judged[version.name].status,
                beside="",
                worst=math.nan,
            )
            for version in shown
            for one in judged[version.name].slices
            if one.kind == "gap" and one.is_whole
        ]
        by_slice = grouped(rows, lambda row: row.group).values()
        changes = _changes([gap for version in shown for gap in gaps[version.name]], data.slices)
        legend = dict.fromkeys(legend_of(changes, data.slices) + forest_legend(rows, data.slices))
        ordered = [row for own in by_slice for row in own]
        standing = [judged[version.name] for version in shown]
        found.append(Trend(family, len(versions), standing, ordered, changes, list(legend)))
    return found


def _note(version: ModelVersion, latest: ModelVersion) -> str:
    other = protocol_differences(version, latest, tuned=True)
    parts = [version.registered_at[:10], f"other {', '.join(other)}" if other else ""]
    return ", ".join(filter(None, parts))


def _changes(gaps: list[Any], slices: Slices) -> list[Grid]:
    paired = (gap for gap in gaps if (gap.comparison, gap.metric) == ("version", "accuracy"))
    grids = []
    for task, rows in sorted(grouped(paired, lambda gap: gap.task).items()):
        grid = Grid(f"Change in {task.upper()} accuracy, on the same items", "Version")
        subsets = sorted({gap.subset for gap in rows}, key=subset_order)
        grid.columns = dict.fromkeys(Heading(slices.label(subset)) for subset in subsets)
        for gap in rows:
            tuned = f", tuned on {slices.label(gap.tuned_on)}" if gap.tuned_on else ""
            label = Heading(gap.model, f"minus {gap.reference_model}{tuned}")
            figure = difference(gap, slices.gap_marks(gap), f"n = {count(gap.n)}")
            grid.put(label, slices.label(gap.subset), figure)
        grids.append(grid)
    return grids
