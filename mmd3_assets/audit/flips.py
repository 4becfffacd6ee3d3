"""Minimal pairs: how often the decision changes when only the wording does."""

import numpy as np
import pandas as pd

from mmd3_assets.audit.clusters import sparse_jackknife
from mmd3_assets.audit.decisions import Decisions
from mmd3_assets.audit.tally import named
from mmd3_assets.frames import counts, flags, numbers, table, text
from mmd3_assets.reviews.spelling import NONE, Codes
from mmd3_assets.stats.intervals import Rate

FLIPS = {
    **text("audit_slice reference"),
    **counts("pairs flips"),
    **numbers("value low high"),
    **flags("supported"),
    **counts("lost gained"),  # Flips from a right decision in the reference, and to one.
    **counts("left_out"),  # Pairs whose reviewed labels differ, so that a flip would be right.
}


def flip_table(decisions: Decisions, reference: int) -> pd.DataFrame:
    """Each member of a pair is compared with its reference member, else with its first by id."""
    if decisions.pair is None:
        return table([], FLIPS)
    pair, row, base = _pairs(decisions, decisions.pair, reference)
    truth, predicted = decisions.truth, decisions.predicted
    label = np.where(truth[base] == NONE, truth[row], truth[base])
    minimal = (truth[row] == NONE) | (truth[row] == label)
    flipped = minimal & (predicted[row] != predicted[base])
    scored = flipped & (label != NONE)
    pairs = pd.DataFrame(
        {
            "audit_slice": decisions.slice[row],
            "reference": decisions.slice[base],
            "cluster": pair if decisions.cluster is None else decisions.cluster[row],
            "pairs": minimal,
            "flips": flipped,
            "lost": scored & (predicted[base] == label),
            "gained": scored & (predicted[row] == label),
            "left_out": ~minimal,
        }
    )
    by_cluster = pairs.groupby(["audit_slice", "reference", "cluster"]).sum()
    by_slices = by_cluster.groupby(level=["audit_slice", "reference"])
    totals = by_slices.sum().reset_index()
    # Several rewrites of one message are not independent, so such a pair counts as a cluster.
    if decisions.cluster is None and (by_cluster["pairs"] <= 1).all():
        rate = Rate.independent(totals["flips"], totals["pairs"])
    else:
        flips, sizes = (by_cluster[name].to_numpy(dtype=float) for name in ("flips", "pairs"))
        spread = sparse_jackknife(by_slices.ngroup().to_numpy(), flips, sizes, len(totals))
        rate = Rate.from_variance(totals["flips"], totals["pairs"], *spread)
    supported = rate.supported(decisions.policy.support)
    value, low, high = (np.where(supported, x, np.nan) for x in (rate.value, *rate.interval()))
    for side in ("audit_slice", "reference"):
        totals[side] = named(decisions.slice_names, totals[side].to_numpy())
    return table(totals.assign(value=value, low=low, high=high, supported=supported), FLIPS)


def _pairs(decisions: Decisions, pairs: Codes, reference: int) -> tuple[Codes, Codes, Codes]:
    """The pair of each compared row, that row, and the row that it is compared with."""
    rows = np.flatnonzero(pairs != NONE)
    pair, slices = pairs[rows], decisions.slice[rows]
    by_id = pd.factorize(decisions.source.rows["id"].iloc[rows], sort=True)[0]
    order = np.lexsort((by_id, np.where(slices == reference, -1, slices), pair))
    rows, pair = rows[order], pair[order]
    first = np.diff(pair, prepend=-1) != 0
    base = rows[first][np.cumsum(first) - 1]
    return pair[~first], rows[~first], base[~first]
