"""Signed gaps with intervals and p-values. Each test is its interval inverted, so they agree."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from mmd3_assets.files.frames import Codes, Flags, Floats
from mmd3_assets.stats.intervals import (
    PASS_LEVEL,
    Interval,
    Mean,
    Rate,
    critical_value,
    effective_n,
    floats,
    jackknife,
    ratio,
    welch_df,
    wilson,
)

_HALVINGS = 40
_POINTS_AT_ONCE = 1024
_LARGEST_STATISTIC = 1000.0
_FEW_CHANGES = 5


@dataclass(frozen=True)
class Gap(ABC):
    """Subset minus reference: one gap, or an array of them."""

    value: Floats
    df: Floats

    @abstractmethod
    def interval(self, level: float = 0.95) -> Interval: ...

    @abstractmethod
    def statistic(self, limit: ArrayLike = 0) -> Floats:
        """The signed critical value at which the interval just reaches the limit."""

    def where(self, keep: Flags) -> Self:
        return type(self)(*(values[keep] for values in vars(self).values()))

    def pass_interval(self) -> Interval:
        return self.interval(PASS_LEVEL)

    def bad_end(self, sign: ArrayLike = 1) -> Floats:
        """The end that must clear the margin for a pass, signed so that a shortfall is negative."""
        low, high = self.pass_interval()
        return np.where(floats(sign) > 0, low, -high)

    def p_shortfall(self, sign: ArrayLike = 1, beyond: ArrayLike = 0) -> Floats:
        """The one-sided p-value for a shortfall of more than `beyond`. `sign` is the metric's."""
        return special.stdtr(self.df, floats(sign) * self.statistic(-floats(sign) * floats(beyond)))

    def p_value(self) -> Floats:
        return 2 * special.stdtr(self.df, -np.abs(self.statistic()))

    def standard_error(self) -> Floats:
        """The standard error that the interval implies, which is not zero if all answers agree."""
        low, high = self.interval()
        return (high - low) / (2 * critical_value(0.95, self.df))


@dataclass(frozen=True)
class RateGap(Gap):
    """Two independent rates: Newcombe's interval on effective n, with Welch's t."""

    rate: Floats
    n: Floats
    reference_rate: Floats
    reference_n: Floats

    @classmethod
    def between(cls, subset: Rate, reference: Rate) -> Self:
        return cls(
            subset.value - reference.value,
            welch_df(subset.variance, subset.df, reference.variance, reference.df),
            subset.value,
            subset.effective_n,
            reference.value,
            reference.effective_n,
        )

    def moved(self, by: Floats | float, reference_by: Floats | float) -> Self:
        rate = (self.rate + by).clip(0, 1)
        other = (self.reference_rate + reference_by).clip(0, 1)
        return replace(self, value=rate - other, rate=rate, reference_rate=other)

    def interval(self, level: float = 0.95) -> Interval:
        return self._interval_at(critical_value(level, self.df))

    def statistic(self, limit: ArrayLike = 0) -> Floats:
        def excludes_limit(critical: Floats) -> Flags:
            low, high = self._interval_at(critical)
            return (low > floats(limit)) | (high < floats(limit))

        start = np.zeros_like(self.value + self.n + self.reference_n)
        size = _last_true(excludes_limit, start, start + _LARGEST_STATISTIC)
        sign = np.sign(self.value - floats(limit))
        return np.where(np.isnan(self.n + self.reference_n), np.nan, size * sign)

    def _interval_at(self, critical: Floats) -> Interval:
        low, high = wilson(self.rate, self.n, critical)
        reference_low, reference_high = wilson(self.reference_rate, self.reference_n, critical)
        return (
            self.value - np.hypot(self.rate - low, reference_high - self.reference_rate),
            self.value + np.hypot(high - self.rate, self.reference_rate - reference_low),
        )


@dataclass(frozen=True)
class PairedRateGap(Gap):
    """Two rates on the same items: Tango's score interval on the effective n."""

    gained: Floats  # The share of items that only the subset has right.
    lost: Floats
    n: Floats

    @classmethod
    def independent(cls, gained: ArrayLike, lost: ArrayLike, n: ArrayLike) -> Self:
        return cls.from_variance(gained, lost, n, variance=0, df=np.inf)

    @classmethod
    def clustered(cls, gained: ArrayLike, lost: ArrayLike, totals: ArrayLike) -> Self:
        gained, lost, totals = np.broadcast_arrays(floats(gained), floats(lost), floats(totals))
        variance, clusters = jackknife(gained - lost, totals)
        return cls.from_variance(
            gained.sum(-1), lost.sum(-1), totals.sum(-1), variance=variance, df=clusters - 1
        )

    @classmethod
    def from_variance(
        cls, gained: ArrayLike, lost: ArrayLike, n: ArrayLike, *, variance: ArrayLike, df: ArrayLike
    ) -> Self:
        gained, lost = ratio(gained, n), ratio(lost, n)
        value = gained - lost
        effective = effective_n(gained + lost - value**2, variance, n)
        return cls(value, floats(df), gained, lost, effective)

    def interval(self, level: float = 0.95) -> Interval:
        return self._interval_at(critical_value(level, self.df))

    def statistic(self, limit: ArrayLike = 0) -> Floats:
        variance = self._row_variance_at(floats(limit))
        return (self.value - floats(limit)) * np.sqrt(self.n / np.where(variance > 0, variance, 1))

    def pass_interval(self) -> Interval:
        # A few changes cannot show how changes cluster, and at 90% too many true losses would pass.
        few = np.isfinite(self.df) & ((self.gained + self.lost) * self.n < _FEW_CHANGES)
        return self._interval_at(critical_value(np.where(few, 0.95, PASS_LEVEL), self.df))

    def _interval_at(self, critical: Floats) -> Interval:
        allowed = ratio(critical**2, self.n)

        def is_plausible(gap: Floats) -> Flags:
            return (self.value - gap) ** 2 <= allowed * self._row_variance_at(gap)

        start = self.value + 0 * allowed
        ends = np.multiply.outer([-1, 1], np.ones_like(start))
        low, high = _last_true(is_plausible, start + 0 * ends, ends)
        return low, high

    def _row_variance_at(self, gap: Floats) -> Floats:
        """A row's variance at this true gap, with the likeliest share of losses (Tango, 1998)."""
        linear = (2 - self.value) * gap - self.gained - self.lost
        root = np.sqrt(np.maximum(linear**2 + 8 * self.lost * gap * (1 - gap), 0))
        return (root - linear) / 2 + gap * (1 - gap)


@dataclass(frozen=True)
class MeanGap(Gap):
    """A difference of mean scores: the jackknife's variance, with t."""

    variance: Floats

    @classmethod
    def between(cls, subset: Mean, reference: Mean) -> Self:
        df = welch_df(subset.variance, subset.df, reference.variance, reference.df)
        return cls(subset.value - reference.value, df, subset.variance + reference.variance)

    @classmethod
    def paired(cls, differences: Mean, largest: float = 1) -> Self:
        # When few answers change, their spread says little: allow for one that changes outright.
        variance = np.maximum(differences.variance, ratio(largest**2, differences.n**2))
        return cls(differences.value, differences.df, variance)

    def interval(self, level: float = 0.95) -> Interval:
        half = critical_value(level, self.df) * np.sqrt(self.variance)
        return self.value - half, self.value + half

    def statistic(self, limit: ArrayLike = 0) -> Floats:
        return (self.value - floats(limit)) / np.sqrt(self.variance)


@dataclass(frozen=True)
class RateAboveFloor(Gap):
    """A rate minus a fixed one: Wilson's interval on the effective n."""

    floor: Floats
    n: Floats

    @classmethod
    def of(cls, rate: Rate, floor: float) -> Self:
        return cls(rate.value - floor, rate.df, np.full_like(rate.value, floor), rate.effective_n)

    def interval(self, level: float = 0.95) -> Interval:
        low, high = wilson(self.value + self.floor, self.n, critical_value(level, self.df))
        return low - self.floor, high - self.floor

    def statistic(self, limit: ArrayLike = 0) -> Floats:
        tested = self.floor + floats(limit)
        return (self.value - floats(limit)) * np.sqrt(ratio(self.n, tested * (1 - tested)))


@dataclass(frozen=True)
class GapBatch(Gap):
    """Arrays of gaps, of any kinds, end to end. Solving them together is many times faster."""

    kinds: Sequence[tuple[Codes, Gap]]  # The gaps of each kind, with their places.
    # The rules and the decisions ask for the same figures several times.
    _intervals: dict[float, Interval] = field(default_factory=dict, init=False, repr=False)
    _statistics: dict[bytes, Floats] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, gaps: Sequence[Gap]) -> Self:
        sizes = [gap.value.size for gap in gaps]
        value, df = np.empty(sum(sizes)), np.empty(sum(sizes))
        kinds = []
        for kind in dict.fromkeys(map(type, gaps)):
            places = np.flatnonzero(np.repeat([type(gap) is kind for gap in gaps], sizes))
            fields = zip(*(vars(gap).values() for gap in gaps if type(gap) is kind), strict=True)
            joined = kind(*(np.concatenate(arrays, axis=None) for arrays in fields))
            value[places], df[places] = joined.value, joined.df
            kinds.append((places, joined))
        return cls(value, df, kinds)

    def interval(self, level: float = 0.95) -> Interval:
        if level not in self._intervals:
            self._intervals[level] = self._bounds(lambda gap: gap.interval(level))
        return self._intervals[level]

    def pass_interval(self) -> Interval:
        return self._bounds(lambda gap: gap.pass_interval())

    def statistic(self, limit: ArrayLike = 0) -> Floats:
        limits = np.broadcast_to(floats(limit), self.value.shape) + 0  # With no negative zero.
        if limits.tobytes() not in self._statistics:
            statistics = np.empty_like(self.value)
            for places, gap in self.kinds:
                statistics[places] = gap.statistic(limits[places])
            self._statistics[limits.tobytes()] = statistics
        return self._statistics[limits.tobytes()]

    def _bounds(self, interval_of: Callable[[Gap], Interval]) -> Interval:
        low, high = np.empty_like(self.value), np.empty_like(self.value)
        for places, gap in self.kinds:
            low[places], high[places] = interval_of(gap)
        return low, high


def _last_true(holds: Callable[[Floats], Flags], inside: Floats, outside: Floats) -> Floats:
    """Search from where a condition holds towards where it does not, for its last point on a grid.

    With few gaps the time goes on numpy's calls, so each round then tries several points.
    """
    halvings = next((n for n in (5, 4, 2) if inside.size * 2**n <= _POINTS_AT_ONCE), 1)
    tried = np.arange(1.0, 2**halvings).reshape(-1, *[1] * inside.ndim)
    span = outside - inside
    share = np.zeros(inside.shape)  # A sum of powers of two, so it is exact however it is reached.
    for done in range(halvings, _HALVINGS + 1, halvings):
        step = 0.5**done
        share += step * holds(inside + span * (share + step * tried)).sum(0)
    return inside + span * share
