"""A forest plot of gaps against a margin, and the axis with round ticks that all charts use."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from mmd3_assets.report.common.figures import is_defined
from mmd3_assets.report.common.page import render_fragment


@dataclass(frozen=True)
class Axis:
    ticks: tuple[float, ...]

    @classmethod
    def around(cls, values: Iterable[float], most_steps: int = 6) -> "Axis":
        """The shortest axis with round ticks that holds every defined value."""
        defined = [value for value in values if is_defined(value)] or [0.0]
        low, high = min(defined), max(defined)
        if math.isclose(low, high, abs_tol=1e-9):
            room = max(abs(low) / 10, 0.05)
            low, high = low - room, high + room
        rough = (high - low) / most_steps
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough * 0.999)
        first = math.floor(low / step + 1e-9)
        last = math.ceil(high / step - 1e-9)
        return cls(tuple(round(index * step, 12) for index in range(first, last + 1)))

    @property
    def digits(self) -> int:
        """Decimals that tell the ticks apart, when they are written in percent."""
        return max(0, math.ceil(-math.log10(100 * (self.ticks[1] - self.ticks[0])) - 1e-6))

    def share(self, value: float) -> float:
        """Where a value lies: 0 at the first tick and 1 at the last."""
        return (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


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
        margin = margin if self.margin is None else self.margin
        return -margin if margin is not None and self.higher_is_better else margin


def shown_verdict(verdict: str, *, provisional: bool) -> str:
    """The verdict to draw. A drop that is merely unproven has earned no green, and gets none."""
    return "" if provisional and verdict == "pass" else verdict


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
