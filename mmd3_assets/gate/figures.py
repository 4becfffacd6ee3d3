"""Many measurements as flat arrays, with an entry for each rate, so that rules are array work."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mmd3_assets.frames import Codes, Flags, Floats
from mmd3_assets.gate.comparison import Comparison
from mmd3_assets.gate.measuring import Measurement, Role
from mmd3_assets.gate.result import DOUBTS, Baseline, Cause, View
from mmd3_assets.stats.designs import SideFigures
from mmd3_assets.stats.differences import Gaps
from mmd3_assets.stats.intervals import holm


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
        self.role = np.concatenate([m.rates.role for m in every])
        self.claim = np.concatenate([m.rates.claim for m in every])
        self.subset = _joined([m.whole.subset for m in every])
        self.reference = _joined([m.whole.reference for m in every])
        self.is_supported = np.concatenate([m.whole.supported(m.policy.support) for m in every])
        self.error = Gaps.of([m.error for m in every])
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

    def shortfall(self, gaps: Gaps) -> Floats:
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
        doubted = Gaps.of(gaps)
        at = np.concatenate(places)
        bounds = np.full(lost.shape, np.inf)
        shortfall = np.full(self.starts[-1], -np.inf)
        with np.errstate(invalid="ignore"):
            np.minimum.at(bounds, (np.concatenate(doubts), at), doubted.bad_end(self.sign[at]))
            np.maximum.at(shortfall, at, -self.sign[at] * doubted.value)
            bounds = np.minimum.accumulate(bounds) - lost.cumsum(0)
        return shortfall + lost.sum(0), dict(zip(DOUBTS, bounds, strict=True))

    def _unless_same(self, gaps: list[Any]) -> Gaps:
        is_same = all(gap is m.error for gap, m in zip(gaps, self.measurements, strict=True))
        return self.error if is_same else Gaps.of(gaps)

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
