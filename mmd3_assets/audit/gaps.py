"""Each slice against the reference: the gap, its mix and error parts, and its verdict."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mmd3_assets.audit.decisions import Decisions
from mmd3_assets.audit.mix import at_equal_mix
from mmd3_assets.audit.rates import Rates
from mmd3_assets.audit.result import NO_SLICE
from mmd3_assets.audit.spelling import NONE, Codes, Flags, Floats
from mmd3_assets.audit.tally import HIGHER_IS_BETTER, Layout
from mmd3_assets.errors import InputError
from mmd3_assets.files.problems import listed, shown
from mmd3_assets.stats.differences import RateGap
from mmd3_assets.stats.intervals import Rate
from mmd3_assets.stats.power import passing_margin
from mmd3_assets.stats.verdicts import LOWEST_REFERENCE_SCORE, PASS_LEVEL, holm, verdicts

# Why a gap needs review. The first that applies is given.
UNSUPPORTED = "unsupported"
REFERENCE_UNSUPPORTED = "reference unsupported"
REFERENCE_WEAK = "reference under 10%"
LABEL_MIX = "label mix"
DISPUTES = "disputes"
WIDE = "interval too wide"
_DIGITS = 12  # Below this, a difference is rounding noise.


def gap_table(decisions: Decisions, rates: Rates, reference: int) -> pd.DataFrame:
    """Largest first. Verdicts judge the error part, so a different label mix never blocks."""
    layout, margin = rates.layout, decisions.policy.margin
    compared = np.array([name != NO_SLICE for name in layout.slice_names])
    compared[reference] = False
    supported = rates.supported & rates.supported[reference] & compared[:, None]
    higher = layout.is_one_of(*HIGHER_IS_BETTER)
    pooled = RateGap.between(rates.rate, rates.rate[reference])
    own, expected = at_equal_mix(decisions, rates, reference)
    error = RateGap.between(own, expected)

    score = rates.rate.value[reference]
    strong = np.where(higher, score, 1 - score) >= LOWEST_REFERENCE_SCORE
    judged, claims = _judged(decisions, rates), _claims(decisions, layout)
    p_below = error.p_below()
    p_shortfall = np.where(supported & strong, np.where(higher, p_below, 1 - p_below), np.nan)
    settled = _worst_gap(error, higher)
    disputed = _worst_gap(_with_disputes_lost(own, expected, rates, reference, higher), higher)
    # Someone who gates on a pooled rate cares for the whole of its gap.
    whole = np.where(layout.is_one_of("accuracy", "precision"), _worst_gap(pooled, higher), 1)
    worst = np.minimum.reduce([settled, disputed, whole])
    verdict = verdicts(
        worst, _after_holm(p_shortfall, claims, judged), margin, judgeable=supported & strong
    )
    causes = {
        "": verdict != "review",
        UNSUPPORTED: ~rates.supported,
        REFERENCE_UNSUPPORTED: ~supported,
        REFERENCE_WEAK: ~strong,
        LABEL_MIX: (settled >= -margin) & (whole < -margin),
        DISPUTES: settled >= -margin,
    }

    def published(values: Floats, where: Flags = supported) -> Floats:
        return np.where(where, values.round(_DIGITS) + 0.0, np.nan)

    split = supported & ~layout.is_one_of("reject_rate", "review_burden")
    (low, high), (error_low, error_high) = pooled.interval(), error.interval()
    table = layout.frame(
        gap=published(pooled.value),
        low=published(low),
        high=published(high),
        verdict=verdict,
        judged=judged,
        reason=np.select(list(causes.values()), list(causes), WIDE),
        rank=_ranks(published(np.abs(error.value)), claims),
        n=rates.rate.n.astype(np.int64),
        reference_n=rates.rate.n[reference].astype(np.int64),
        mix=published(pooled.value - error.value, split),
        error=published(error.value, split),
        error_low=published(error_low, split),
        error_high=published(error_high, split),
        passing_margin=published(passing_margin(worst)),
        order=2 * ~judged + (claims != np.arange(len(claims))),
    )
    table.insert(1, "reference", layout.slice_names[reference])
    table = table[np.repeat(compared, len(claims))].astype({"rank": "Int64"})
    unranked_last = table.assign(order=table["order"].where(table["rank"].notna(), 0))
    return unranked_last.sort_values(["rank", "order"], ignore_index=True).drop(columns="order")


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


def _with_disputes_lost(
    own: Rate, expected: Rate, rates: Rates, reference: int, higher: Flags
) -> RateGap:
    """Every dispute goes against the model in the slice, and for it in the reference."""
    to_worst = np.where(higher, rates.least, rates.most) - rates.rate.value
    to_best = (np.where(higher, rates.most, rates.least) - rates.rate.value)[reference]
    return RateGap.between(
        replace(own, value=(own.value + to_worst).clip(0, 1)),
        replace(expected, value=(expected.value + to_best).clip(0, 1)),
    )


def _ranks(sizes: Floats, claims: Codes) -> Floats:
    """1 for the largest. Two names for one rate share a rank."""
    distinct = np.where(claims == np.arange(len(claims)), sizes, np.nan)
    ranks = pd.Series(distinct.ravel()).rank(ascending=False, method="first")
    return ranks.to_numpy().reshape(sizes.shape)[:, claims]
