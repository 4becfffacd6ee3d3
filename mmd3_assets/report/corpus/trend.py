"""A family's gaps and changes over its versions, as the gate judged them."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from mmd3_assets.files.figures import count
from mmd3_assets.files.frames import grouped
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.report.corpus.data import ReportData
from mmd3_assets.report.forest import ForestRow
from mmd3_assets.report.gate_results import Part
from mmd3_assets.report.grid import Grid, Heading, difference
from mmd3_assets.report.slices import plotted
from mmd3_assets.stats.cell_pairs import protocol_differences

VERSIONS_SHOWN = 8


class Trend(NamedTuple):
    family: str
    versions: int
    rows: list[ForestRow]
    changes: Grid


def trends(part: Part, data: ReportData) -> Iterator[Trend]:
    """For each family with several versions, the latest ones, oldest first."""
    families = grouped(data.evidence.versions.values(), lambda version: version.family)
    for family, versions in reversed(families.items()):
        if len(versions) > 1:
            shown = versions[-VERSIONS_SHOWN:]
            by_slice = grouped(_gaps(part, shown), lambda row: row.group)
            rows = [row for alike in by_slice.values() for row in alike]
            yield Trend(family, len(versions), rows, _changes(part, shown))


def _gaps(part: Part, versions: list[ModelVersion]) -> Iterator[ForestRow]:
    for version in versions:
        result = part.results[version.name]
        other = protocol_differences(version, versions[-1], tuned=False)
        notes = [version.registered_at[:10], f"other {', '.join(other)}" if other else ""]
        for row in (plotted(part, gap) for gap in result.of_kind("gap") if gap.is_whole):
            yield replace(
                row,
                label=part.words.model(version.name),
                note=", ".join(filter(None, notes)),
                group=f"{row.label} {row.group}",
                # A version that lost on every variety has no gap, and must not look like a pass.
                verdict=result.status,
                beside="",
                worst=math.nan,
            )


def _changes(part: Part, versions: list[ModelVersion]) -> Grid:
    grid = Grid("Change from each baseline, on the same items", "Version")
    for version in versions:
        for drop in part.results[version.name].of_kind("regression"):
            if drop.is_whole:
                slice = drop.slice
                label = Heading(
                    part.words.model(slice.model), f"minus {part.words.baseline(slice)}"
                )
                tuned = f"tuned on {slice.tuned_on}" if slice.tuned_on else ""
                is_plain = slice.model in part.words.with_one_adapter
                column = Heading(plotted(part, drop).label, "" if is_plain else tuned)
                grid.put(label, column, difference(drop, part.marks(drop), f"n = {count(drop.n)}"))
    return grid
