"""How well probabilities sort the positive rows from the others: at each cutoff, and overall."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from mmd3_assets.files.frames import Codes, Flags, Floats
from mmd3_assets.stats.intervals import NO_VARIANCE, Rate, effective_n, ratio, welch_df
from mmd3_assets.stats.outcomes import Outcomes

_MOST_CELLS = 500_000  # Cutoffs times clusters that are held at once.


class Ranked(NamedTuple):
    """The rows of one variety that are all positive, or all not."""

    probability: Floats
    weight: Floats
    cluster: Codes  # Its meaning is the same in all rows of an audit.
    is_clustered: bool  # Otherwise each row has a cluster to itself.
    distinct: float  # The rows, with each repeated text counted once.

    @classmethod
    def of(cls, outcomes: Outcomes, probability: Floats, own_codes: Codes) -> "Ranked":
        """The rows that count. `own_codes` has a code for each that no cluster has."""
        items, rows = outcomes.items, outcomes.rows
        cluster = np.where(items.cluster < 0, own_codes, items.cluster)[rows]
        distinct = outcomes.shares_of(items.originals).sum()
        return cls(
            probability[rows], outcomes.weight, cluster, items.clusters is not None, distinct
        )

    @property
    def clusters(self) -> int:
        """As `Rate` counts them: none for independent rows."""
        return len(np.unique(self.cluster)) if self.is_clustered else 0


def flagged_at(rows: Ranked, cutoffs: Floats) -> tuple[Codes, Rate]:
    """At each of these rising cutoffs, how many rows reach it, and their share."""
    reached = np.searchsorted(cutoffs, rows.probability, side="right")
    counts = np.bincount(reached, minlength=len(cutoffs) + 1)[::-1].cumsum()[::-1][1:]
    if not rows.is_clustered or not len(reached):
        return counts, Rate.independent(counts, len(reached))
    cluster = pd.factorize(rows.cluster)[0]
    totals = np.bincount(cluster, rows.weight)
    blocks = min(1 + len(cutoffs) * len(totals) // _MOST_CELLS, len(cutoffs))
    rates = [
        Rate.clustered([np.bincount(cluster, rows.weight * (reached > at)) for at in block], totals)
        for block in np.array_split(np.arange(len(cutoffs)), blocks)
    ]
    rate = Rate(*map(np.concatenate, zip(*(vars(rate).values() for rate in rates), strict=True)))
    # Where all rows agree, nothing shows that copies are no further evidence.
    is_unanimous: Flags = (counts == 0) | (counts == len(reached))
    return counts, replace(
        rate, effective_n=np.where(is_unanimous, rows.distinct, rate.effective_n)
    )


def auc(positives: Ranked, others: Ranked) -> Rate:
    """The chance that a positive row has the higher probability, with half of that for a tie.

    Its variance is DeLong's, summed within clusters (Obuchowski, 1997).
    """
    sides = (positives, others)
    n = np.array(sum(len(side.weight) for side in sides), np.float64)
    if not all(len(side.weight) for side in sides):
        return Rate.independent(np.nan, n)
    wins = _share_below(positives.probability, others)
    losses = 1 - _share_below(others.probability, positives)
    value = np.average(wins, weights=positives.weight)
    pulls, variances, counts = [], [], []
    for side, placements in zip(sides, (wins, losses), strict=True):
        count = len(np.unique(side.cluster))
        pull = side.weight * (placements - value) / side.weight.sum()
        pulls.append(pull * np.sqrt(ratio(count, count - 1)))
        variances.append(_variance(side.cluster, pulls[-1]))
        counts.append(count)
    variance = _variance(np.concatenate([side.cluster for side in sides]), np.concatenate(pulls))
    effective = effective_n(value * (1 - value), variance, n)
    if variance == 0:  # A perfect order is known no better than a rate of the rarer side.
        effective = np.array(min(side.distinct for side in sides))
    df = welch_df(variances[0], counts[0] - 1, variances[1], counts[1] - 1)
    return Rate(np.array(value), n, effective, np.array(min(side.clusters for side in sides)), df)


def _share_below(probabilities: Floats, rows: Ranked) -> Floats:
    order = np.argsort(rows.probability)
    below = np.append(0, rows.weight[order].cumsum())
    rising = rows.probability[order]
    ends = below[rising.searchsorted(probabilities, "left")]
    ends += below[rising.searchsorted(probabilities, "right")]
    return ends / (2 * below[-1])


def _variance(cluster: Codes, pulls: Floats) -> float:
    variance = float((np.bincount(pd.factorize(cluster)[0], pulls) ** 2).sum())
    return 0 if variance < NO_VARIANCE else variance
