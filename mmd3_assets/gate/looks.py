"""An unfinished comparison at its largest complete look, where the gate may settle it early.

Trying a growing sample until it passes would pass too many gaps. So only the planned looks count,
which are the same whatever was asked and whatever failed.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mmd3_assets.files.frames import Flags
from mmd3_assets.gate.comparison import EARLY_ALPHA, Comparison
from mmd3_assets.gate.result import Baseline, Cause
from mmd3_assets.models.providers import provider_of
from mmd3_assets.settings.policies import GatePolicy, Support
from mmd3_assets.stats.evidence import Cell, Evidence
from mmd3_assets.stats.intervals import ALPHA
from mmd3_assets.stats.order import Turns, look_sizes
from mmd3_assets.stats.outcomes import Outcomes, State
from mmd3_assets.stats.rates import MISSES, Breakdown, tally

_UNLIKE_SIZE = 2  # A cluster of so many times the largest in a look is of a kind that it lacks.


class Narrowing(NamedTuple):
    """The items of each side that are to stand for all."""

    subset: Flags
    reference: Flags
    is_early: bool = False


class _Side(NamedTuple):
    turns: Turns
    in_split: Flags
    wanted: Flags
    asked: Flags
    answered: Flags

    def is_complete(self, look: Flags) -> bool:
        return bool(self.answered[look].all())

    @property
    def has_stopped(self) -> bool:
        """Whether it was asked the first items of the order, and not the rest."""
        asked, rest = (self.turns.item[among] for among in (self.asked, self.wanted & ~self.asked))
        return len(rest) > 0 and asked.max(initial=-1) < rest.min()


def with_looks(
    compare: Callable[[Narrowing | None], Comparison],
    cells: tuple[Cell, Cell],
    evidence: Evidence,
    policy: GatePolicy,
) -> Comparison:
    """The comparison of two cells, and where answers are missing, what else could settle it."""
    whole = compare(None)
    if whole.obstacle or not (whole.subset.partial or whole.reference.partial):
        return whole
    ours, theirs = (_side(evidence, cell, whole) for cell in cells)
    answers = Narrowing(ours.answered, theirs.answered)
    looks = dict(_looks(ours, theirs, evidence, whole))
    is_last = False
    if whole.is_regression:
        is_caught_up = ours.is_complete(theirs.answered & ours.wanted)
        is_final = _is_final(evidence, *cells)
        if is_caught_up and _can_only_block(whole, is_final=is_final):
            return compare(answers) if whole.subset.partial else whole
        is_ahead = is_caught_up and _is_ahead(ours, theirs, looks)
        is_last = is_ahead and is_final  # No later look can come, so it needs no strict test.
        whole = _against_unfinished(whole, theirs, is_ahead=is_ahead)
    complete = [
        size
        for size, look in looks.items()
        if ours.is_complete(look.subset) and theirs.is_complete(look.reference)
    ]
    if not complete:
        return whole
    look = looks[complete[-1]]._replace(is_early=not is_last)
    at_look = replace(compare(look), look=complete[-1], is_early=look.is_early)
    if not _speaks_for_all(at_look, (ours, theirs), policy):
        at_look = replace(at_look, hold=Cause.PARTIAL)
    has_more = (ours.answered & ~look.subset).any() or (theirs.answered & ~look.reference).any()
    return replace(whole, at_look=at_look, as_answered=compare(answers) if has_more else None)


def _against_unfinished(regression: Comparison, baseline: _Side, *, is_ahead: bool) -> Comparison:
    """A version that is ahead of its baseline waits for the baseline's answers, and not its own."""
    if baseline.has_stopped:
        hold = Cause.PARTIAL if is_ahead else regression.hold
        return replace(regression, is_early=True, hold=hold, of_reference=is_ahead)
    if is_ahead and regression.subset.partial:
        return replace(regression, of_reference=True)
    return regression


def _side(evidence: Evidence, cell: Cell, whole: Comparison) -> _Side:
    split = whole.slice.items
    is_unasked = cell.outcomes(whole.subset.metric, split).state == State.UNASKED
    wanted = cell.wanted(split)
    asked = wanted & ~is_unasked
    turns = evidence.turns[cell.key.subset]
    return _Side(turns, cell.items.in_split(split), wanted, asked, asked & ~cell.lacking)


def _is_final(evidence: Evidence, cell: Cell, baseline: Cell) -> bool:
    """Whether a baseline can be asked no more: it is a file, or this version has replaced it."""
    ours, theirs = (evidence.version(side.key.model) for side in (cell, baseline))
    is_same_place = (ours.spec, ours.address) == (theirs.spec, theirs.address)
    is_replaced = is_same_place and ours.revision != theirs.revision
    is_gone = is_replaced and not provider_of(theirs).can_still_answer(theirs, is_newest=False)
    return baseline.is_saved or is_gone


def _can_only_block(regression: Comparison, *, is_final: bool) -> bool:
    """Whether it is left at the items that its baseline has, which need not rule a drop out."""
    if regression.slice.baseline is Baseline.BEST:
        return is_final or not regression.subset.partial
    return regression.slice.baseline is Baseline.PROVISIONAL


def _looks(
    ours: _Side, theirs: _Side, evidence: Evidence, whole: Comparison
) -> Iterator[tuple[int, Narrowing]]:
    """Each side's first items in whole clusters. Sides that share pairs end at the same one."""
    sides = (ours, theirs)
    largest = max(subset.in_split(whole.slice.items).sum() for subset in evidence.subsets.values())
    has_pairs = np.isin(ours.turns.cluster, theirs.turns.cluster).any()
    for size in look_sizes(largest):
        ends = [side.turns.end_of_look(side.in_split, size) for side in sides]
        subset, reference = (
            side.wanted & (side.turns.cluster < (min(ends) if has_pairs else end))
            for side, end in zip(sides, ends, strict=True)
        )
        yield size, Narrowing(subset, reference)


def _is_ahead(ours: _Side, theirs: _Side, looks: dict[int, Narrowing]) -> bool:
    """Whether our side has completed a look, or all its items, and the other side has not."""
    stages = [*looks.values(), Narrowing(ours.wanted, theirs.wanted)]
    return any(
        ours.is_complete(stage.subset) and not theirs.is_complete(stage.reference)
        for stage in stages
    )


def _speaks_for_all(look: Comparison, sides: tuple[_Side, _Side], policy: GatePolicy) -> bool:
    """Whether the rest hides nothing of a kind that the look has too little of."""
    views = look.views().values()
    margin = policy.allowed_regression if look.is_regression else policy.margin
    alpha = EARLY_ALPHA if look.is_early else ALPHA
    for at, side in enumerate(sides):
        if _has_few_clusters(side, look.sides[at], margin, alpha):
            return False
        if _lacks_large_clusters(side, look.sides[at], margin):
            return False
        if any(_has_thin_part(side, view.sides[at], policy.support) for view in views):
            return False
    return True


def _has_thin_part(side: _Side, look: Outcomes, support: Support) -> bool:
    """Whether a label or a category is too thin to block, and has more items to ask."""
    items = look.items
    parts = {Breakdown(look.metric, title): of.codes for title, of in items.categories.items()}
    if items.labels:
        parts[Breakdown(MISSES)] = items.label
    is_later = side.wanted & (side.turns.cluster > side.turns.cluster[look.rows].max(initial=-1))
    return any(
        np.isin(np.flatnonzero(~tally(look, part).supported(support)), codes[is_later]).any()
        for part, codes in parts.items()
    )


def _has_few_clusters(side: _Side, look: Outcomes, margin: float, alpha: float) -> bool:
    """Whether it could have missed a share of failing clusters that is as large as the margin.

    A few speakers who are all understood show no spread between speakers.
    """
    seen = len(np.unique(side.turns.cluster[look.rows]))
    return (1 - margin) ** seen > alpha and seen < len(np.unique(side.turns.cluster[side.wanted]))


def _lacks_large_clusters(side: _Side, look: Outcomes, margin: float) -> bool:
    """Whether clusters far larger than any in the look could move the gap by half the margin."""
    sizes = np.bincount(side.turns.cluster[side.wanted])
    largest = sizes[side.turns.cluster[look.rows]].max(initial=0)
    return bool(sizes[sizes > _UNLIKE_SIZE * largest].sum() > sizes.sum() * margin / 2)
