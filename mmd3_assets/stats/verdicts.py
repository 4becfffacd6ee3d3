"""The verdict rule, which the benchmark's gate and the audit share."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mmd3_assets.stats.intervals import Floats, floats
from mmd3_assets.vocabulary import Verdict

ALPHA = 0.05
PASS_LEVEL = 1 - 2 * ALPHA
LOWEST_REFERENCE_SCORE = 0.10
EXIT_CODES: dict[Verdict, int] = {"pass": 0, "block": 3, "review": 4}


def holm(p_values: ArrayLike) -> Floats:
    """Holm's adjustment of one family. A NaN is no test: it stays NaN and is not counted."""
    p = floats(p_values)
    order = np.argsort(p, axis=None)
    factors = np.count_nonzero(~np.isnan(p)) - np.arange(p.size)
    adjusted = np.empty(p.size)
    adjusted[order] = np.minimum(np.maximum.accumulate(p.ravel()[order] * factors), 1)
    return adjusted.reshape(p.shape)


def verdicts(
    worst_gap: ArrayLike, p_shortfall: ArrayLike, margin: ArrayLike, *, judgeable: ArrayLike = True
) -> NDArray[np.str_]:
    """Pass, block or review for each gap, where a negative gap is a shortfall.

    `worst_gap` is the low end of the interval at PASS_LEVEL, with missing answers gone the worst
    way. `p_shortfall` is one-sided, after Holm. What is not `judgeable` goes to review.
    """
    judgeable = np.asarray(judgeable, dtype=bool)
    passes = judgeable & (floats(worst_gap) >= -floats(margin))
    blocks = judgeable & (floats(p_shortfall) < ALPHA)
    return np.where(passes, "pass", np.where(blocks, "block", "review"))


def worst_verdict(found: Iterable[str]) -> Verdict:
    """Block before review before pass. With nothing judged, nothing passes."""
    distinct = set(found)
    if "block" in distinct:
        return "block"
    return "pass" if distinct == {"pass"} else "review"
