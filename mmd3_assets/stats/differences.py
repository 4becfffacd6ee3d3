"""Signed gaps with intervals and p-values. Each test is its interval inverted, so they agree."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from mmd3_assets.stats.intervals import (
    PASS_LEVEL,
    Flags,
    Floats,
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

    def pass_interval(self) -> Interval:
        """Its bad end must clear the margin for a pass."""
        return self.interval(PASS_LEVEL)

    def p_below(self, limit: ArrayLike = 0) -> Floats:
        """The one-sided p-value for a gap below the limit. For one above, take 1 minus this."""
        return special.stdtr(self.df, self.statistic(limit))

    def p_value(self) -> Floats:
        return 2 * special.stdtr(self.df, -np.abs(self.statistic()))

    def standard_error(self) -> Floats:
        """Read from the interval, so that it is not zero when every answer is the same."""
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
        allowed = ratio(critical_value(level, self.df) ** 2, self.n)

        def is_plausible(gap: Floats) -> Flags:
            return (self.value - gap) ** 2 <= allowed * self._row_variance_at(gap)

        start = self.value + 0 * allowed
        low, high = (_last_true(is_plausible, start, np.full_like(start, end)) for end in (-1, 1))
        return low, high

    def statistic(self, limit: ArrayLike = 0) -> Floats:
        variance = self._row_variance_at(floats(limit))
        return (self.value - floats(limit)) * np.sqrt(self.n / np.where(variance > 0, variance, 1))

    def pass_interval(self) -> Interval:
        # A few changes cannot show how changes cluster, and at 90% too many true losses would pass.
        few = np.isfinite(self.df) & ((self.gained + self.lost) * self.n < _FEW_CHANGES)
        low, high = np.where(few, self.interval(), super().pass_interval())
        return low, high

    def _row_variance_at(self, gap: Floats) -> Floats:
        """With the share of losses at its most likely value, given this true gap (Tango, 1998)."""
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
        return cls(rate.value - floor, rate.df, floats(floor), rate.effective_n)

    def interval(self, level: float = 0.95) -> Interval:
        low, high = wilson(self.value + self.floor, self.n, critical_value(level, self.df))
        return low - self.floor, high - self.floor

    def statistic(self, limit: ArrayLike = 0) -> Floats:
        tested = self.floor + floats(limit)
        return (self.value - floats(limit)) * np.sqrt(ratio(self.n, tested * (1 - tested)))


def _last_true(holds: Callable[[Floats], Flags], inside: Floats, outside: Floats) -> Floats:
    """Bisect from where a condition holds towards where it does not."""
    for _ in range(_HALVINGS):
        middle = (inside + outside) / 2
        held = holds(middle)
        inside, outside = np.where(held, middle, inside), np.where(held, outside, middle)
    return inside
