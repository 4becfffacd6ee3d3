"""What rejecting decisions below a confidence trades: false positives, misses and review."""

import numpy as np
import pandas as pd

from mmd3_assets.audit.rows import AuditRows, named
from mmd3_assets.audit.tables import Rates
from mmd3_assets.frames import NONE, Codes, Columns, Flags, Floats, counts, numbers, table, text
from mmd3_assets.stats.intervals import ratio
from mmd3_assets.stats.rates import totals_by

_GRID = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_THRESHOLDS: Columns = {
    **text("audit_slice label"),
    **numbers("threshold"),
    **counts("false_positives"),
    **numbers("false_positive_rate"),
    **counts("misses"),
    **numbers("false_negative_rate"),
    **counts("to_review"),
    **numbers("review_burden"),
}


def threshold_table(audited: AuditRows, rates: Rates) -> pd.DataFrame:
    """What rejecting decisions below a confidence trades: false positives, misses and review.

    Each slice and threshold has one row for all labels, and one for each supported label.
    """
    slices, labels = audited.shape
    truth, proposed = audited.truth, audited.proposed
    thresholds = _thresholds(audited)
    steps = len(thresholds)
    if steps == 1:
        return table([], _THRESHOLDS)
    # The last threshold that each decision survives. With no confidence it survives them all.
    last = np.searchsorted(thresholds, audited.confidence, side="right") - 1

    def surviving(rows: Flags, groups: Codes, size: int) -> Floats:
        cells = totals_by(groups[rows] * steps + last[rows], None, size * steps)
        cells = cells.reshape(size, steps)
        return cells[:, ::-1].cumsum(axis=1)[:, ::-1]

    def by_label(rows: Flags) -> Floats:
        """The surviving rows by slice, label and threshold. The total over labels is first."""
        cells = surviving(rows, audited.slice * labels + proposed, slices * labels)
        cells = cells.reshape(slices, labels, steps)
        return np.concatenate([cells.sum(axis=1, keepdims=True), cells], axis=1)

    scored = (truth != NONE) & (proposed != NONE)
    false_positives = by_label(scored & (truth != proposed))
    hits = by_label(scored & (truth == proposed))
    doubtful = audited.confidence < audited.policy.review_below
    automatic = (proposed != NONE) & ~doubtful & ~audited.disputed
    rows = np.bincount(audited.slice, minlength=slices)
    to_review = rows[:, None] - surviving(automatic, audited.slice, slices)

    def all_and_each(metric: str, column: str) -> np.ndarray:
        return np.concatenate([rates["accuracy"][column], rates[metric][column]], axis=1)

    shown = all_and_each("false_negative_rate", "supported") | (np.arange(labels + 1) == 0)
    where, label, step = np.nonzero(shown[:, :, None] & np.ones(steps, dtype=bool))

    def share(counted: Floats, metric: str) -> Floats:
        n, supported = (all_and_each(metric, name)[where, label] for name in ("n", "supported"))
        return np.where(supported, ratio(counted, n), np.nan)

    wrong = false_positives[where, label, step]
    waiting = to_review[where, step]
    misses = all_and_each("false_negative_rate", "n")[where, label] - hits[where, label, step]
    has_burden = rates["review_burden"]["supported"][where, 0]
    columns = {
        "audit_slice": named(audited.slice_names, where),
        "label": named(audited.labels.names, label - 1),
        "threshold": thresholds[step],
        "false_positives": wrong,
        "false_positive_rate": share(wrong, "false_positive_rate"),
        "misses": misses,
        "false_negative_rate": share(misses, "false_negative_rate"),
        "to_review": waiting,
        "review_burden": np.where(has_burden, ratio(waiting, rows[where]), np.nan),
    }
    return table(pd.DataFrame(columns), _THRESHOLDS)


def _thresholds(audited: AuditRows) -> Floats:
    """Zero, the policy's, and the round ones that would reject something."""
    lowest = np.fmin.reduce(audited.confidence)
    return np.unique([0, audited.policy.threshold, *(step for step in _GRID if step > lowest)])
