"""The designs, each of which reduces the outcomes of two sides to their gaps."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from mmd3_assets.files.frames import NONE, Codes, Flags, Floats
from mmd3_assets.settings.policies import Support
from mmd3_assets.stats.correction import corrected, judge_error
from mmd3_assets.stats.differences import (
    Gap,
    GapBatch,
    MeanGap,
    PairedRateGap,
    RateAboveFloor,
    RateGap,
)
from mmd3_assets.stats.intervals import Mean, floats, is_supported, jackknife, ratio, welch_df
from mmd3_assets.stats.outcomes import Outcomes
from mmd3_assets.stats.rates import (
    Breakdown,
    RateTerms,
    Tally,
    counts_passes,
    tally,
    tally_terms,
    weights_of,
)
from mmd3_assets.vocabulary import Design

MOST_UNPAIRED = 0.10  # Pairs alone cannot speak for more items than this that have none.


class SideFigures(NamedTuple):
    """The rates of one side of a gap, and how much each rests on."""

    value: Floats
    n: Floats
    clusters: Floats  # 0 where the rows are independent.

    @classmethod
    def of(cls, figures: Tally) -> "SideFigures":
        return cls(figures.value, figures.n, figures.clusters)

    def supported(self, support: Support) -> Flags:
        return is_supported(self.n, self.clusters, support)


class Contrast(NamedTuple):
    """A gap and its two sides, as arrays with an entry for each rate of a breakdown."""

    gap: Gap
    subset: SideFigures
    reference: SideFigures

    def supported(self, support: Support) -> Flags:
        return self.subset.supported(support) & self.reference.supported(support)


def contrast(
    design: Design,
    subset: Outcomes,
    reference: Outcomes,
    breakdown: Breakdown | None = None,
    partners: Codes | None = None,
) -> Contrast:
    """The subset minus the reference, on the items that the design uses.

    `partners` has each row's other side, where something else than its pair gives that.
    """
    breakdown = breakdown or Breakdown(subset.metric)
    as_scored = _as_scored(design, subset, reference, breakdown, partners)
    if subset.errors is None or reference.errors is None:
        return as_scored
    errors = [judge_error(side, breakdown) for side in (subset, reference)]
    return Contrast(corrected(as_scored.gap, *errors), *map(_moved, as_scored[1:], errors))


def _moved(side: SideFigures, error: Mean) -> SideFigures:
    return side._replace(value=side.value + error.value)


def _as_scored(
    design: Design,
    subset: Outcomes,
    reference: Outcomes,
    breakdown: Breakdown,
    partners: Codes | None,
) -> Contrast:
    if design != "all":
        # The gate and the tables ask for the same.
        key = (design, reference, breakdown, None if partners is None else _digest(partners))
        if key not in subset.measured:
            subset.measured[key] = (
                _paired(subset, reference, breakdown, partners)
                if design == "paired"
                else _shared_targets(subset, reference)
            )
        return subset.measured[key]
    ours, theirs = tally(subset, breakdown), tally(reference, breakdown)
    gap: Gap
    if counts_passes(subset.metric):
        gap = RateGap.between(ours.rate, theirs.rate)
    else:
        gap = MeanGap.between(ours.mean, theirs.mean)
    return Contrast(gap, SideFigures.of(ours), SideFigures.of(theirs))


def _digest(partners: Codes) -> bytes:
    return hashlib.sha256(partners.tobytes()).digest()


def above_floor(subset: Outcomes, floor: float) -> Contrast:
    figures = tally(subset)
    side = SideFigures.of(figures)
    gap: Gap
    if counts_passes(subset.metric):
        gap = RateAboveFloor.of(figures.rate, floor)
    else:
        gap = MeanGap(figures.value - floor, figures.df, figures.mean.variance)
    if subset.errors is not None:
        error = judge_error(subset)
        gap, side = corrected(gap, error), _moved(side, error)
    return Contrast(gap, side, side._replace(value=np.array([floor])))


def side_by_side(
    subset: Outcomes, reference: Outcomes, partners: Codes | None = None
) -> tuple[Outcomes, Outcomes]:
    """Both sides on the subset's items, counting only those that have a score on both sides."""
    partners = subset.partners_in(reference) if partners is None else partners
    scores = np.append(reference.score, np.nan)[partners]
    both = subset.where(~np.isnan(scores))
    predicted = None
    if reference.predicted is not None:
        predicted = np.append(reference.predicted, NONE)[partners]
    return both, replace(both, score=np.where(both.counted, scores, np.nan), predicted=predicted)


def is_mostly_paired(subset: Outcomes, partners: Codes, breakdown: Breakdown) -> Flags:
    terms = breakdown.terms(subset)
    is_alone = partners[subset.rows] == NONE
    alone = terms.bottoms(subset.weight * is_alone)
    everyone = terms.bottoms(subset.weight)
    return alone <= MOST_UNPAIRED * everyone


def at_equal_mix(subset: Outcomes, reference: Outcomes, breakdown: Breakdown) -> RateGap:
    """The gaps in errors alone: on the labels that both have, in the subset's mix of them."""
    strata, terms, weight, their_sizes = _condensed(reference, breakdown)
    our_strata = _strata(subset, breakdown)
    is_shared = their_sizes[our_strata] > 0
    ours = subset if is_shared[subset.rows].all() else subset.where(is_shared)
    our_sizes = np.bincount(our_strata[subset.rows], subset.weight, len(their_sizes))
    scale = our_sizes[strata] / their_sizes[strata]
    plain = tally(reference, breakdown).rate
    total = terms.bottoms(weight * scale)
    kish_n = ratio(total**2, terms.bottoms(weight * scale**2))  # Unequal weights cost precision.
    expected = replace(
        plain,
        value=ratio(terms.tops(weight * scale), total).clip(0, 1),
        effective_n=plain.effective_n * ratio(kish_n, plain.n),
    )
    return RateGap.between(tally(ours, breakdown).rate, expected)


def change_in_gap(*sides: Outcomes, is_paired: bool) -> tuple[float, Contrast]:
    """The gap before, and its change. The sides are a subset, its reference, and both before."""
    now, reference, then, reference_then = sides
    ours = now.scoring(now.score - then.score)
    theirs = reference.scoring(reference.score - reference_then.score)
    gap: Gap
    if is_paired:
        ours, mirrored = side_by_side(ours, theirs)
        theirs = side_by_side(theirs, ours)[0]
        gap = MeanGap.paired(_mean(ours.scoring(ours.score - mirrored.score)), largest=2)
    else:
        gap = MeanGap.between(_mean(ours), _mean(theirs))
    first = SideFigures.of(tally(then.where(ours.counted)))
    second = SideFigures.of(tally(reference_then.where(theirs.counted)))
    return (first.value - second.value).item(), Contrast(gap, first, second)


def summarise(contrasts: Sequence[Contrast], support: Support) -> list[dict[str, float]]:
    """The figures of contrasts that have one rate each, under the names that tables give them."""
    gaps = GapBatch.of([measured.gap for measured in contrasts])
    figures = zip(contrasts, gaps.value, *gaps.interval(), strict=True)
    return [
        {
            **{name: values.item() for name, values in measured.subset._asdict().items()},
            **{
                f"reference_{name}": values.item()
                for name, values in measured.reference._asdict().items()
            },
            "supported": measured.supported(support).item(),
            "gap": gap,
            "low": low,
            "high": high,
        }
        for measured, gap, low, high in figures
    ]


def _mean(changes: Outcomes) -> Mean:
    clusters = changes.items.clusters
    codes = np.arange(len(changes.rows)) if clusters is None else clusters[changes.rows]
    sums = np.bincount(codes, changes.score[changes.rows])
    return Mean.clustered(sums[None], np.bincount(codes)[None])


def _paired(
    subset: Outcomes, reference: Outcomes, breakdown: Breakdown, partners: Codes | None
) -> Contrast:
    partners = subset.partners_in(reference) if partners is None else partners
    ours, theirs = side_by_side(subset, reference, partners)
    clusterings = [] if subset.items.clusters is None else [subset.items.clusters]
    if reference.items.clusters is not None and reference.items is not subset.items:
        clusterings.append(reference.items.clusters[partners])
    our_terms, their_terms = breakdown.terms(ours), breakdown.terms(theirs)
    change = tally_terms(ours, our_terms.minus(their_terms), breakdown.metric.kind, clusterings)
    gap: Gap
    if counts_passes(subset.metric):
        gap = PairedRateGap(change.value, change.df, change.gained, change.lost, change.effective_n)
    else:
        gap = MeanGap.paired(change.mean)
    weight = weights_of(ours)
    sides = (
        SideFigures(ratio(terms.tops(weight), change.total), change.n, change.clusters)
        for terms in (our_terms, their_terms)
    )
    return Contrast(gap, *sides)


def _strata(outcomes: Outcomes, breakdown: Breakdown) -> Codes:
    """Each row's label, within its category if the rates are by category."""
    items = outcomes.items
    category = items.categories[breakdown.column].codes + 1 if breakdown.column else 0
    return category * len(items.labels) + items.label


def _condensed(
    reference: Outcomes, breakdown: Breakdown
) -> tuple[Codes, RateTerms, Floats, Floats]:
    """Like rows as one, with their stratum, terms and weight, and then the size of each stratum.

    A large reference is weighted anew for every variety, which must not cost all its rows.
    """
    if ("condensed", breakdown) not in reference.measured:
        terms = breakdown.terms(reference)
        strata = _strata(reference, breakdown)[reference.rows]
        cell, cells = pd.factorize(strata * (terms.size + 1) + terms.into + 1)
        example = np.empty(len(cells), np.int64)
        example[cell] = terms.row
        weight = np.bincount(cell, reference.weight)
        condensed = replace(
            terms,
            among=terms.among[example],
            row=np.arange(len(cells)),
            into=terms.into[example],
            value=np.bincount(cell, terms.value * reference.weight) / weight,
        )
        count = len(reference.items.labels) * (terms.size + 1 if breakdown.column else 1)
        sizes = np.bincount(strata, reference.weight, count)
        reference.measured["condensed", breakdown] = strata[example], condensed, weight, sizes
    return reference.measured["condensed", breakdown]


def _shared_targets(subset: Outcomes, reference: Outcomes) -> Contrast:
    """One difference for each target. Targets and clusters cross, so both add variance."""
    size = max(side.items.label.max(initial=0) for side in (subset, reference)) + 2  # And NONE.
    is_asked = np.zeros((2, size), bool)
    for asked, side in zip(is_asked, (subset, reference), strict=True):
        asked[side.items.label[side.rows]] = True
    first, second = (_ByTarget.of(side, is_asked[0] & is_asked[1]) for side in (subset, reference))
    differences = first.means - second.means
    n = np.array([len(differences)], np.float64)
    variance = jackknife(differences, 1)[0] + np.maximum(first.excess + second.excess, 0)
    df = np.array([np.inf])
    is_clustered = subset.items.clusters is not None or reference.items.clusters is not None
    if is_clustered or not counts_passes(subset.metric):
        df = np.minimum(n - 1, welch_df(first.variance, first.df, second.variance, second.df))
    gap: Gap
    if counts_passes(subset.metric):
        gained, lost = differences.clip(min=0).sum(), (-differences).clip(min=0).sum()
        gap = PairedRateGap.from_variance(gained, lost, n, variance=variance, df=df)
    else:
        gap = MeanGap.paired(Mean(ratio(differences.sum(), n), n, variance, df))
    return Contrast(gap, first.side, second.side)


@dataclass(frozen=True)
class _ByTarget:
    """One side of a shared-target gap, in which every target weighs the same."""

    side: SideFigures
    means: Floats
    variance: Floats  # Over clusters.
    excess: Floats  # What clusters add to the variance of independent items.
    df: Floats

    @classmethod
    def of(cls, outcomes: Outcomes, is_shared: Flags) -> "_ByTarget":
        kept = outcomes.where(is_shared[outcomes.items.label])
        named = outcomes.items.clusters
        targets = is_shared.cumsum()[kept.items.label[kept.rows]] - 1
        clusters = kept.rows if named is None else named[kept.rows]
        weights = kept.weight / np.bincount(targets, kept.weight)[targets]
        weighted = kept.score[kept.rows] * weights
        means = floats(np.bincount(targets, weighted))
        variance, count = jackknife(np.bincount(clusters, weighted), np.bincount(clusters, weights))
        excess = variance - jackknife(weighted, weights)[0]
        figures = (ratio(means.sum(), len(means)), len(means), 0 if named is None else count)
        side = SideFigures(*(np.array([figure], np.float64) for figure in figures))
        return cls(side, means, variance, excess, count - 1)
