"""What is left of each gap when both slices have the same mix of labels.

The reference's rows are weighted to the slice's mix (indirect standardisation). Accuracy, precision
and, with more than two labels, the false positive rate all move with that mix.
"""

from dataclasses import dataclass, replace

import numpy as np

from mmd3_assets.audit.decisions import Decisions
from mmd3_assets.audit.rates import Rates
from mmd3_assets.audit.spelling import NONE, Flags, Floats
from mmd3_assets.audit.tally import WORKLOAD_METRICS, Tally, count_by
from mmd3_assets.stats.differences import RateGap
from mmd3_assets.stats.intervals import Rate, ratio


@dataclass(frozen=True)
class Comparison:
    """Every rate of every slice against the reference's."""

    reference: int
    compared: Flags  # For each slice. The reference and the rows with no slice are not.
    supported: Flags
    whole: RateGap
    error: RateGap  # `own` minus `expected`. The rest of the whole gap is label mix.
    own: Rate
    expected: Rate


def compare(decisions: Decisions, rates: Rates, reference: int) -> Comparison:
    compared = np.arange(decisions.shape[0]) < len(decisions.named_slices)
    compared[reference] = False
    own, expected = _at_equal_mix(decisions, rates, reference)
    return Comparison(
        reference=reference,
        compared=compared,
        supported=rates.supported & rates.supported[reference] & compared[:, None],
        whole=RateGap.between(rates.rate, rates.rate[reference]),
        error=RateGap.between(own, expected),
        own=own,
        expected=expected,
    )


def _at_equal_mix(decisions: Decisions, rates: Rates, reference: int) -> tuple[Rate, Rate]:
    """Each slice's rates, and the reference's at that slice's mix, on the labels that both have.

    Reject rate and review burden need no label, and stay as they are.
    """
    tally, layout, truth = rates.tally, rates.layout, decisions.truth
    shared = np.where(tally.actual[reference][truth] > 0, truth, NONE)
    own = Tally.of(decisions.slice, shared, decisions.predicted, decisions.shape)
    count, n = layout.arrange_pairs(own.fractions())

    rows = (decisions.slice == reference) & (truth != NONE)
    labels = decisions.shape[1]
    confusion = count_by(truth[rows], decisions.predicted[rows], (labels, labels))

    def weighted(weights: Floats) -> tuple[Floats, Floats]:
        hits, actual = weights * tally.hits[reference], weights * tally.actual[reference]
        return layout.arrange_pairs(Tally(hits, actual, weights @ confusion).fractions())

    weights = np.nan_to_num(ratio(tally.actual, tally.actual[reference]))
    expected, total = weighted(weights)
    kish_n = ratio(total**2, weighted(weights**2)[1])  # Unequal weights cost precision.

    def restated(rate: Rate, value: Floats, rows: Floats) -> Rate:
        as_is = layout.is_one_of(*WORKLOAD_METRICS)
        return replace(
            rate,
            value=np.where(as_is, rate.value, value.clip(0, 1)),
            effective_n=rate.effective_n * np.where(as_is, 1, ratio(rows, rate.n)),
        )

    return (
        restated(rates.rate, ratio(count, n), n),
        restated(rates.rate[reference], ratio(expected, total), kish_n),
    )
