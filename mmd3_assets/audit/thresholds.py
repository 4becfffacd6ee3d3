"""What rejecting decisions below a confidence trades: false positives, misses and review."""

import numpy as np
import pandas as pd

from mmd3_assets.audit.decisions import Decisions
from mmd3_assets.audit.rates import Rates
from mmd3_assets.audit.tally import count_by, named
from mmd3_assets.reviews.spelling import NONE, Codes, Flags, Floats
from mmd3_assets.stats.intervals import ratio

_GRID = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


def threshold_table(decisions: Decisions, rates: Rates) -> pd.DataFrame:
    """For each slice and threshold: one row for all labels, and one for each supported label."""
    slices, labels = decisions.shape
    truth, proposed = decisions.truth, decisions.proposed
    thresholds = _thresholds(decisions)
    steps = len(thresholds)
    # The last threshold that each decision survives. With no confidence it survives them all.
    last = np.searchsorted(thresholds, decisions.confidence, side="right") - 1

    def surviving(rows: Flags, groups: Codes, size: int) -> Floats:
        counts = count_by(groups[rows], last[rows], (size, steps))
        return counts[:, ::-1].cumsum(axis=1)[:, ::-1]

    def by_label(rows: Flags) -> Floats:
        """The total over labels is first."""
        cells = surviving(rows, decisions.slice * labels + proposed, slices * labels)
        cells = cells.reshape(slices, labels, steps)
        return np.concatenate([cells.sum(axis=1, keepdims=True), cells], axis=1)

    scored = (truth != NONE) & (proposed != NONE)
    false_positives = by_label(scored & (truth != proposed))
    hits = by_label(scored & (truth == proposed))
    doubtful = decisions.confidence < decisions.policy.review_below
    automatic = (proposed != NONE) & ~doubtful & ~decisions.disputed
    rows = np.bincount(decisions.slice, minlength=slices)
    to_review = rows[:, None] - surviving(automatic, decisions.slice, slices)

    layout = rates.layout
    of_misses, of_false = (
        np.concatenate([layout.columns("accuracy"), layout.columns(metric)])
        for metric in ("false_negative_rate", "false_positive_rate")
    )
    shown = rates.supported[:, of_misses] | (np.arange(labels + 1) == 0)
    where, label, step = np.nonzero(shown[:, :, None] & np.ones(steps, dtype=bool))

    def share(counts: Floats, columns: Codes) -> Floats:
        values = ratio(counts, rates.rate.n[where, columns])
        return np.where(rates.supported[where, columns], values, np.nan)

    wrong = false_positives[where, label, step]
    misses = rates.rate.n[where, of_misses[label]] - hits[where, label, step]
    table = pd.DataFrame(
        {
            "audit_slice": named(layout.slice_names, where),
            "label": named(layout.label_names, label - 1),
            "threshold": thresholds[step],
            "false_positives": wrong.astype(np.int64),
            "false_positive_rate": share(wrong, of_false[label]),
            "misses": misses.astype(np.int64),
            "false_negative_rate": share(misses, of_misses[label]),
            "to_review": to_review[where, step].astype(np.int64),
            "review_burden": share(to_review[where, step], layout.columns("review_burden")),
        }
    )
    return table if steps > 1 else table.iloc[:0]


def _thresholds(decisions: Decisions) -> Floats:
    """Zero, the policy's, and the round ones that would reject something."""
    lowest = np.fmin.reduce(decisions.confidence)
    return np.unique([0, decisions.policy.threshold, *(step for step in _GRID if step > lowest)])
