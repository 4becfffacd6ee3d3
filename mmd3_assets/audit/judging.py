"""The verdict on each gap. It rests on the error part, so a different label mix never blocks."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mmd3_assets.audit.decisions import Decisions
from mmd3_assets.audit.mix import Comparison
from mmd3_assets.audit.rates import Rates
from mmd3_assets.audit.spelling import NONE, Codes, Flags, Floats
from mmd3_assets.audit.tally import HIGHER_IS_BETTER, Layout
from mmd3_assets.errors import InputError
from mmd3_assets.files.problems import listed, shown
from mmd3_assets.stats.differences import RateGap
from mmd3_assets.stats.power import growth_to_settle, passing_margin
from mmd3_assets.stats.verdicts import LOWEST_REFERENCE_SCORE, PASS_LEVEL, holm, verdicts

# Why a gap needs review. The first that applies is given.
UNSUPPORTED = "unsupported"
REFERENCE_UNSUPPORTED = "reference unsupported"
REFERENCE_WEAK = "reference under 10%"
LABEL_MIX = "label mix"
DISPUTES = "disputes"
WIDE = "interval too wide"


@dataclass(frozen=True)
class Judgement:
    judged: Flags  # For each column: whether the gate uses it.
    claims: Codes  # For each column: the one that stands for it.
    verdict: NDArray[np.str_]
    reason: NDArray[np.str_]
    passing_margin: Floats
    growth: Floats  # By what factor both slices must grow to settle a review.


def judge(decisions: Decisions, rates: Rates, gaps: Comparison) -> Judgement:
    layout, margin, error = rates.layout, decisions.policy.margin, gaps.error
    judged, claims = _judged(decisions, rates), _claims(decisions, layout)
    higher = layout.is_one_of(*HIGHER_IS_BETTER)
    score = rates.rate.value[gaps.reference]
    judgeable = gaps.supported & (np.where(higher, score, 1 - score) >= LOWEST_REFERENCE_SCORE)

    p_below = error.p_below()
    p_shortfall = np.where(judgeable, np.where(higher, p_below, 1 - p_below), np.nan)
    settled = _worst_gap(error, higher)
    disputed = _worst_gap(_with_disputes_lost(gaps, rates, higher), higher)
    # Someone who gates on a pooled rate cares for the whole of its gap.
    whole = np.where(layout.is_one_of("accuracy", "precision"), _worst_gap(gaps.whole, higher), 1)
    worst = np.minimum.reduce([settled, disputed, whole])
    verdict = verdicts(worst, _after_holm(p_shortfall, claims, judged), margin, judgeable=judgeable)

    causes = {
        "": verdict != "review",
        UNSUPPORTED: ~rates.supported,
        REFERENCE_UNSUPPORTED: ~gaps.supported,
        REFERENCE_WEAK: ~judgeable,
        LABEL_MIX: (settled >= -margin) & (whole < -margin),
        DISPUTES: settled >= -margin,
    }
    growth = growth_to_settle(
        np.where(higher, error.value, -error.value),
        error.standard_error(),
        margin,
        tests=max(int(judgeable[:, np.unique(claims[judged])].sum()), 1),
    )
    reason = np.select(list(causes.values()), list(causes), WIDE)
    return Judgement(judged, claims, verdict, reason, passing_margin(worst), growth)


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


def _after_holm(p_values: Floats, claims: Codes, judged: Flags) -> Floats:
    """What the gate judges is one family, so that the rates shown beside it cost it no power."""
    gated = np.unique(claims[judged])
    adjusted = np.full(p_values.shape, np.nan)
    for family in (gated, np.setdiff1d(claims, gated)):
        adjusted[:, family] = holm(p_values[:, family])
    return adjusted[:, claims]


def _worst_gap(gap: RateGap, higher: Flags) -> Floats:
    """The bad end of the interval, signed so that a shortfall is negative."""
    low, high = gap.interval(PASS_LEVEL)
    return np.where(higher, low, -high)


def _with_disputes_lost(gaps: Comparison, rates: Rates, higher: Flags) -> RateGap:
    """Every dispute goes against the model in the slice, and for it in the reference."""
    to_worst = np.where(higher, rates.least, rates.most) - rates.rate.value
    to_best = (np.where(higher, rates.most, rates.least) - rates.rate.value)[gaps.reference]
    return RateGap.between(
        replace(gaps.own, value=(gaps.own.value + to_worst).clip(0, 1)),
        replace(gaps.expected, value=(gaps.expected.value + to_best).clip(0, 1)),
    )
