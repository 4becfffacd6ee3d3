"""Rates and means of clustered rows, their intervals, and what that much evidence can resolve.

Rates and means take per-cluster sums, with clusters along the last axis and any number of slices
along the others. A cluster whose total is zero is not in the slice. Undefined results are NaN.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from mmd3_assets.files.frames import Flags, Floats
from mmd3_assets.settings.policies import Support

Interval = tuple[Floats, Floats]

ALPHA = 0.05
PASS_LEVEL = 1 - 2 * ALPHA

# A jackknife of equal clusters gives rounding noise rather than an exact zero.
NO_VARIANCE = 1e-24

POWER = 0.80
_NO_DISTANCE = 1e-9


def floats(values: ArrayLike) -> Floats:
    return np.asarray(values, dtype=np.float64)


def ratio(top: ArrayLike, bottom: ArrayLike) -> Floats:
    """A quotient that is NaN, and raises no warning, where the divisor is zero."""
    divisor = floats(bottom)
    if np.count_nonzero(divisor) < divisor.size:
        divisor = np.where(divisor == 0, np.nan, divisor)
    return floats(top) / divisor


def critical_value(level: ArrayLike, df: ArrayLike) -> Floats:
    """Student's t for a two-sided interval; with infinite degrees of freedom, the normal's z."""
    return special.stdtrit(df, (1 + floats(level)) / 2)


def jackknife(sums: ArrayLike, totals: ArrayLike) -> tuple[Floats, Floats]:
    """The leave-one-cluster-out variance of sum / total, and the number of clusters."""
    sums, totals = np.broadcast_arrays(floats(sums), floats(totals))
    present = totals > 0
    clusters = floats(present.sum(-1))
    rest = totals.sum(-1, keepdims=True) - totals
    without = np.where(present, ratio(sums.sum(-1, keepdims=True) - sums, rest), 0)
    centre = ratio(without.sum(-1), clusters)[..., None]
    squares = (np.where(present, without - centre, 0) ** 2).sum(-1)
    variance = squares * ratio(clusters - 1, clusters)
    return np.where(clusters < 2, np.nan, np.where(variance < NO_VARIANCE, 0, variance)), clusters


def effective_n(row_variance: ArrayLike, variance: ArrayLike, n: ArrayLike) -> Floats:
    """How many independent rows would give an estimate of this variance: at most n."""
    return np.where(floats(variance) == 0, n, np.minimum(n, ratio(row_variance, variance)))


def welch_df(variance: ArrayLike, df: ArrayLike, other: ArrayLike, other_df: ArrayLike) -> Floats:
    """Welch's degrees of freedom for the sum of two variances."""
    share = ratio(variance, floats(variance) + floats(other))
    inverse = ratio(share**2, df) + ratio((1 - share) ** 2, other_df)
    welch = np.where(inverse == 0, np.inf, ratio(1, inverse))
    return np.where(floats(variance) + floats(other) == 0, np.minimum(df, other_df), welch)


def wilson(rate: ArrayLike, n: ArrayLike, critical: ArrayLike) -> Interval:
    rate = floats(rate)
    weight = ratio(floats(critical) ** 2, n)
    centre = (rate + weight / 2) / (1 + weight)
    half = np.sqrt(weight * rate * (1 - rate) + weight**2 / 4) / (1 + weight)
    # np.clip takes longer than all the rest, and a bisection calls this many times.
    low, high = np.maximum(centre - half, 0), np.maximum(centre + half, rate)
    return np.minimum(low, rate), np.minimum(high, 1)


def holm(p_values: ArrayLike) -> Floats:
    """Holm's adjustment of one family. A NaN is no test: it stays NaN and is not counted."""
    p = floats(p_values)
    order = np.argsort(p)
    factors = np.count_nonzero(~np.isnan(p)) - np.arange(p.size)
    adjusted = np.empty(p.size)
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * factors), 1)
    return adjusted


def is_supported(n: ArrayLike, clusters: ArrayLike, support: Support) -> Flags:
    """Whether a slice has enough items and clusters. A single cluster gives no interval.

    `clusters` is 0 where the rows came without any.
    """
    clusters = floats(clusters)
    fewest = max(support.clusters, 2)
    return (floats(n) >= support.items) & ((clusters == 0) | (clusters >= fewest))


@dataclass(frozen=True)
class Rate:
    """One rate, or an array of them."""

    value: Floats
    n: Floats
    effective_n: Floats
    clusters: Floats  # 0 for independent rows.
    df: Floats

    @classmethod
    def independent(cls, count: ArrayLike, n: ArrayLike) -> Self:
        count, n = np.broadcast_arrays(floats(count), floats(n))
        return cls(ratio(count, n), n, n, np.zeros(n.shape), np.full(n.shape, np.inf))

    @classmethod
    def clustered(cls, counts: ArrayLike, totals: ArrayLike) -> Self:
        counts, totals = np.broadcast_arrays(floats(counts), floats(totals))
        variance, clusters = jackknife(counts, totals)
        n = floats(totals.sum(-1))
        value = ratio(counts.sum(-1), n)
        effective = effective_n(value * (1 - value), variance, n)
        return cls(value, n, effective, clusters, clusters - 1)

    @property
    def variance(self) -> Floats:
        return ratio(self.value * (1 - self.value), self.effective_n)

    def interval(self, level: float = 0.95) -> Interval:
        """Wilson's interval on the effective n."""
        return wilson(self.value, self.effective_n, critical_value(level, self.df))


@dataclass(frozen=True)
class Mean:
    """A mean of scores, such as similarities, or a ratio of two totals."""

    value: Floats
    n: Floats
    variance: Floats
    df: Floats

    @classmethod
    def clustered(cls, sums: ArrayLike, totals: ArrayLike) -> Self:
        sums, totals = np.broadcast_arrays(floats(sums), floats(totals))
        n = floats(totals.sum(-1))
        variance, clusters = jackknife(sums, totals)
        return cls.of(ratio(sums.sum(-1), n), n, variance, clusters - 1)

    @classmethod
    def of(cls, value: Floats, n: Floats, variance: Floats, df: Floats) -> Self:
        # Equal scores prove no certainty: allow what one score of 0 among scores of 1 would give.
        return cls(value, n, np.where(variance == 0, ratio(1, n**2), variance), df)

    def interval(self, level: float = 0.95) -> Interval:
        half = critical_value(level, self.df) * np.sqrt(self.variance)
        return self.value - half, self.value + half


def detectable_gap(standard_error: ArrayLike, df: ArrayLike) -> Floats:
    """The smallest true gap that a two-sided 5% test finds four times in five."""
    return (critical_value(1 - ALPHA, df) + special.stdtrit(df, POWER)) * floats(standard_error)


def margin_to_show(margin: float) -> float:
    """The margin rounded up to a tenth of a point, so that the one that is named does pass."""
    return math.ceil(round(1000 * margin, 9)) / 1000


def growth_to_settle(
    shortfall: ArrayLike,
    standard_error: ArrayLike,
    margin: ArrayLike,
    *,
    tests: ArrayLike = 1,
    at_worst: ArrayLike | None = None,
) -> Floats:
    """By what factor both sides must grow to pass or block, four times in five.

    It assumes that the true shortfall is the one observed. `tests` is the size of Holm's family,
    and `at_worst` the shortfall with every doubt gone the worst way. NaN: no growth would do.
    """
    slack = floats(margin) - floats(shortfall if at_worst is None else at_worst)
    to_pass = _growth(slack, standard_error, ALPHA)
    to_prove = _growth(floats(shortfall), standard_error, ratio(ALPHA, tests))
    to_exceed_margin = _growth(floats(shortfall) - floats(margin), standard_error, 0.5)
    return np.maximum(np.fmin(to_pass, np.maximum(to_prove, to_exceed_margin)), 1)


def _growth(distance: Floats, standard_error: ArrayLike, alpha: ArrayLike) -> Floats:
    needed = (special.ndtri(POWER) - special.ndtri(alpha)) * floats(standard_error)
    return ratio(needed, np.where(distance < _NO_DISTANCE, 0, distance)) ** 2
