"""A filter's rates at every cutoff, and its AUCs. They inform, and the gate judges none of them."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from mmd3_assets.audit.filters import errors_on
from mmd3_assets.audit.outcomes import SliceOutcomes
from mmd3_assets.audit.probabilities import OTHER, POSITIVE
from mmd3_assets.audit.rows import AuditRows
from mmd3_assets.files.frames import Columns, Floats, counts, flags, numbers, table, text
from mmd3_assets.settings.policies import Support
from mmd3_assets.stats.intervals import Rate, is_supported
from mmd3_assets.stats.ranking import Ranked, auc, flagged_at

AUC, CROSS_AUC = "auc", "cross_auc"
CUTOFFS: Columns = {
    **text("audit_slice"),
    **numbers("cutoff"),
    **flags("ships"),
    **counts("false_positives negatives"),
    **numbers("false_positive_rate false_positive_low false_positive_high"),
    **counts("misses positives"),
    **numbers("false_negative_rate false_negative_low false_negative_high"),
}
# A confident model has most of its probabilities near the ends.
_ENDS = (0.001, 0.002, 0.005, 0.995, 0.998, 0.999)


def cutoff_table(audited: AuditRows, slices: Sequence[SliceOutcomes]) -> pd.DataFrame:
    if audited.probability is None:
        return table([], CUTOFFS)
    policy = audited.policy
    cutoffs = np.unique([*np.arange(101) / 100, *_ENDS, policy.cutoff or 0])
    frames = []
    for sliced in slices:
        others, positives = _sides(sliced, audited.probability)
        alarms, alarm_rate = flagged_at(others, cutoffs)
        hits, hit_rate = flagged_at(positives, cutoffs)
        value, low, high = _figures(alarm_rate, policy.support, others)
        recall, lowest_recall, highest_recall = _figures(hit_rate, policy.support, positives)
        columns = {
            "audit_slice": sliced.name,
            "cutoff": cutoffs,
            "ships": cutoffs == policy.cutoff,
            "false_positives": alarms,
            "negatives": len(others.weight),
            "false_positive_rate": value,
            "false_positive_low": low,
            "false_positive_high": high,
            "misses": len(positives.weight) - hits,
            "positives": len(positives.weight),
            "false_negative_rate": (1 - recall).round(15),
            "false_negative_low": 1 - highest_recall,
            "false_negative_high": 1 - lowest_recall,
        }
        frames.append(pd.DataFrame(columns))
    return table(pd.concat(frames), CUTOFFS)


def auc_rows(
    audited: AuditRows, slices: Sequence[SliceOutcomes], reference: SliceOutcomes
) -> Iterator[dict[str, object]]:
    """Rows for the table of rates, whose count is of the positive rows that each AUC rests on.

    The cross AUC sets a slice's other rows against the reference's positive ones (Borkan and
    others, 2019). It is low where they get high probabilities, whatever the cutoff.
    """
    if audited.probability is None:
        return
    of_reference = _sides(reference, audited.probability)[POSITIVE]
    for sliced in slices:
        others, of_slice = _sides(sliced, audited.probability)
        for metric, positives in ((AUC, of_slice), (CROSS_AUC, of_reference)):
            rate = auc(positives, others)
            value, low, high = map(float, _figures(rate, audited.policy.support, positives, others))
            yield {
                "audit_slice": sliced.name,
                "label": audited.labels.names[POSITIVE],
                "metric": metric,
                "count": len(positives.weight),
                "n": int(rate.n),
                "value": value,
                "low": low,
                "high": high,
                "supported": not np.isnan(value),
                "clusters": int(rate.clusters),
            }


def _sides(sliced: SliceOutcomes, probability: Floats) -> list[Ranked]:
    return [
        Ranked.of(errors_on(sliced.score, label), probability[sliced.rows], -1 - sliced.rows)
        for label in (OTHER, POSITIVE)
    ]


def _figures(rate: Rate, support: Support, *sides: Ranked) -> Iterator[Floats]:
    """The value and its interval, or NaN unless each side has the rows for it."""
    supported = all(is_supported(len(side.weight), side.clusters, support) for side in sides)
    return (np.where(supported, figure, np.nan) for figure in (rate.value, *rate.interval()))
