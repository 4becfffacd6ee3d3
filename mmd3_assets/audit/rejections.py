"""A model must not close a gap by giving no decision."""

from dataclasses import replace

import numpy as np

from mmd3_assets.audit.decisions import Decisions
from mmd3_assets.audit.measuring import Figures, measure
from mmd3_assets.audit.rates import Rates, measure_rates
from mmd3_assets.audit.tally import count_by
from mmd3_assets.reviews.spelling import NONE, Flags, Floats
from mmd3_assets.stats.intervals import ratio


def worst_with_rejections(
    decisions: Decisions, rates: Rates, reference: int, figures: Figures
) -> Floats:
    """The bound that a pass must clear, if what is not decided had gone the worst way.

    That is right in the reference, and a false positive in the slice. It applies to every empty
    cell, and to the rejections that one side has beyond the other's.
    """
    is_empty, actual = decisions.is_empty, rates.tally.actual
    if (unanswered := is_empty & (decisions.slice == reference)).any():
        at_best = replace(
            decisions,
            proposed=np.where(unanswered, decisions.truth, decisions.proposed),
            confidence=np.where(unanswered, np.nan, decisions.confidence),
        )
        figures = measure(at_best, measure_rates(at_best), reference).main

    def by_label(rows: Flags) -> Floats:
        return count_by(decisions.slice, np.where(rows, decisions.truth, NONE), decisions.shape)

    def of_other_labels(counts: Floats) -> Floats:
        return counts.sum(axis=1, keepdims=True) - counts

    shares = ratio(by_label((decisions.predicted == NONE) & ~is_empty), actual)
    further = np.nan_to_num(shares[reference] - shares) * actual  # In the slice's own rows.
    alarms = of_other_labels(by_label(is_empty)) + np.maximum(of_other_labels(-further), 0)
    hidden = rates.layout.arrange(
        {
            "accuracy": ratio(further.sum(axis=1), actual.sum(axis=1)),
            **dict.fromkeys(("recall", "false_negative_rate"), ratio(further, actual)),
            "false_positive_rate": ratio(alarms, of_other_labels(actual)),
        }
    )
    worst = np.minimum.reduce([bound for name, bound in figures.items() if "worst" in name])
    return worst - np.fmax(hidden, 0)
