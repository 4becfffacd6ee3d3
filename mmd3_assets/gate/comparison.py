"""What the gate is given: a policy, and the sets of outcomes that it is to compare.

The settings of a corpus and of an audit both come down to the same `Policy`.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from mmd3_assets.files.frames import NONE, Codes
from mmd3_assets.gate.result import Cause, Chance, JudgeFacts, Slice, Unknowns, View
from mmd3_assets.settings.policies import Support
from mmd3_assets.stats.differences import RateGap
from mmd3_assets.stats.outcomes import Outcomes, State
from mmd3_assets.stats.rates import FALSE_POSITIVES, MISSES, RECALL, Breakdown, tally, totals_by
from mmd3_assets.stats.sheets import SheetFacts
from mmd3_assets.tasks.metric import Metric
from mmd3_assets.vocabulary import Design

LOWEST_REFERENCE_SCORE = 0.10
EARLY_ALPHA = 0.001  # Of each test at a look, so that all the looks together add little to ALPHA.
EARLY_LEVEL = 1 - 2 * EARLY_ALPHA


@dataclass(frozen=True, kw_only=True)
class Policy:
    metrics: tuple[str, ...]  # The rates that must pass. A label or a category can always block.
    labels: tuple[str, ...] = ()  # Those whose rates are meant.
    margin: float
    allowed_regression: float
    min_score: float = 0
    support: Support
    shows_every_rate: bool = False  # The result also keeps the decisions that do not count.


class Sides(NamedTuple):
    subset: Outcomes
    reference: Outcomes

    def parts(self, label_metrics: Iterable[Metric] = (FALSE_POSITIVES, MISSES)) -> list[Breakdown]:
        """The rates by label and by category that both sides can give."""
        subset, reference = self
        by_label = [
            Breakdown(metric)
            for metric in (label_metrics if subset.predicted is not None else ())
            # A saved baseline does not say what its wrong answers were.
            if metric in (RECALL, MISSES) or reference.predicted is not None
        ]
        titles = [title for title in subset.items.categories if title in reference.items.categories]
        return by_label + [Breakdown(subset.metric, title) for title in titles]


@dataclass(frozen=True, eq=False)
class Comparison:
    slice: Slice
    subset: Outcomes
    reference: Outcomes  # For a floor, the subset again.
    design: Design = "paired"  # Which means all items, where too many have no pair.
    same_items: Codes | None = None  # For a regression, each row's place in the baseline.
    is_narrowed: bool = False  # Rows that the baseline lacks are left out.
    chance: Chance | None = None  # Of a gap's reference.
    obstacle: Cause = Cause.NONE  # To both a pass and a block.
    of_reference: bool = False  # The obstacle lies with the other side.
    hold: Cause = Cause.NONE  # An obstacle to a pass alone.
    sheet: SheetFacts | None = None  # For a gap of pairs from sheets.
    judge: JudgeFacts | None = None  # For acceptance.
    # Where answers are missing: the same on its largest complete look, and on all that it has.
    at_look: "Comparison | None" = None
    as_answered: "Comparison | None" = None
    look: int = 0  # The size of the look to which it is narrowed.
    is_early: bool = False  # A later look may follow, so its tests are strict.

    @classmethod
    def with_floor(cls, slice: Slice, subset: Outcomes, obstacle: Cause = Cause.NONE) -> Self:
        return cls(slice, subset, subset, "all", obstacle=obstacle)

    @property
    def sides(self) -> Sides:
        return Sides(self.subset, self.reference)

    @property
    def is_gap(self) -> bool:
        return self.slice.kind == "gap"

    @property
    def is_regression(self) -> bool:
        return self.slice.kind == "regression"

    @property
    def lacks_variety(self) -> bool:
        """Whether it is the gap of the rows with no variety, which could be anyone's."""
        return self.is_gap and not self.slice.subset and not self.obstacle

    @property
    def is_partial(self) -> bool:
        """Whether a run is unfinished. A baseline is compared on the items that it answered."""
        return self.subset.partial or (self.is_gap and self.reference.partial)

    @cached_property
    def partners(self) -> Codes:
        if self.same_items is not None:
            return self.same_items
        if self.is_gap:
            return self.subset.partners_in(self.reference)
        return np.full(len(self.subset.score), NONE)

    @property
    def unanswered(self) -> tuple[State, ...]:
        """The states in which the other side may have been right without showing it."""
        if self.is_regression:
            return State.UNANSWERED, State.UNASKED, State.FAILED
        return (State.UNANSWERED,) if self.is_gap else ()

    def unknowns(self, design: Design) -> Unknowns:
        subset, reference = self.sides
        unpaired = 0
        if self.slice.kind == "floor":
            return Unknowns(subset.count(State.FAILED), unclear=subset.count(State.UNCLEAR))
        # The reference's rows that no rewrite or sheet has are no loss.
        is_drawn = self.slice.is_synthetic or self.slice.is_from_sheets
        if self.is_gap and design == "paired" and not (self.is_partial or is_drawn):
            partners = self.partners[subset.rows]
            matched = reference.counted[np.unique(partners[partners != NONE])]
            unpaired = (partners == NONE).sum() + len(reference.rows) - matched.sum()
        return Unknowns(
            subset.count(State.FAILED) + reference.count(State.FAILED),
            reference.count(*self.unanswered),
            subset.count(State.UNCLEAR),
            reference.count(State.UNCLEAR),
            int(unpaired),
            int(self.sheet.is_skipped.sum()) if self.sheet else 0,
        )

    def views(self) -> dict[View, Self]:
        """This comparison in each view that differs from the plain one.

        Neither copies of a row nor pairs with one text on both sides may dilute a gap.
        """
        views = {View.ALL: self}
        subset, reference = self.subset.distinct, self.reference.distinct
        if subset is not self.subset or reference is not self.reference:
            views[View.DISTINCT] = replace(self, subset=subset, reference=reference)
        if not self.is_gap:
            return views
        ours = subset.items.text
        theirs = np.append(reference.items.text, NONE)[self.partners]
        is_copied = (ours == theirs) & (ours != NONE) & subset.counted
        if self.sheet:
            is_copied |= self.sheet.is_copied
        if is_copied.any():
            # A text of the reference stays if another row words it differently.
            is_needed = np.ones(len(reference.score), bool)
            is_needed[self.partners[is_copied]] = False
            is_needed[self.partners[~is_copied & (self.partners != NONE)]] = True
            views[View.DIFFERING] = replace(
                self, subset=subset.where(~is_copied), reference=reference.where(is_needed)
            )
        return views


def chance_of(
    accuracy: Outcomes,
    level: float,
    support: Support,
    labels: Collection[str] = (),
    *,
    is_early: bool = False,
) -> Chance:
    """Whether a reference reads its texts, since a model that reads nothing has no gap.

    `level` is what can be had unread. Among labels, that is the share of the commonest.
    """
    confidence = EARLY_LEVEL if is_early else 0.95
    chance = _chance(accuracy, level, support, labels, confidence)
    if chance.is_beaten and accuracy.distinct is not accuracy:
        return _chance(accuracy.distinct, level, support, labels, confidence)
    return chance


def _chance(
    accuracy: Outcomes, level: float, support: Support, labels: Collection[str], confidence: float
) -> Chance:
    figures = tally(accuracy)
    names = accuracy.items.labels
    if accuracy.predicted is not None:
        sizes = totals_by(accuracy.items.label[accuracy.rows], accuracy.weight, len(names))
        level = sizes.max() / sizes.sum() if np.count_nonzero(sizes) > 1 else 0
    # Under the lowest score that a reference may have, that floor does this job.
    is_beaten = (
        level < LOWEST_REFERENCE_SCORE or figures.rate.interval(confidence)[0].item() > level
    )
    if not is_beaten and accuracy.predicted is not None:
        # Where a label is rare, accuracy says little, and recall above false positives will do.
        recall, alarms = (tally(accuracy, Breakdown(rate)) for rate in (RECALL, FALSE_POSITIVES))
        # A reply that is no label would otherwise seem never to be a false positive.
        is_label = np.append(sizes > 0, False)[accuracy.predicted]
        is_stray = (~is_label & (accuracy.state != State.REJECTED))[accuracy.rows]
        strays = np.average(is_stray, weights=accuracy.weight)
        lead = RateGap.between(recall.rate, alarms.rate).moved(0, strays)
        is_informed = lead.interval(confidence)[0] > 0
        is_telling = recall.supported(support) & np.isin(names, list(labels or names))
        is_beaten = bool(is_telling.any() and is_informed[is_telling].all())
    return Chance(float(level), figures.value.item(), bool(is_beaten))
