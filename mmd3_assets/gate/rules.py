"""Pass, block or review for each rate. docs/gate.md gives these rules in words."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mmd3_assets.frames import Codes, Flags, Floats
from mmd3_assets.gate.comparison import LOWEST_REFERENCE_SCORE
from mmd3_assets.gate.figures import Figures
from mmd3_assets.gate.measuring import Role
from mmd3_assets.gate.result import SEVERITY, Baseline, Cause
from mmd3_assets.stats.differences import Gaps
from mmd3_assets.stats.intervals import ALPHA, ratio
from mmd3_assets.stats.outcomes import State
from mmd3_assets.stats.power import growth_to_settle
from mmd3_assets.stats.rates import counts_passes

Causes = NDArray[np.str_]
ROUNDING = 1e-9  # An estimate that is on the margin must not be taken as beyond it.
_LARGE_GROWTH = 10
_MOST_ITEMS = 1_000_000


@dataclass(frozen=True)
class Rulings:
    """Arrays with an entry for each rate of the figures."""

    verdict: NDArray[np.str_]
    cause: Causes
    counts: Flags  # The verdict on the model rests on it.
    is_suspect: Flags  # A part with a proven shortfall, which does not decide the verdict.
    is_strict: Flags
    is_glaring: Flags
    worst_gap: Floats
    test: "ShortfallTest"
    passing_margin: Floats
    growth: Floats  # By what factor its slice must grow to settle a review.


class ShortfallTest(NamedTuple):
    p_alone: Floats
    p_shortfall: Floats
    tests: Codes
    is_met: Flags


def rule(figures: Figures) -> Rulings:
    obstacle = _obstacles(figures)
    hold = _holds(figures)
    is_judgeable = obstacle == Cause.NONE
    families = figures.families(is_judgeable)

    def falls_short(gaps: Gaps, must_prove_margin: Flags) -> ShortfallTest:
        """The test for a proven shortfall whose estimate is beyond the margin."""
        p = gaps.p_shortfall(figures.sign, figures.margin * must_prove_margin + figures.excused)
        adjusted, tests = figures.after_holm(p, families)
        is_beyond = figures.shortfall(gaps) - figures.excused > figures.margin + ROUNDING
        return ShortfallTest(p, adjusted, tests, is_judgeable & is_beyond & (adjusted < ALPHA))

    is_strict = (figures.tier == Role.GUARDS) | figures.is_provisional
    test = falls_short(figures.at_best, is_strict)
    blocks = test.is_met
    if blocks.any():
        blocks = blocks & falls_short(figures.lenient, is_strict).is_met

    worst_shortfall, bounds = figures.with_doubts()
    *_, worst_gap = bounds.values()
    can_pass = is_judgeable & (hold == Cause.NONE)
    clears = np.where(figures.is_provisional, ~test.is_met, worst_gap >= -figures.margin)
    verdict = np.select([blocks, can_pass & clears], ["block", "pass"], "review")
    is_glaring = _is_glaring(figures, obstacle)
    counts = _counts(figures, verdict, is_glaring)
    is_suspect = (figures.role == Role.GUARDS) & figures.is_main & ~counts
    if is_suspect.any():
        is_suspect &= falls_short(figures.at_best, np.zeros_like(is_strict)).is_met

    has_errors = figures.each(lambda c: any(side.count(State.FAILED) for side in c.sides))
    seems_beyond = figures.shortfall(figures.error) > figures.margin
    cause = _first(
        (Cause.NONE, verdict != "review"),
        # These holds say more than the obstacles that come with them.
        (hold, (hold == Cause.PARTIAL) & (obstacle == Cause.UNSUPPORTED)),
        (hold, np.isin(hold, (Cause.PARTIAL, Cause.CHANCE)) & (obstacle == Cause.WEAK_REFERENCE)),
        (obstacle, ~is_judgeable),
        (hold, ~can_pass),
        (Cause.UNCLEAR, test.is_met),
        (Cause.UNSCORED, has_errors & seems_beyond),
        (Cause.UNANSWERED, (figures.excused > 0) & seems_beyond),
        *((doubt, ~(bound >= -figures.margin)) for doubt, bound in bounds.items()),
    )

    has_margin = ~figures.is_provisional & (figures.margin > 0)
    passing = np.where(can_pass & has_margin, np.maximum(-worst_gap, 0), np.nan)
    is_open = (verdict == "review") & ~figures.is_provisional
    could_settle = (hold == Cause.NONE) & (is_judgeable | (obstacle == Cause.UNSUPPORTED))
    growth = np.where(is_open & could_settle, _growth(figures, worst_shortfall, test), np.nan)
    return Rulings(
        verdict=verdict,
        cause=cause,
        counts=counts,
        is_suspect=is_suspect,
        is_strict=is_strict,
        is_glaring=is_glaring,
        worst_gap=worst_gap,
        test=test,
        # What is said to settle a rate must settle it in every view.
        passing_margin=np.maximum(passing, figures.highest(passing, ~figures.is_main)),
        growth=np.maximum(growth, figures.highest(growth, ~figures.is_main & is_open)),
    )


def _obstacles(figures: Figures) -> Causes:
    """What rules out both a pass and a block."""
    given = figures.each(lambda comparison: comparison.obstacle)
    room = np.where(figures.sign > 0, figures.reference.value, 1 - figures.reference.value)
    # A floor may be as low as one likes, and a weak model must not hold its own adapter back.
    needs_room = figures.each(
        lambda c: c.slice.kind != "floor" and c.slice.baseline is not Baseline.UNTUNED
    )
    return _first(
        (given, given != Cause.NONE),
        (Cause.PARTIAL, figures.each(lambda c: c.is_partial and not c.is_regression)),
        (Cause.UNSUPPORTED, ~figures.is_supported | np.isnan(figures.error.df)),
        (Cause.WEAK_REFERENCE, needs_room & ~(room >= LOWEST_REFERENCE_SCORE)),
    )


def _holds(figures: Figures) -> Causes:
    """What rules out a pass alone."""
    return _first(
        (Cause.PARTIAL, figures.each(lambda comparison: comparison.is_partial)),
        (Cause.CHANCE, figures.each(lambda c: c.chance is not None and not c.chance.is_beaten)),
        (figures.each(lambda comparison: comparison.hold), True),
    )


def _is_glaring(figures: Figures, obstacle: Causes) -> Flags:
    """The rates that are too thin to block, and yet beyond the margin by Hoeffding's bound."""
    is_watched = (figures.role != Role.SHOWN) & figures.each(
        lambda c: counts_passes(c.subset.metric) and c.slice.baseline is not Baseline.BEST
    )
    ours, theirs = (
        np.where(side.clusters, side.clusters, side.n)
        for side in (figures.subset, figures.reference)
    )
    spread = np.where(figures.is_paired, ratio(4, ours), ratio(1, ours) + ratio(1, theirs))
    excess = np.maximum(figures.shortfall(figures.lenient) - figures.excused - figures.margin, 0)
    tests = np.bincount(figures.comparison, is_watched & figures.is_main)[figures.comparison]
    p = np.exp(-2 * excess**2 / spread) * tests
    return is_watched & (obstacle == Cause.UNSUPPORTED) & (p < ALPHA)


def _counts(figures: Figures, verdict: NDArray[np.str_], is_glaring: Flags) -> Flags:
    """The rates on which the verdict rests.

    A part counts only where its whole does not block, and a view only where it is the worst.
    """
    blocks = (figures.role != Role.SHOWN) & (verdict == "block")
    is_part = figures.role == Role.GUARDS
    is_settled = np.isin(figures.comparison, figures.comparison[blocks & ~is_part])
    counts = (figures.role == Role.DECIDES) | ((blocks | is_glaring) & ~(is_part & is_settled))
    severity = np.select([verdict == name for name in SEVERITY], list(SEVERITY.values()))
    weight = np.where(counts, severity + 0.5 * ~figures.is_supported, -1)
    is_worst = weight == figures.highest(weight, ~figures.is_main)
    is_worse = weight > figures.highest(weight, figures.is_main)
    return counts & (figures.is_main | (is_worse & is_worst))


def _growth(figures: Figures, worst_shortfall: Floats, test: ShortfallTest) -> Floats:
    growth = growth_to_settle(
        figures.shortfall(figures.error),
        figures.error.standard_error(),
        figures.margin,
        tests=np.maximum(test.tests, 1),
        at_worst=worst_shortfall,
    )
    # An estimate that is all but on the margin calls for a size that nobody could collect.
    is_endless = (growth > _LARGE_GROWTH) & (growth * figures.subset.n > _MOST_ITEMS)
    growth = np.where(is_endless, np.nan, growth)
    items = figures.repeated(m.policy.support.items for m in figures.measurements)
    clusters = figures.repeated(m.policy.support.clusters for m in figures.measurements)
    for side in (figures.subset, figures.reference):
        for_support = np.fmax(ratio(items, side.n), ratio(clusters, side.clusters))
        growth = np.maximum(growth, for_support)
    return growth


def _first(*choices: tuple[Cause | Causes, ArrayLike]) -> Causes:
    """The first cause whose condition holds."""
    causes, conditions = zip(*choices, strict=True)
    return np.select([np.asarray(met, bool) for met in conditions], causes, Cause.NONE.value)
