"""Every gap that the rules need of one comparison: by view, by breakdown and by design."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum, auto
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from mmd3_assets.files.frames import NONE, Codes, Flags, Floats
from mmd3_assets.gate.comparison import Comparison, Policy, Sides
from mmd3_assets.gate.doubts import against_a_block, against_a_pass, excused, losses
from mmd3_assets.gate.result import UNMEASURED, Baseline, Cause, View
from mmd3_assets.stats.designs import (
    Contrast,
    SideFigures,
    above_floor,
    at_equal_mix,
    contrast,
    is_mostly_paired,
)
from mmd3_assets.stats.differences import Gap
from mmd3_assets.stats.rates import (
    FALSE_POSITIVES,
    LABEL_METRICS,
    MISSES,
    PRECISION,
    RECALL,
    Breakdown,
    tally,
)
from mmd3_assets.vocabulary import Design


class Role(IntEnum):
    """What a rate can do to a verdict, the strongest first."""

    DECIDES = 0  # It must pass.
    BLOCKS = auto()  # It can only block, by the usual rule.
    GUARDS = auto()  # It can only block, and only on a shortfall proven beyond the margin.
    SHOWN = auto()


class Rates(NamedTuple):
    """Some rates of one breakdown, as the gate sees them."""

    group: Codes  # The label or the category of each.
    number: Codes  # Among all the rates of the comparison.
    claim: Codes  # The number of the rate that stands for it, where two are one test.
    role: Codes


@dataclass(frozen=True)
class Measurement:
    """Some rates of a comparison, in one view and design."""

    comparison: Comparison
    policy: Policy
    view: View
    breakdown: Breakdown
    rates: Rates
    design: Design
    is_second: bool  # These pairs are judged beside all the items.
    whole: Contrast
    has_mix: bool  # Otherwise the error part is the whole gap.
    error: Gap  # At an equal mix of labels.
    at_best: Gap  # The same, with the subset's missing answers right,
    lenient: Gap  # and with the unclear replies of both sides right too.
    excused: Floats  # How much of a shortfall the reference's missing answers could explain.
    doubts: list[tuple[Cause, Gap]]  # A pass must hold on each of these as well,
    losses: list[tuple[Cause, Floats]]  # and with all of these taken off.

    @property
    def size(self) -> int:
        return len(self.rates.number)

    @property
    def margin(self) -> float:
        margins = {"gap": self.policy.margin, "regression": self.policy.allowed_regression}
        return margins.get(self.comparison.slice.kind, 0)

    def where(self, keep: Flags) -> "Measurement":
        if keep.all():
            return self
        sides = (SideFigures(*(figure[keep] for figure in side)) for side in self.whole[1:])
        return replace(
            self,
            rates=Rates(*(codes[keep] for codes in self.rates)),
            whole=Contrast(self.whole.gap.where(keep), *sides),
            error=self.error.where(keep),
            at_best=self.at_best.where(keep),
            lenient=self.lenient.where(keep),
            excused=self.excused[keep],
            doubts=[(cause, gap.where(keep)) for cause, gap in self.doubts],
            losses=[(cause, loss[keep]) for cause, loss in self.losses],
        )


def measure(comparison: Comparison, policy: Policy) -> list[Measurement]:
    views = comparison.views()
    return [
        measurement
        for breakdown, rates in _rates(comparison, policy)
        for view, viewed in views.items()
        if view is View.ALL or (rates.role != Role.SHOWN).any()
        for measurement in _in_each_design(viewed, policy, view, breakdown, rates)
    ]


def measure_whole(comparison: Comparison, policy: Policy) -> list[Measurement]:
    """The measurements of the one score on all items, for a table that only shows it."""
    first = np.zeros(1, np.int64)
    breakdown = Breakdown(comparison.subset.metric)
    rates = Rates(first, first, first, first + Role.DECIDES)
    return list(_in_each_design(comparison, policy, View.ALL, breakdown, rates))


def _breakdowns(comparison: Comparison, policy: Policy) -> list[Breakdown]:
    whole = Breakdown(comparison.subset.metric)
    if comparison.slice.kind == "floor" or comparison.obstacle in UNMEASURED:
        return [whole]
    wanted = LABEL_METRICS if policy.shows_every_rate else (FALSE_POSITIVES, MISSES)
    metrics = (rate for rate in LABEL_METRICS if rate in wanted or rate.name in policy.metrics)
    return [whole, *comparison.sides.parts(metrics)]


def _rates(comparison: Comparison, policy: Policy) -> Iterator[tuple[Breakdown, Rates]]:
    breakdowns = _breakdowns(comparison, policy)
    sizes = [len(breakdown.names(comparison.subset.items)) for breakdown in breakdowns]
    numbers = dict(zip(breakdowns, np.split(np.arange(sum(sizes)), np.cumsum(sizes)), strict=False))
    claims = _claims(comparison, numbers)
    roles = np.concatenate([_roles(comparison, policy, breakdown) for breakdown in breakdowns])
    # A guard is not needed where its test is made under another name.
    strongest = np.full(len(roles), Role.SHOWN)
    np.minimum.at(strongest, claims, roles)
    is_twin = (claims != np.arange(len(claims))) | (strongest[claims] < roles)
    roles[(roles == Role.GUARDS) & is_twin] = Role.SHOWN
    for breakdown, number in numbers.items():
        is_shown = policy.shows_every_rate and not breakdown.column
        if is_shown or (roles[number] != Role.SHOWN).any():
            yield breakdown, Rates(np.arange(len(number)), number, claims[number], roles[number])


def _claims(comparison: Comparison, numbers: dict[Breakdown, Codes]) -> Codes:
    """For each rate, the number of the one that stands for it, where two are one test.

    Recall is the misses again. So are false positives of two labels, and accuracy of one.
    """
    claims = np.concatenate(list(numbers.values()))
    misses = numbers.get(Breakdown(MISSES))
    if misses is None:
        return claims
    sides = comparison.sides
    used = np.flatnonzero(_in_use(comparison))
    if Breakdown(RECALL) in numbers:
        claims[numbers[Breakdown(RECALL)]] = misses
    if len(used) == 1:
        claims[0] = misses[used[0]]
    if len(used) == 2 and Breakdown(FALSE_POSITIVES) in numbers:
        said = sum(tally(side, Breakdown(PRECISION)).n[used].sum() for side in sides)
        if said == sum(len(side.rows) for side in sides):
            claims[numbers[Breakdown(FALSE_POSITIVES)][used]] = misses[used[::-1]]
    return claims


def _in_use(comparison: Comparison) -> Flags:
    subset, reference = (tally(side, Breakdown(MISSES)).n > 0 for side in comparison.sides)
    return subset | reference


def _roles(comparison: Comparison, policy: Policy, breakdown: Breakdown) -> Codes:
    names = breakdown.names(comparison.subset.items)
    metric = breakdown.metric
    # A weak model can beat a good one on a label, as by always giving it.
    is_guarded = comparison.slice.baseline not in (Baseline.PROVISIONAL, Baseline.UNTUNED)
    roles = np.full(len(names), Role.SHOWN)
    if breakdown.column:
        if is_guarded and (
            metric.name in policy.metrics or comparison.subset.predicted is not None
        ):
            roles[:] = Role.GUARDS
    elif breakdown.by_label:
        if is_guarded and metric in (MISSES, FALSE_POSITIVES):
            roles[_in_use(comparison)] = Role.GUARDS
        if metric.name in policy.metrics:
            roles[np.isin(names, policy.labels)] = Role.DECIDES
    elif metric.name in policy.metrics or comparison.slice.kind == "floor":
        roles[:] = Role.DECIDES
    elif comparison.subset.predicted is not None:
        roles[:] = Role.BLOCKS  # So that many thin labels cannot hide a gap in all of them.
    # While more is to be asked, what can only block must be shown not to.
    is_open = comparison.is_early or comparison.subset.partial
    if comparison.lacks_variety or (comparison.slice.baseline is Baseline.BEST and not is_open):
        return np.maximum(roles, Role.BLOCKS)
    return roles


def _in_each_design(
    comparison: Comparison, policy: Policy, view: View, breakdown: Breakdown, rates: Rates
) -> Iterator[Measurement]:
    """Each rate measured on its pairs, and on all items if over a tenth of them have none."""
    measured = partial(_measured, comparison, policy, view, breakdown, rates)
    has_partner = comparison.partners != NONE
    is_whole = not (breakdown.by_label or breakdown.column)
    if comparison.design == "all" or comparison.obstacle in UNMEASURED:
        yield measured(comparison.design)
    elif comparison.design == "shared_targets" and is_whole:
        yield measured("shared_targets")
    elif breakdown.metric is PRECISION or not has_partner.any():
        yield measured("all")
    elif has_partner[comparison.subset.rows].all():
        yield measured("paired")
    else:
        pairs, everyone = measured("paired"), measured("all")
        is_supported = pairs.whole.supported(policy.support)
        suffice = is_mostly_paired(comparison.subset, comparison.partners, breakdown)
        suffice &= is_supported | ~everyone.whole.supported(policy.support)
        for measurement, keep in (
            (pairs, suffice),
            (replace(pairs, is_second=True), is_supported & ~suffice),
            (everyone, ~suffice),
        ):
            if keep.any():
                yield measurement.where(keep)


def _measured(
    comparison: Comparison,
    policy: Policy,
    view: View,
    breakdown: Breakdown,
    rates: Rates,
    design: Design,
) -> Measurement:
    as_given = comparison.sides
    is_floor = comparison.slice.kind == "floor"
    has_labels = all(side.predicted is not None for side in as_given)
    has_mix = has_labels and design == "all" and not is_floor

    @cache
    def whole(sides: Sides) -> Contrast:
        if is_floor:
            return above_floor(sides.subset, policy.min_score)
        return contrast(design, *sides, breakdown, comparison.partners)

    @cache
    def error(sides: Sides) -> Gap:
        return at_equal_mix(*sides, breakdown) if has_mix else whole(sides).gap

    doubts: list[tuple[Cause, Gap]] = []
    lost: list[tuple[Cause, Floats]] = []
    if policy.shows_every_rate or (rates.role == Role.DECIDES).any():
        # Someone who gates on a pooled rate cares for the whole of its gap.
        is_pooled = has_mix and (not breakdown.by_label or breakdown.metric is PRECISION)
        for cause, sides in [(Cause.LABEL_MIX, as_given), *against_a_pass(comparison)]:
            if sides != as_given:
                doubts.append((cause, error(sides)))
            if is_pooled:
                doubts.append((cause, whole(sides).gap))
        lost += losses(comparison, breakdown, design, error(as_given))
    at_best, lenient = against_a_block(comparison)
    return Measurement(
        comparison=comparison,
        policy=policy,
        view=view,
        breakdown=breakdown,
        rates=rates,
        design=design,
        is_second=False,
        whole=whole(as_given),
        has_mix=has_mix,
        error=error(as_given),
        at_best=error(at_best),
        lenient=error(lenient),
        excused=excused(comparison, breakdown),
        doubts=doubts,
        losses=lost,
    )
