"""Pass, block or review for each rate. docs/reasons/verdicts.md gives these rules in words."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from mmd3_assets.files.frames import Codes, Flags, Floats
from mmd3_assets.gate.comparison import EARLY_ALPHA, EARLY_LEVEL, LOWEST_REFERENCE_SCORE, Comparison
from mmd3_assets.gate.measuring import Measurement, Role
from mmd3_assets.gate.result import DOUBTS, SEVERITY, Baseline, Cause, View
from mmd3_assets.stats.designs import SideFigures
from mmd3_assets.stats.differences import GapBatch
from mmd3_assets.stats.intervals import ALPHA, growth_to_settle, holm, ratio
from mmd3_assets.stats.outcomes import State
from mmd3_assets.tasks.metric import Kind

Causes = NDArray[np.str_]
ROUNDING = 1e-9  # An estimate that is on the margin must not be taken as beyond it.
_HINT = 0.25  # At a look, a suspect only means asking more, so far less than proof makes one.
_LARGE_GROWTH = 10
_MOST_ITEMS = 1_000_000


class Figures:
    """Many measurements as flat arrays, with an entry for each rate, so that rules are quick."""

    def __init__(self, comparisons: Sequence[Sequence[Measurement]]) -> None:
        self.measurements = every = [m for measurements in comparisons for m in measurements]
        self._sizes = [m.size for m in every]
        self.starts = np.cumsum([0, *self._sizes])
        self.comparison = self.repeated(
            at for at, measured in enumerate(comparisons) for _ in measured
        )
        self.sign = self.repeated(m.breakdown.metric.sign for m in every)
        self.margin = self.repeated(float(m.margin) for m in every)
        self.is_main = self.repeated(m.view is View.ALL for m in every)
        self.is_paired = self.repeated(m.design == "paired" for m in every)
        self.is_provisional = self.each(
            lambda comparison: comparison.slice.baseline is Baseline.PROVISIONAL
        )
        self.is_early = self.each(lambda comparison: comparison.is_early)
        self.role = np.concatenate([m.rates.role for m in every])
        self.claim = np.concatenate([m.rates.claim for m in every])
        self.subset = _joined([m.whole.subset for m in every])
        self.reference = _joined([m.whole.reference for m in every])
        self.is_supported = np.concatenate([m.whole.supported(m.policy.support) for m in every])
        self.error = GapBatch.of([m.error for m in every])
        self.whole = self._unless_same([m.whole.gap for m in every])
        self.at_best = self._unless_same([m.at_best for m in every])
        self.lenient = self._unless_same([m.lenient for m in every])
        self.excused = np.concatenate([m.excused for m in every])
        self._rate = _numbered(self.comparison, np.concatenate([m.rates.number for m in every]))
        self._view = self._coded((m.view, m.is_second) for m in every)
        self._test = _numbered(self.comparison, self._view, self.is_paired, self.claim)

    def repeated(self, values: Iterable[object]) -> NDArray[Any]:
        """An entry for each rate, from a value for each measurement."""
        return np.repeat(np.array(list(values)), self._sizes)

    def each(self, fact: Callable[[Comparison], object]) -> NDArray[Any]:
        return self.repeated(fact(m.comparison) for m in self.measurements)

    def shortfall(self, gaps: GapBatch) -> Floats:
        return -self.sign * gaps.value

    def highest(self, values: Floats, among: Flags) -> Floats:
        """For each rate, its highest value in these of its views and designs."""
        highest = np.full(self._rate.max() + 1, -np.inf)
        with np.errstate(invalid="ignore"):  # What is undefined in one view stays undefined.
            np.maximum.at(highest, self._rate[among], values[among])
        return highest[self._rate]

    @cached_property
    def tier(self) -> Codes:
        """Each rate's role, with BLOCKS for all that the usual rule judges.

        Two names for one rate share the stronger.
        """
        strongest = np.full(self._test.max() + 1, Role.SHOWN)
        np.minimum.at(strongest, self._test, np.maximum(self.role, Role.BLOCKS))
        return strongest[self._test]

    def families(self, is_judgeable: Flags) -> Codes:
        """Holm's families: one form's gaps, its floors, and its drops from each baseline.

        What is only shown, or cannot be judged, is kept apart, so that it costs the rest no power.
        """
        slices = ((m.comparison.slice, m.comparison.lacks_variety) for m in self.measurements)
        names = ((s.kind, s.model, s.form, s.reference_model, apart) for s, apart in slices)
        return _numbered(self._coded(names), self._view, self.tier, is_judgeable)

    def after_holm(self, p: Floats, families: Codes) -> tuple[Floats, Codes]:
        """The adjusted p-values, and the number of tests in the family of each."""
        _, firsts, test = np.unique(self._test, return_index=True, return_inverse=True)
        adjusted = np.empty(len(firsts))
        tests = np.empty(len(firsts), np.int64)
        for members in pd.Series(firsts).groupby(families[firsts]).indices.values():
            adjusted[members] = holm(p[firsts[members]])
            tests[members] = np.count_nonzero(~np.isnan(adjusted[members]))
        return adjusted[test], tests[test]

    def with_doubts(self) -> tuple[Floats, dict[Cause, Floats]]:
        """The shortfall with every doubt gone badly, and the bad end after each doubt in turn."""
        lost = np.zeros((len(DOUBTS), self.starts[-1]))
        gaps, doubts, places = [], [], []
        for m, start in zip(self.measurements, self.starts, strict=False):
            for doubt, gap in [(Cause.WIDE, m.error), *m.doubts]:
                gaps.append(gap)
                doubts.append(np.full(m.size, DOUBTS.index(doubt)))
                places.append(start + np.arange(m.size))
            for doubt, loss in m.losses:
                lost[DOUBTS.index(doubt), start : start + m.size] = loss
        doubted = GapBatch.of(gaps)
        at = np.concatenate(places)
        bounds = np.full(lost.shape, np.inf)
        shortfall = np.full(self.starts[-1], -np.inf)
        bad_end = doubted.bad_end(self.sign[at])
        if self.is_early.any():
            low, high = doubted.interval(EARLY_LEVEL)
            bad_end = np.where(self.is_early[at], np.where(self.sign[at] > 0, low, -high), bad_end)
        with np.errstate(invalid="ignore"):
            np.minimum.at(bounds, (np.concatenate(doubts), at), bad_end)
            np.maximum.at(shortfall, at, -self.sign[at] * doubted.value)
            bounds = np.minimum.accumulate(bounds) - lost.cumsum(0)
        return shortfall + lost.sum(0), dict(zip(DOUBTS, bounds, strict=True))

    def _unless_same(self, gaps: list[Any]) -> GapBatch:
        is_same = all(gap is m.error for gap, m in zip(gaps, self.measurements, strict=True))
        return self.error if is_same else GapBatch.of(gaps)

    def _coded(self, keys: Iterable[Hashable]) -> Codes:
        codes: dict[Hashable, int] = {}
        return self.repeated(codes.setdefault(key, len(codes)) for key in keys)


def _joined(sides: Sequence[SideFigures]) -> SideFigures:
    return SideFigures(*map(np.concatenate, zip(*sides, strict=True)))


def _numbered(*keys: Codes | Flags) -> Codes:
    """A code for each combination."""
    combined = np.zeros(len(keys[0]), np.int64)
    for codes in keys:
        combined = combined * (int(codes.max()) + 1) + codes
    return pd.factorize(combined)[0]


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

    def falls_short(
        gaps: GapBatch, must_prove_margin: Flags, alpha: Floats | float
    ) -> ShortfallTest:
        """The test for a proven shortfall whose estimate is beyond the margin."""
        p = gaps.p_shortfall(figures.sign, figures.margin * must_prove_margin + figures.excused)
        adjusted, tests = figures.after_holm(p, families)
        is_beyond = figures.shortfall(gaps) - figures.excused > figures.margin + ROUNDING
        return ShortfallTest(p, adjusted, tests, is_judgeable & is_beyond & (adjusted < alpha))

    is_strict = (figures.tier == Role.GUARDS) | figures.is_provisional | figures.is_early
    alpha = np.where(figures.is_early, EARLY_ALPHA, ALPHA)
    test = falls_short(figures.at_best, is_strict, alpha)
    blocks = test.is_met
    if blocks.any():
        blocks = blocks & falls_short(figures.lenient, is_strict, alpha).is_met

    worst_shortfall, bounds = figures.with_doubts()
    *_, worst_gap = bounds.values()
    can_pass = is_judgeable & (hold == Cause.NONE)
    # At a look, a drop that is not yet proven may be proven at the next.
    is_lenient = figures.is_provisional & ~figures.is_early
    clears = np.where(is_lenient, ~test.is_met, worst_gap >= -figures.margin)
    verdict = np.select([blocks, can_pass & clears], ["block", "pass"], "review")
    is_glaring = _is_glaring(figures, obstacle)
    counts = _counts(figures, verdict, is_glaring)
    is_suspect = (figures.role == Role.GUARDS) & figures.is_main & ~counts
    if is_suspect.any():
        level = np.where(figures.each(lambda comparison: comparison.look), _HINT, ALPHA)
        is_suspect &= falls_short(figures.at_best, np.zeros_like(is_strict), level).is_met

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
        lambda c: c.subset.metric.kind is not Kind.MEAN and c.slice.baseline is not Baseline.BEST
    )
    ours, theirs = (
        np.where(side.clusters, side.clusters, side.n)
        for side in (figures.subset, figures.reference)
    )
    spread = np.where(figures.is_paired, ratio(4, ours), ratio(1, ours) + ratio(1, theirs))
    excess = (figures.shortfall(figures.lenient) - figures.excused - figures.margin).clip(0, 1)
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
