"""A variety's rates: one for all its items, or one for each label or category."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mmd3_assets.files.frames import NONE, Codes, Flags, Floats
from mmd3_assets.settings.policies import Support
from mmd3_assets.stats.intervals import (
    NO_VARIANCE,
    Interval,
    Mean,
    Rate,
    effective_n,
    is_supported,
    ratio,
)
from mmd3_assets.stats.outcomes import CodedItems, Outcomes
from mmd3_assets.tasks.metric import Kind, Metric

Arrays = dict[str, NDArray[Any]]

# The spread of so many outright failures is added to every sample of grades, which may lack them.
_UNSEEN = 3
_DIGITS = 9  # Beyond these, sums of weights differ by rounding alone.


class LabelMetric(Metric):
    """A rate that each label has, from the right labels and the predicted ones."""

    kind = Kind.RATE
    counts_hits: ClassVar[bool] = True  # Otherwise it counts errors.


class Precision(LabelMetric):
    name = "precision"


class Recall(LabelMetric):
    name = "recall"


class FalseNegativeRate(LabelMetric):
    name = "false_negative_rate"
    worst, best = 1, 0
    counts_hits = False


class FalsePositiveRate(FalseNegativeRate):
    name = "false_positive_rate"


class WordErrorRate(Metric):
    name = "word_error_rate"
    kind = Kind.RATIO
    worst, best = 1, 0


WORD_ERROR_RATE = WordErrorRate()
PRECISION, RECALL = Precision(), Recall()
FALSE_POSITIVES, MISSES = FalsePositiveRate(), FalseNegativeRate()
LABEL_METRICS = (PRECISION, RECALL, FALSE_POSITIVES, MISSES)


def totals_by(groups: Codes, values: Floats | Flags | None, size: int) -> Floats:
    """The sum of the values in each group, without those of no group."""
    return np.bincount(groups + 1, values, size + 1)[1:].astype(np.float64, copy=False)


@dataclass(frozen=True)
class RateTerms:
    """What each row that counts adds to some rates. A table of rows by rates would be too large."""

    size: int  # The number of rates.
    among: Codes  # For each row, the rate in whose denominator it is.
    is_complement: bool  # It is in all denominators but that one.
    row: Codes  # These three have an entry for each addition to a numerator.
    into: Codes
    value: Floats

    def tops(self, weight: Floats, value: Floats | None = None) -> Floats:
        value = self.value if value is None else value
        return totals_by(self.into, value * weight[self.row], self.size)

    def bottoms(self, weight: Floats) -> Floats:
        within = totals_by(self.among, weight, self.size)
        return (weight.sum() - within if self.is_complement else within).round(_DIGITS)

    def minus(self, other: "RateTerms") -> "RateTerms":
        """The change in each row's terms, for the same items."""
        is_same = self.into == other.into
        if is_same.all():
            return replace(self, value=self.value - other.value)
        return replace(
            self,
            row=np.concatenate([self.row, other.row[~is_same]]),
            into=np.concatenate([self.into, other.into[~is_same]]),
            value=np.concatenate([self.value - is_same * other.value, -other.value[~is_same]]),
        )


class Breakdown(NamedTuple):
    """Some rates that are measured together."""

    metric: Metric
    column: str = ""  # That of the categories, where there is a rate for each.

    @property
    def by_label(self) -> bool:
        return isinstance(self.metric, LabelMetric)

    def names(self, items: CodedItems) -> tuple[str, ...]:
        if self.column:
            return items.categories[self.column].names
        return items.labels if self.by_label else ("",)

    def terms(self, outcomes: Outcomes) -> RateTerms:
        items = outcomes.items
        rows = outcomes.rows
        among = into = np.zeros(len(rows), np.int64)
        value = outcomes.score[rows]
        if self.column:
            among = into = items.categories[self.column].codes[rows]
        elif isinstance(self.metric, LabelMetric):
            label = items.label[rows]
            if outcomes.predicted is None:  # The scores still tell the hits from the misses.
                given = np.where(value > 0, label, NONE)
            else:
                given = outcomes.predicted[rows]
            among = given if self.metric is PRECISION else label
            into = given if self.metric in (PRECISION, FALSE_POSITIVES) else label
            value = ((given == label) == self.metric.counts_hits).astype(np.float64)
        if outcomes.size is not None:  # Words that were invented in silence are out of none.
            among = np.where(outcomes.size[rows] > 0, among, NONE)
        is_complement = self.metric is FALSE_POSITIVES
        return RateTerms(
            len(self.names(items)), among, is_complement, np.arange(len(rows)), into, value
        )


@dataclass(frozen=True)
class Tally:
    """Some rates of one variety, or the changes in them on pairs."""

    n: Floats  # Rows, or distinct items where each counts once.
    clusters: Floats  # 0 where the rows are independent.
    total: Floats  # The denominator, in weights.
    gained: Floats  # As a share of that.
    lost: Floats  # 0 but in a change.
    variance: Floats
    effective_n: Floats
    df: Floats

    @property
    def value(self) -> Floats:
        return self.gained - self.lost

    @property
    def rate(self) -> Rate:
        return Rate(self.value, self.total, self.effective_n, self.clusters, self.df)

    @property
    def mean(self) -> Mean:
        return Mean.of(self.value, self.total, self.variance, self.df)

    def interval(self, metric: Metric) -> Interval:
        return self.rate.interval() if counts_passes(metric) else self.mean.interval()

    def supported(self, support: Support) -> Flags:
        return is_supported(self.n, self.clusters, support)


def counts_passes(metric: Metric) -> bool:
    """Whether its figures have the intervals of a rate, and else those of a mean."""
    return metric.kind in (Kind.RATE, Kind.GRADE)


def tally(outcomes: Outcomes, breakdown: Breakdown | None = None) -> Tally:
    """The rates of a breakdown, or without one the score on all items."""
    breakdown = breakdown or Breakdown(outcomes.metric)
    if breakdown not in outcomes.measured:
        clusterings = [] if outcomes.items.clusters is None else [outcomes.items.clusters]
        outcomes.measured[breakdown] = tally_terms(
            outcomes, breakdown.terms(outcomes), breakdown.metric.kind, clusterings
        )
    return outcomes.measured[breakdown]


def published(outcomes: Outcomes, breakdown: Breakdown, support: Support) -> Arrays:
    """The columns of a table of rates. One that is unsupported has its counts and no value."""
    figures = tally(outcomes, breakdown)
    supported = figures.supported(support)
    low, high = figures.interval(outcomes.metric)
    terms = breakdown.terms(outcomes)
    count, n = terms.tops(np.ones(len(outcomes.rows))), figures.n
    if outcomes.size is not None:  # Such as errors, out of words.
        sizes = outcomes.size[outcomes.rows].clip(min=1)
        count, n, low = terms.tops(sizes).round(), terms.bottoms(sizes), np.maximum(low, 0)
    return {
        "count": count,
        "n": n.astype(np.int64),
        "value": np.where(supported, figures.value, np.nan),
        "low": np.where(supported, low, np.nan),
        "high": np.where(supported, high, np.nan),
        "supported": supported,
        "clusters": figures.clusters.astype(np.int64),
    }


def weights_of(outcomes: Outcomes) -> Floats:
    if outcomes.size is None:
        return outcomes.weight
    return outcomes.weight * outcomes.size[outcomes.rows].clip(min=1)


def tally_terms(
    outcomes: Outcomes, terms: RateTerms, kind: Kind, clusterings: Sequence[Codes]
) -> Tally:
    """The rates that these terms add up to, under the least favourable of the clusterings."""
    weight = weights_of(outcomes)
    total = terms.bottoms(weight)
    n = terms.bottoms(outcomes.weight if outcomes.is_distinct else np.ones(len(weight))).round()
    gained = ratio(terms.tops(weight, np.maximum(terms.value, 0)), total)
    lost = ratio(terms.tops(weight, np.maximum(-terms.value, 0)), total)
    is_pass_or_fail = kind is Kind.RATE or (kind is Kind.GRADE and _are_whole(terms))
    if kind in (Kind.RATE, Kind.GRADE):  # Sums of weights can overshoot by their rounding.
        gained, lost = np.minimum(gained, 1), np.minimum(lost, 1)
    none = np.zeros(terms.size)
    endless = np.full(terms.size, np.inf)
    if is_pass_or_fail and not clusterings:
        return Tally(n, none, total, gained, lost, none, total, endless)

    first, *others = [codes[outcomes.rows] for codes in clusterings] or [np.arange(len(weight))]
    variance, clusters, even = _spread(terms, weight, first, kind)
    for other in others:
        if not np.array_equal(other, first):  # The sides of pairs mostly share their clusters.
            spread = _spread(terms, weight, other, kind)
            variance = np.maximum(variance, spread.variance)
            clusters, even = np.minimum(clusters, spread.clusters), np.minimum(even, spread.even)
    if kind is Kind.RATIO:  # However alike the rows are, allow for one that fails outright.
        variance = np.maximum(variance, ratio(1, n**2))
    row_variance = gained + lost - (gained - lost) ** 2
    if kind is Kind.GRADE:
        unseen = ratio(_UNSEEN, even)
        effective = even * ratio(row_variance + unseen, even * variance + unseen)
        if is_pass_or_fail:
            effective = np.minimum(effective, n)
    else:
        effective = effective_n(row_variance, variance, total)
        if not variance.all():
            # Where all answers agree, nothing shows that copies are no further evidence.
            distinct = terms.bottoms(outcomes.shares_of(outcomes.items.originals))
            effective = np.where(variance == 0, distinct, effective)
    df = endless if kind is Kind.GRADE and not clusterings else clusters - 1
    return Tally(n, clusters if clusterings else none, total, gained, lost, variance, effective, df)


def _are_whole(terms: RateTerms) -> bool:
    return bool((terms.value == terms.value.round()).all())


class _Spread(NamedTuple):
    variance: Floats  # Each rate's, by the jackknife.
    clusters: Floats
    even: Floats  # How many clusters of one size they are worth.


def _spread(terms: RateTerms, weight: Floats, cluster: Codes, kind: Kind) -> _Spread:
    is_single = terms.size == 1 and not terms.is_complement
    return (_spread_of_one if is_single else _spread_of_each)(terms, weight, cluster, kind)


def _spread_of_one(terms: RateTerms, weight: Floats, cluster: Codes, kind: Kind) -> _Spread:
    """What `_spread_of_each` gives for a single rate, in a fifth of the time."""
    bottoms = np.bincount(cluster, np.where(terms.among == NONE, 0, weight))
    added = np.where(terms.into == NONE, 0, terms.value * weight[terms.row])
    tops = np.bincount(cluster[terms.row], added, len(bottoms))
    takes_part = (bottoms > 0) | (tops != 0) if kind is Kind.RATIO else bottoms > 0
    tops, bottoms = tops[takes_part], bottoms[takes_part]
    clusters, total = len(tops), bottoms.sum()
    variance = np.nan
    if clusters > 1:
        without = _ratio_or_zero(tops.sum() - tops, total - bottoms)
        deviations = without - without.sum() / clusters
        variance = deviations @ deviations * (clusters - 1) / clusters
    even = total**2 / (bottoms @ bottoms) if total else np.nan
    return _Spread(*np.array([[0 if variance < NO_VARIANCE else variance], [clusters], [even]]))


def _spread_of_each(terms: RateTerms, weight: Floats, cluster: Codes, kind: Kind) -> _Spread:
    width = terms.size + 1
    keys = (cluster[terms.row] * width + terms.into + 1, cluster * width + terms.among + 1)
    cell, cells = pd.factorize(np.concatenate(keys))
    owner, group = np.divmod(cells, width)
    tops = np.bincount(cell[: len(terms.row)], terms.value * weight[terms.row], len(cells))
    bottoms = np.bincount(cell[len(terms.row) :], weight, len(cells))
    copies = np.ones(len(cells))
    if terms.is_complement:
        # A cluster that never meets a label still counts in its rate, with all of its rows.
        # Those of one size are alike, so they are visited once.
        sizes = np.bincount(cluster, weight).round(_DIGITS)
        size_of, distinct_sizes = pd.factorize(sizes)
        met = np.bincount(size_of[owner] * width + group, minlength=len(distinct_sizes) * width)
        absent = np.bincount(size_of)[:, None] - met.reshape(-1, width)
        size, absent_from = np.nonzero(absent)
        group = np.concatenate([group, absent_from])
        tops = np.concatenate([tops, np.zeros(len(size))])
        bottoms = np.concatenate([(sizes[owner] - bottoms).round(_DIGITS), distinct_sizes[size]])
        copies = np.concatenate([copies, absent[size, absent_from]])
    takes_part = (bottoms > 0) | ((tops != 0) & (kind is Kind.RATIO))
    copies = np.where(takes_part & (group - 1 != NONE), copies, 0)

    def summed(values: NDArray[Any]) -> Floats:
        return np.bincount(group, copies * values, width).astype(np.float64, copy=False)

    clusters = summed(takes_part)
    total = summed(bottoms)
    without = _ratio_or_zero(summed(tops)[group] - tops, total[group] - bottoms)
    centre = _ratio_or_zero(summed(without), clusters)
    variance = summed((without - centre[group]) ** 2) * ratio(clusters - 1, clusters)
    variance = np.where(clusters < 2, np.nan, np.where(variance < NO_VARIANCE, 0, variance))
    return _Spread(variance[1:], clusters[1:], ratio(total**2, summed(bottoms**2))[1:])


def _ratio_or_zero(top: Floats, bottom: Floats) -> Floats:
    return top / np.where(bottom == 0, np.inf, bottom)
