"""Minimal pairs: how often the decision changes when only the wording does."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mmd3_assets.audit.rows import AuditRows, named
from mmd3_assets.frames import NONE, Codes, counts, flags, numbers, table, text
from mmd3_assets.stats.outcomes import Groups, Items, Outcomes, codes_of
from mmd3_assets.stats.rates import Breakdown, published
from mmd3_assets.tasks.metric import ACCURACY

FLIPS = {
    **text("audit_slice reference"),
    **counts("pairs flips"),
    **numbers("value low high"),
    **flags("supported"),
    **counts("lost gained"),  # Flips from a right decision in the reference, and to one.
    **counts("left_out"),  # Pairs whose reviewed labels differ, so that a flip would be right.
}


def flip_table(audited: AuditRows, reference: int) -> pd.DataFrame:
    """How often the decision changes when only the wording does.

    Each member of a pair is compared with its reference member, else with its first by id.
    """
    if audited.pair is None:
        return table([], FLIPS)
    pair, row, base = _pairs(audited, audited.pair, reference)
    truth, predicted = audited.truth, audited.predicted
    label = np.where(truth[base] == NONE, truth[row], truth[base])
    minimal = (truth[row] == NONE) | (truth[row] == label)
    flipped = minimal & (predicted[row] != predicted[base])
    scored = flipped & (label != NONE)
    pairs = pd.DataFrame(
        {
            "audit_slice": audited.slice[row],
            "reference": audited.slice[base],
            "pairs": minimal,
            "flips": flipped,
            "lost": scored & (predicted[base] == label),
            "gained": scored & (predicted[row] == label),
            "left_out": ~minimal,
        }
    )
    by_slices = pairs.groupby(["audit_slice", "reference"])
    totals = by_slices.sum().reset_index()
    group = by_slices.ngroup().to_numpy()
    # Several rewrites of one message are not independent, so such a pair counts as a cluster.
    named_clusters = audited.source.rows.get("cluster")
    cluster = None if named_clusters is None else codes_of(named_clusters).codes[row]
    items = Items.of(group, label, pair=pair, cluster=cluster)
    items = replace(items, categories={"slices": Groups(("",) * len(totals), group)})
    flips = Outcomes.answered(items, ACCURACY, np.where(minimal, flipped, np.nan))
    figures = published(flips, Breakdown(ACCURACY, "slices"), audited.policy.support)
    for side in ("audit_slice", "reference"):
        totals[side] = named(audited.slice_names, totals[side].to_numpy())
    return table(totals.assign(**figures), FLIPS)


def _pairs(audited: AuditRows, pairs: Codes, reference: int) -> tuple[Codes, Codes, Codes]:
    """The pair of each compared row, that row, and the row that it is compared with."""
    rows = np.flatnonzero(pairs != NONE)
    pair, slices = pairs[rows], audited.slice[rows]
    by_id = pd.factorize(audited.source.rows["id"].iloc[rows], sort=True)[0]
    order = np.lexsort((by_id, np.where(slices == reference, -1, slices), pair))
    rows, pair = rows[order], pair[order]
    first = np.diff(pair, prepend=-1) != 0
    base = rows[first][np.cumsum(first) - 1]
    return pair[~first], rows[~first], base[~first]
