"""What the evidence can resolve, and how much more of it would settle a review."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from mmd3_assets.frames import Floats
from mmd3_assets.stats.intervals import ALPHA, critical_value, floats, ratio

POWER = 0.80
_NO_DISTANCE = 1e-9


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
