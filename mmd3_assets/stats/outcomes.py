"""How one model did on each item of one variety. A run, an import, an audit and a log end here."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum, auto
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mmd3_assets.files.frames import NONE, Codes, Flags, Floats
from mmd3_assets.tasks.metric import Metric


class State(IntEnum):
    """Why an item has the score that it has, or none."""

    ANSWERED = 0
    UNCLEAR = auto()  # Counted wrong, though the reply may have meant the target.
    REJECTED = auto()  # The model chose to give no decision.
    UNANSWERED = auto()  # Truncated, refused, empty or too long to ask.
    FAILED = auto()  # An error of the service, or no score. Asking again could mend it.
    UNASKED = auto()


class Groups(NamedTuple):
    names: tuple[str, ...]
    codes: Codes


def codes_of(column: pd.Series) -> Groups:
    """A code for each distinct text, in sorted order, and NONE for an empty one."""
    codes, names = pd.factorize(column.mask(column == ""), sort=True)
    return Groups(tuple(names.tolist()), codes)


@dataclass(frozen=True, eq=False)
class CodedItems:
    """What was asked, as codes that mean the same in every variety. NONE is shared with no row."""

    text: Codes
    pair: Codes
    label: Codes  # The right answer.
    repeat: Codes  # Rows that the source gives as runs of one item. They always weigh as one.
    original: Codes  # Rows of a variety that a text, a pair or a repeat joins.
    cluster: Codes  # Originals, joined with the clusters that the source names.
    labels: tuple[str, ...] = ()  # Empty unless the task is to give one of these.
    categories: Mapping[str, Groups] = field(default_factory=dict)  # By the title of their column.

    @classmethod
    def of(
        cls,
        variety: Codes,
        label: Codes,
        *,
        text: Codes | None = None,
        pair: Codes | None = None,
        repeat: Codes | None = None,
        cluster: Codes | None = None,
        is_by_writer: Flags | bool = False,
        labels: tuple[str, ...] = (),
        categories: Mapping[str, Groups] = {},
    ) -> Self:
        """The items of every variety together. `take` then gives those of one.

        A cluster that `is_by_writer` says who wrote that side of a pair, so the others lack it.
        """
        text, pair, repeat, cluster = (
            np.full(len(variety), NONE) if codes is None else codes
            for codes in (text, pair, repeat, cluster)
        )
        original = _within(variety, joined(text, pair, repeat))
        original[np.bincount(original + 1)[original + 1] == 1] = NONE
        shared = _inherited(np.where(is_by_writer, NONE, cluster), pair)
        cluster = joined(_within(variety, np.where(is_by_writer, cluster, shared)), original)
        categories = {
            title: Groups(names, _inherited(codes, pair))
            for title, (names, codes) in categories.items()
        }
        return cls(text, pair, label, repeat, original, cluster, labels, categories)

    def take(self, rows: Codes) -> Self:
        codes: dict[str, Any] = {
            name: getattr(self, name)[rows]
            for name in ("text", "pair", "label", "repeat", "original", "cluster")
        }
        categories = {
            title: Groups(names, members[rows])
            for title, (names, members) in self.categories.items()
        }
        return replace(self, **codes, categories=categories)

    @cached_property
    def clusters(self) -> Codes | None:
        """A code for every row, or None where all rows are independent."""
        return _numbered(self.cluster)

    @cached_property
    def originals(self) -> Codes | None:
        return _numbered(self.original)

    @cached_property
    def repeats(self) -> Codes | None:
        return _numbered(self.repeat)


class Disputes(NamedTuple):
    """The labels between which reviewers have not decided: an entry for each row and label."""

    row: Codes
    label: Codes


@dataclass(frozen=True, eq=False)
class Outcomes:
    """One model's scores on one variety and metric."""

    items: CodedItems
    metric: Metric
    score: Floats  # As a share of the metric's range. NaN for an item that does not count.
    state: NDArray[np.int8]
    predicted: Codes | None = None  # The label that it gave, where that is known.
    size: Floats | None = None  # What each score of a ratio is out of. With 0, it is a count.
    disputes: Disputes | None = None  # Such rows do not count until they are settled.
    # Where a judge is to be corrected: people's grade minus its own, or NaN outside their sample.
    errors: Floats | None = None
    partial: bool = False  # The run is not finished.
    is_distinct: bool = False  # Each original counts once, however often it was asked.
    # What has been measured of it, since a reference is compared many times.
    measured: dict[object, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def answered(cls, items: CodedItems, metric: Metric, score: Floats) -> Self:
        return cls(items, metric, score, np.zeros(len(score), np.int8))

    @cached_property
    def counted(self) -> Flags:
        return ~np.isnan(self.score)

    @cached_property
    def rows(self) -> Codes:
        return np.flatnonzero(self.counted)

    @cached_property
    def weight(self) -> Floats:
        """For each row that counts, its share of one item."""
        return self.shares_of(self.items.originals if self.is_distinct else self.items.repeats)

    @cached_property
    def distinct(self) -> Self:
        return self if self.items.originals is None else replace(self, is_distinct=True)

    def shares_of(self, wholes: Codes | None) -> Floats:
        if wholes is None:
            return np.ones(len(self.rows))
        return 1 / np.bincount(wholes[self.rows])[wholes[self.rows]]

    def count(self, *states: State) -> int:
        return sum(map(self._states.__getitem__, states))

    def take(self, rows: Codes) -> Self:
        return type(self)(self.items.take(rows), self.metric, self.score[rows], self.state[rows])

    def scoring(self, score: Floats) -> Self:
        return replace(self, score=score)

    def where(self, keep: Flags) -> Self:
        """These outcomes, as if no other item had been wanted."""
        state = np.where(keep, self.state, State.ANSWERED.value)
        return replace(self, score=np.where(keep, self.score, np.nan), state=state)

    def narrowed(self, keep: Flags) -> Self:
        """These outcomes as a finished run on some of the items."""
        return replace(self.where(keep), partial=False)

    def at_best(self, *states: State) -> Self:
        """These outcomes, as if the items in these states had been answered rightly."""
        return self._assuming(states, self.metric.best, self.items.label)

    def at_worst(self, *states: State) -> Self:
        return self._assuming(states, self.metric.worst, NONE)

    def partners_in(self, other: "Outcomes") -> Codes:
        """For each row, the place of its other side, or NONE. Both must have the same label."""
        places = other._sides
        partners = places[np.minimum(self.items.pair, len(places) - 1)]
        if self.items.labels:
            partners[np.append(other.items.label, NONE)[partners] != self.items.label] = NONE
        if self.size is not None and other.size is not None:
            partners[np.append(other.size, np.nan)[partners] != self.size] = NONE
        return partners

    @cached_property
    def _sides(self) -> Codes:
        """By pair, its one row, and then NONE for any further pair.

        Of two rows that are no mere copies, chance would have to choose.
        """
        pair = self.items.pair
        rows = np.flatnonzero(pair != NONE)
        if np.bincount(pair[rows]).max(initial=0) > 1:
            answers = self.score if self.predicted is None else self.predicted
            content = np.stack([pair, self.items.text, self.items.label, answers], axis=1)
            is_copy = pd.DataFrame(content[rows]).duplicated() & (self.items.text[rows] != NONE)
            rows = rows[~is_copy.to_numpy()]
            rows = rows[np.bincount(pair[rows])[pair[rows]] == 1]
        places = np.full(pair.max(initial=0) + 2, NONE)
        places[pair[rows]] = rows
        return places

    @cached_property
    def _states(self) -> list[int]:
        return np.bincount(self.state, minlength=len(State)).tolist()

    def _assuming(self, states: tuple[State, ...], score: float, label: Codes | int) -> Self:
        present = tuple(state for state in states if self.count(state))
        if present and (present, score) not in self.measured:
            assumed = np.isin(self.state, present)
            scores = np.where(assumed, self.metric.shares(score), self.score)
            predicted = None if self.predicted is None else np.where(assumed, label, self.predicted)
            self.measured[present, score] = replace(self, score=scores, predicted=predicted)
        return self.measured.get((present, score), self)


def _within(variety: Codes, codes: Codes) -> Codes:
    keys = pd.factorize(codes * (variety.max(initial=0) + 1) + variety)[0]
    return np.where(codes == NONE, NONE, keys)


def _inherited(codes: Codes, pair: Codes) -> Codes:
    """The codes of clusters or categories, where a row with none takes that of its pair."""
    of_pair = np.full(pair.max(initial=0) + 2, NONE)
    np.maximum.at(of_pair, pair[pair != NONE], codes[pair != NONE])
    return np.where(codes == NONE, of_pair[pair], codes)


def joined(*keys: Codes) -> Codes:
    """One code for all rows that share any of these, however indirectly."""
    given = [codes for codes in keys if (codes != NONE).any()]
    if len(given) < 2:
        return given[0] if given else keys[0]
    from scipy import sparse  # Slow to import, and often not needed.
    from scipy.sparse.csgraph import connected_components

    rows = len(keys[0])
    starts, ends = [], []
    for codes in given:
        members = np.flatnonzero(codes != NONE)
        last = np.empty(codes.max() + 1, np.int64)
        last[codes[members]] = members
        starts.append(members)
        ends.append(last[codes[members]])
    edges = np.concatenate(starts), np.concatenate(ends)
    links = sparse.coo_array((np.ones(len(edges[0]), bool), edges), shape=(rows, rows))
    components = connected_components(links, directed=False)[1].astype(np.int64)
    return np.where(np.max(given, axis=0) == NONE, NONE, components)


def _numbered(codes: Codes) -> Codes | None:
    """The codes from 0 up, with one of its own for each row that has none. None if no row has."""
    if (codes == NONE).all():
        return None
    return pd.factorize(np.where(codes == NONE, -1 - np.arange(len(codes)), codes))[0]
