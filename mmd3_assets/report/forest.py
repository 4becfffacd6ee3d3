"""A forest plot: gaps with their intervals, against a margin."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup

from mmd3_assets.report.axis import Axis
from mmd3_assets.report.page import render_fragment


@dataclass(frozen=True)
class ForestRow:
    """One gap, as a fraction. NaN draws no point, or no interval."""

    label: str
    gap: float
    low: float
    high: float
    verdict: str = ""  # pass, block, review, signed-off, or "" for a gap that is not judged.
    group: str = ""  # Neighbouring rows of one group share a heading.
    note: str = ""
    higher_is_better: bool = True  # False for an error rate, whose margin lies right of zero.
    marks: str = ""  # They follow the figure, such as "†".
    n: int | None = None
    margin: float | None = None  # In place of the plot's.
    beside: str = ""  # A second figure, written out.
    worst: float = math.nan  # What has to clear the margin, drawn as a tick.

    def limit(self, margin: float | None) -> float | None:
        """Where the margin lies on the axis."""
        margin = self.margin or margin
        return -margin if margin is not None and self.higher_is_better else margin


def forest_axis(rows: Sequence[ForestRow], margin: float | None) -> Axis:
    values = [0.0] + [value for row in rows for value in (row.gap, row.low, row.high, row.worst)]
    # A little room past the margin, so that the shaded zone always shows.
    values += [(row.limit(margin) or 0) * 1.2 for row in rows]
    return Axis.around(values)


def forest_plot(rows: Sequence[ForestRow], margin: float | None) -> Markup:
    """HTML rows with an SVG each, so that labels wrap and keep their size on a phone."""
    if not rows:
        return Markup()
    return render_fragment(
        "forest.html.j2", rows=rows, margin=margin, axis=forest_axis(rows, margin)
    )
