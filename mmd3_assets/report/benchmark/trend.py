"""How a family's gaps moved from version to version."""

import math
from dataclasses import dataclass, replace
from typing import Any

from mmd3_assets.frames import grouped
from mmd3_assets.models.version import ModelVersion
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
    by_name = {model.name: model for model in verdicts.models}
    gaps = by_model(data.assessment.gaps)
    families = grouped(newest_first(data.evidence, by_name), lambda version: version.family)
    family_trends = []
    for family, versions in families.items():
        if len(versions) < 2:
            continue
        versions.sort(key=lambda version: (version.registered_at, version.name))
        shown = versions[-VERSIONS_SHOWN:]
        rows = [
            replace(
                judged.plotted,
                label=version.name,
                note=_version_note(version, shown[-1]),
                group=f"{judged.plotted.label} {judged.plotted.group}",
                # A version that lost on every variety has no gap, and must not look like a pass.
                verdict=by_name[version.name].status,
                beside="",
                worst=math.nan,
            )
            for version in shown
            for judged in by_name[version.name].slices
            if judged.kind == "gap" and judged.is_whole
        ]
        by_slice = grouped(rows, lambda row: row.group).values()
        changes = _changes([gap for version in shown for gap in gaps[version.name]], data.slices)
        legend = dict.fromkeys(legend_of(changes, data.slices) + forest_legend(rows, data.slices))
        ordered = [row for slice_rows in by_slice for row in slice_rows]
        standing = [by_name[version.name] for version in shown]
        family_trends.append(Trend(family, len(versions), standing, ordered, changes, list(legend)))
    return family_trends


def _version_note(version: ModelVersion, latest: ModelVersion) -> str:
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
