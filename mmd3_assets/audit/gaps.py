"""An audit's gaps. The gate gets their error part, so a different label mix never blocks.

That part is what is left when the reference's rows are weighted to the slice's mix of labels.
Accuracy, precision and, with over two labels, the false positive rate all move with that mix.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mmd3_assets.audit.decisions import Decisions
from mmd3_assets.audit.rates import Rates
from mmd3_assets.audit.tally import HIGHER_IS_BETTER, WORKLOAD_METRICS, Layout, Tally, count_by
from mmd3_assets.errors import InputError
from mmd3_assets.files.wording import listed, shown
from mmd3_assets.gate.verdicts import WIDE, Comparisons, judge
from mmd3_assets.reviews.spelling import NONE, Codes, Flags, Floats
from mmd3_assets.stats.differences import RateGap
from mmd3_assets.stats.intervals import Rate, ratio
from mmd3_assets.stats.power import growth_to_settle, passing_margin

_DIGITS = 12  # Below this, a difference is rounding noise.
_MOST_ROWS_NEEDED = 10**12
# Why a gap needs review, beside the gate's own causes.
UNSUPPORTED = "unsupported"
REFERENCE_UNSUPPORTED = "reference unsupported"
LABEL_MIX = "label mix"
DISPUTES = "disputes"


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


def gap_table(decisions: Decisions, rates: Rates, reference: int) -> pd.DataFrame:
    layout, gaps = rates.layout, compare(decisions, rates, reference)
    judged, claims = _judged(decisions, rates), _claims(decisions, layout)
    # What is gated on is one family, so that the rates shown beside it cost it no power.
    higher, gated = layout.is_one_of(*HIGHER_IS_BETTER), np.unique(claims[judged])
    found = judge(_comparisons(gaps, rates, claims, gated, decisions.policy.margin))
    growth = growth_to_settle(
        np.where(higher, gaps.error.value, -gaps.error.value),
        gaps.error.standard_error(),
        decisions.policy.margin,
        tests=max(int(found.judgeable[:, gated].sum()), 1),
    )

    def published(values: Floats, where: Flags = gaps.supported) -> Floats:
        return np.where(where, values.round(_DIGITS) + 0.0, np.nan)  # Adding turns -0 into 0.

    split = gaps.supported & ~layout.is_one_of(*WORKLOAD_METRICS)
    (low, high), (error_low, error_high) = gaps.whole.interval(), gaps.error.interval()
    rank = _ranks(published(np.abs(gaps.error.value)), claims)
    rows_needed = np.minimum(np.ceil(growth * rates.rate.n), _MOST_ROWS_NEEDED)
    # Of the names for one rate, one that the gate judges comes first.
    precedence = 2 * ~judged + (claims != np.arange(len(claims)))
    table = layout.frame(
        gap=published(gaps.whole.value),
        low=published(low),
        high=published(high),
        verdict=found.verdict,
        judged=judged,
        reason=found.cause,
        rank=rank,
        n=rates.rate.n.astype(np.int64),
        reference_n=rates.rate.n[reference].astype(np.int64),
        mix=published(gaps.whole.value - gaps.error.value, split),
        error=published(gaps.error.value, split),
        error_low=published(error_low, split),
        error_high=published(error_high, split),
        passing_margin=published(passing_margin(found.worst_gap)),
        rows_needed=published(rows_needed, found.cause == WIDE),
        precedence=np.where(np.isnan(rank), 0, precedence),
    )
    table.insert(1, "reference", layout.slice_names[reference])
    table = table[np.repeat(gaps.compared, len(layout.metric))]
    table = table.sort_values(["rank", "precedence"], ignore_index=True)
    return table.drop(columns="precedence").astype({"rank": "Int64", "rows_needed": "Int64"})


def _ranks(sizes: Floats, claims: Codes) -> Floats:
    """1 for the largest. Two names for one rate share a rank."""
    distinct = np.where(claims == np.arange(len(claims)), sizes, np.nan)
    ranks = pd.Series(distinct.ravel()).rank(ascending=False, method="first")
    return ranks.to_numpy().reshape(sizes.shape)[:, claims]


def _comparisons(
    gaps: Comparison, rates: Rates, claims: Codes, gated: Codes, margin: float
) -> Comparisons:
    layout = rates.layout
    higher = layout.is_one_of(*HIGHER_IS_BETTER)
    # Someone who gates on a pooled rate cares for the whole of its gap.
    pooled, (low, high) = layout.is_one_of("accuracy", "precision"), gaps.whole.pass_interval()
    return Comparisons(
        bounds=gaps.error.pass_interval(),
        doubts={
            LABEL_MIX: (np.where(pooled, low, 1), np.where(pooled, high, -1)),
            DISPUTES: _with_disputes_lost(gaps, rates, higher).pass_interval(),
        },
        p_below=gaps.error.p_below(),
        reference_value=rates.rate.value[gaps.reference],
        higher_is_better=higher,
        margin=margin,
        obstacles={UNSUPPORTED: ~rates.supported, REFERENCE_UNSUPPORTED: ~gaps.supported},
        families=(gated, np.setdiff1d(claims, gated)),
        claims=claims,
        tests_unjudgeable=False,
    )


def judged_labels(decisions: Decisions, rates: Rates) -> Flags:
    if not decisions.policy.labels:
        used = rates.tally.actual.sum(axis=0) > 0
        used[decisions.consensus.options["label"]] = True
        return used
    chosen = np.zeros(decisions.shape[1], dtype=bool)
    for name in decisions.policy.labels:
        if (code := decisions.labels.code(name)) == NONE:
            raise InputError(
                f"{decisions.source.path}: the policy judges the label {shown(name)}, which it "
                f"does not have. Its labels are: {listed(decisions.labels.names, 20)}."
            )
        chosen[code] = True
    return chosen


def _judged(decisions: Decisions, rates: Rates) -> Flags:
    layout = rates.layout
    wanted_label = (layout.label == NONE) | judged_labels(decisions, rates)[layout.label]
    return layout.is_one_of(*decisions.policy.metrics) & wanted_label


def _claims(decisions: Decisions, layout: Layout) -> Codes:
    """For each column, the one that stands for it: two names for one rate are one test."""
    claims = np.arange(len(layout.metric))
    misses = layout.columns("false_negative_rate")
    claims[layout.columns("recall")] = misses
    if len(misses) == 2 and (decisions.predicted != NONE).all():
        claims[layout.columns("false_positive_rate")] = misses[::-1]
    return claims


def _with_disputes_lost(gaps: Comparison, rates: Rates, higher: Flags) -> RateGap:
    """Every dispute goes against the model in the slice, and for it in the reference."""
    to_worst = np.where(higher, rates.least, rates.most) - rates.rate.value
    to_best = (np.where(higher, rates.most, rates.least) - rates.rate.value)[gaps.reference]
    return RateGap.between(
        replace(gaps.own, value=(gaps.own.value + to_worst).clip(0, 1)),
        replace(gaps.expected, value=(gaps.expected.value + to_best).clip(0, 1)),
    )
