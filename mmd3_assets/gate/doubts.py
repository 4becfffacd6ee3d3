"""How far a gap could move if what is not known had gone the worst way, or the best."""

from collections.abc import Iterator

import numpy as np

from mmd3_assets.files.frames import NONE, Flags, Floats
from mmd3_assets.gate.comparison import Comparison, Sides
from mmd3_assets.gate.result import Cause
from mmd3_assets.stats.differences import Gap, RateGap
from mmd3_assets.stats.intervals import ratio
from mmd3_assets.stats.outcomes import Outcomes, State
from mmd3_assets.stats.rates import (
    FALSE_POSITIVES,
    MISSES,
    PRECISION,
    Breakdown,
    tally,
    totals_by,
)
from mmd3_assets.vocabulary import Design


def against_a_pass(comparison: Comparison) -> Iterator[tuple[Cause, Sides]]:
    """The two sides with each doubt gone the worst way, on top of the doubts before it."""
    sides = comparison.sides
    assumed: list[State] = []
    for cause, states in (
        (Cause.UNANSWERED, comparison.unanswered),
        (Cause.UNSCORED, (State.FAILED,)),
        (Cause.UNCLEAR, (State.UNCLEAR,)),
    ):
        assumed += states
        subset = sides.subset
        if cause is Cause.UNSCORED:
            subset = comparison.subset.at_worst(State.FAILED)
        worse = Sides(subset, comparison.reference.at_best(*assumed))
        if worse != sides:
            yield cause, worse
        sides = worse


def against_a_block(comparison: Comparison) -> tuple[Sides, Sides]:
    """The sides with missing answers in the subset's favour, and then unclear replies right."""
    subset = comparison.subset
    reference = comparison.reference.at_worst(State.FAILED)
    missing = (State.FAILED, State.UNASKED)
    if comparison.is_partial and not comparison.is_regression:  # It cannot block in any case.
        return comparison.sides, comparison.sides
    return (
        Sides(subset.at_best(*missing), reference),
        Sides(subset.at_best(*missing, State.UNCLEAR), reference.at_best(State.UNCLEAR)),
    )


def excused(comparison: Comparison, breakdown: Breakdown) -> Floats:
    """How much of each shortfall the reference's missing answers could explain.

    A reference that answers less often has fewer false positives, which proves no gap.
    """
    if breakdown.metric is not FALSE_POSITIVES:
        return np.zeros(len(breakdown.names(comparison.subset.items)))
    shares = []
    for side in comparison.sides:
        sizes, missing = _by_label(side, State.UNANSWERED, State.FAILED)
        shares.append(ratio(missing.sum() - missing, sizes.sum() - sizes))
    return np.fmax(shares[1] - shares[0], 0)


def losses(
    comparison: Comparison, breakdown: Breakdown, design: Design, gap: Gap
) -> Iterator[tuple[Cause, Floats]]:
    """What further doubts take off the bad end of each gap."""
    subset, reference = comparison.sides
    sign = breakdown.metric.sign
    if not comparison.is_regression and (subset.disputes or reference.disputes):
        worse = disputed_range(subset, breakdown)[0] - tally(subset, breakdown).value
        better = disputed_range(reference, breakdown)[1] - tally(reference, breakdown).value
        if not comparison.is_gap:
            yield Cause.DISPUTES, -sign * worse
        elif isinstance(gap, RateGap):
            yield Cause.DISPUTES, gap.bad_end(sign) - gap.moved(worse, better).bad_end(sign)
        else:
            yield Cause.DISPUTES, sign * (better - worse)
    has_partner = comparison.partners != NONE
    if design == "paired" and not comparison.is_partial and not has_partner[subset.rows].all():
        paired = tally(subset.where(has_partner), breakdown).value
        yield Cause.UNPAIRED, np.fmax(sign * (paired - tally(subset, breakdown).value), 0)
    undecided = subset.count(State.REJECTED, State.UNANSWERED, State.FAILED)
    undecided += reference.count(State.REJECTED)
    if comparison.is_gap and subset.predicted is not None and undecided:
        yield Cause.REJECTIONS, np.fmax(_hidden_by_rejections(subset, reference, breakdown), 0)
    sheet = comparison.sheet
    if sheet and sheet.is_selective and not (breakdown.by_label or breakdown.column):
        # The written rows cannot speak for the skipped ones, so those may all have gone wrong.
        metric = breakdown.metric
        room = sign * (reference.score[sheet.is_skipped] - metric.shares(metric.worst))
        lost = room.sum() + len(room) * np.fmax(sign * gap.value, 0)
        yield Cause.SKIPPED, lost / (len(room) + len(subset.rows))


def disputed_range(outcomes: Outcomes, breakdown: Breakdown) -> tuple[Floats, Floats]:
    """The worst and the best that each rate could be once every dispute is settled."""
    figures = tally(outcomes, breakdown)
    metric = breakdown.metric
    if not outcomes.disputes or breakdown.column:
        return figures.value, figures.value
    rows, labels = outcomes.disputes
    count = np.nan_to_num(figures.value) * figures.total
    if outcomes.predicted is None:  # Errors on one label, where each entry may add 1 or 0.
        errors = labels.sum()
        others = len(labels) - errors
        return ratio(count + errors, figures.total + errors), ratio(count, figures.total + others)
    size = len(outcomes.items.labels)
    disputed = np.unique(rows)
    is_said = outcomes.predicted[rows] == labels
    said = totals_by(outcomes.predicted[disputed], None, size)
    lucky = totals_by(labels, is_said, size)
    unsaid = totals_by(labels, ~is_said, size)
    # What the disputes add to the numerator and to the denominator.
    worst: tuple[Floats | int, Floats | int]
    best: tuple[Floats | int, Floats | int]
    if not breakdown.by_label:
        worst, best = (0, len(disputed)), (lucky.sum(), len(disputed))
    elif metric is PRECISION:
        worst, best = (0, said), (lucky, said)
    elif metric is FALSE_POSITIVES:
        worst, best = (said, len(disputed) - unsaid), (said - lucky, len(disputed) - lucky)
    elif metric is MISSES:
        worst, best = (unsaid, unsaid), (0, lucky)
    else:
        worst, best = (0, unsaid), (lucky, lucky)
    at_worst, at_best = (
        ratio(count + top, figures.total + bottom) for top, bottom in (worst, best)
    )
    return at_worst, at_best


def _hidden_by_rejections(subset: Outcomes, reference: Outcomes, breakdown: Breakdown) -> Floats:
    """How much of each gap rejections could hide. Giving no decision must not close a gap.

    The rejections that the reference has beyond the subset's may have been right. Those that the
    subset has beyond the reference's, and all its missing answers, may have been false positives.
    """
    if breakdown.column or breakdown.metric is PRECISION:
        return np.zeros(len(breakdown.names(subset.items)))
    sizes, rejected = _by_label(subset, State.REJECTED)
    their_sizes, their_rejected = _by_label(reference, State.REJECTED)
    further = np.nan_to_num(ratio(their_rejected, their_sizes) - ratio(rejected, sizes)) * sizes
    if not breakdown.by_label:
        return ratio(further.sum(keepdims=True), sizes.sum())
    if breakdown.metric is not FALSE_POSITIVES:
        return ratio(further, sizes)
    missing = _by_label(subset, State.UNANSWERED, State.FAILED)[1]
    alarms = missing.sum() - missing + np.maximum(further - further.sum(), 0)
    return ratio(alarms, sizes.sum() - sizes)


def _by_label(outcomes: Outcomes, *states: State) -> tuple[Floats, Floats]:
    """For each label, its items, and those of them in these states."""
    if ("by label", states) not in outcomes.measured:
        labels = outcomes.items.label[outcomes.rows]
        size = len(outcomes.items.labels)
        is_among: Flags = np.isin(outcomes.state[outcomes.rows], states)
        outcomes.measured["by label", states] = (
            totals_by(labels, outcomes.weight, size),
            totals_by(labels, outcomes.weight * is_among, size),
        )
    return outcomes.measured["by label", states]
