"""What the evidence can resolve, and how much more of it would settle a review."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from mmd3_assets.stats.intervals import ALPHA, Floats, critical_value, floats, ratio

POWER = 0.80
_NO_DISTANCE = 1e-9


def detectable_gap(standard_error: ArrayLike, df: ArrayLike) -> Floats:
    """The smallest true gap that a two-sided 5% test finds four times in five."""
    return (critical_value(1 - ALPHA, df) + special.stdtrit(df, POWER)) * floats(standard_error)


def passing_margin(worst_gap: ArrayLike) -> Floats:
    return np.maximum(-floats(worst_gap), 0)


def margin_to_show(margin: float) -> float:
    """Rounded up to a tenth of a point, so that the margin that is named does pass."""
    return math.ceil(round(1000 * margin, 9)) / 1000


def growth_to_settle(
    gap: ArrayLike,
    standard_error: ArrayLike,
    margin: ArrayLike,
    *,
    tests: ArrayLike = 1,
    worst_case: ArrayLike | None = None,
) -> Floats:
    """By what factor both sides must grow to pass or block, four times in five.

    It assumes that the true gap is the one observed. `tests` is the size of Holm's family, and
    `worst_case` the gap with missing answers gone the worst way. NaN: no growth would settle it.
    """
    slack = floats(gap if worst_case is None else worst_case) + floats(margin)
    to_pass = _growth(slack, standard_error, ALPHA)
    to_block = _growth(-floats(gap), standard_error, ratio(ALPHA, tests))
    return np.maximum(np.fmin(to_pass, to_block), 1)


def _growth(distance: Floats, standard_error: ArrayLike, alpha: ArrayLike) -> Floats:
    needed = (special.ndtri(POWER) - special.ndtri(alpha)) * floats(standard_error)
    return ratio(needed, np.where(distance < _NO_DISTANCE, 0, distance)) ** 2
