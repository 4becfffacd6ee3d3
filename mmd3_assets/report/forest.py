"""Gaps with their intervals, on one axis."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from mmd3_assets.files.figures import is_defined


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
    """One gap, as a fraction. NaN draws no point, no interval or no line."""

    label: str
    gap: float
    low: float
    high: float
    verdict: str = ""  # pass, block, review, signed-off, or "" for a gap that is not judged.
    group: str = ""  # Neighbouring rows of one group share a heading.
    note: str = ""
    marks: str = ""  # They follow the figure, such as "†".
    n: int | None = None
    limit: float = math.nan  # Where the margin lies.
    higher_is_better: bool = True
    beside: str = ""  # A second figure, written out.
    worst: float = math.nan  # What has to clear the margin, drawn as a tick.


def forest_axis(rows: Iterable[ForestRow]) -> Axis:
    # A little room past the margin, so that the shaded zone always shows.
    spans = ((row.gap, row.low, row.high, row.worst, 1.2 * row.limit) for row in rows)
    return Axis.around([0.0, *(value for span in spans for value in span)])
