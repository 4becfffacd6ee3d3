"""Where one variety's errors lie, beside its reference's. The benchmark and audits share this."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from mmd3_assets.files.frames import Codes
from mmd3_assets.stats.rates import totals_by

PAIRS_SHOWN = 3
GROUPS_SHOWN = 5
CONFUSIONS_SHOWN = 5
LONGEST_TEXT = 700


class AnsweredItem(NamedTuple):
    id: str
    text: str
    answer: str


class LostPair(NamedTuple):
    target: str
    reference: AnsweredItem
    subset: AnsweredItem


class GapShare(NamedTuple):
    """How much of a gap one label or category carries."""

    name: str
    n: int
    value: float
    reference_value: float
    part: float  # Of the whole gap: its own gap, times its share of the variety's items.


class Confusion(NamedTuple):
    target: str
    answer: str
    times: int
    of: int  # The items with that target.
    reference_times: int
    reference_of: int


@dataclass(frozen=True)
class Failures:
    pairs: int = 0
    lost: int = 0  # Right in the reference, and wrong in the variety.
    gained: int = 0
    examples: list[LostPair] = field(default_factory=list)
    shares: dict[str, list[GapShare]] = field(default_factory=dict)  # By what the groups are.
    confusions: list[Confusion] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.examples or self.shares or self.confusions)


def failures_of(
    subset: pd.DataFrame, reference: pd.DataFrame, partners: Codes, groupings: Mapping[str, str]
) -> Failures:
    """The pairs that a variety lost, the groups that carry its gap, and its confusions.

    Each side has id, text, target, answer and correct, and the columns that `groupings` names.
    `partners` has the place of each of the variety's rows in the reference, or -1.
    """
    paired = subset[partners >= 0]
    others = reference.iloc[partners[partners >= 0]]
    ours, theirs = paired["correct"].to_numpy(bool), others["correct"].to_numpy(bool)
    lost = theirs & ~ours
    # Shares must add up to the gap that is shown, which rests on pairs where most rows have one.
    sides = (paired, others) if 2 * len(paired) > len(subset) else (subset, reference)
    shares = {title: _shares(*sides, column) for title, column in groupings.items()}
    return Failures(
        pairs=len(paired),
        lost=int(lost.sum()),
        gained=int((ours & ~theirs).sum()),
        examples=_examples(paired[lost], others[lost]),
        shares={title: groups for title, groups in shares.items() if groups},
        confusions=_confusions(subset, reference),
    )


def _examples(subset: pd.DataFrame, reference: pd.DataFrame) -> list[LostPair]:
    """A few lost pairs. Those that fit on the page come first, and then one of each target."""
    too_long = (subset["text"].str.len() > LONGEST_TEXT / 2).to_numpy(bool)
    turn = subset.groupby([too_long, "target"]).cumcount().to_numpy()

    def shown(row: pd.Series) -> AnsweredItem:
        text = row["text"]
        if len(text) > LONGEST_TEXT:
            text = text[:LONGEST_TEXT] + "…"
        return AnsweredItem(row["id"], text, row["answer"][:200])

    return [
        LostPair(subset["target"].iloc[at], shown(reference.iloc[at]), shown(subset.iloc[at]))
        for at in np.lexsort((turn, too_long))[:PAIRS_SHOWN]
    ]


def _shares(subset: pd.DataFrame, reference: pd.DataFrame, column: str) -> list[GapShare]:
    ours, theirs = _by_group(subset, column), _by_group(reference, column)
    ours.pop("", None)
    if len(ours) < 2:
        return []
    shares = [
        GapShare(name, n, value, theirs[name][1], (value - theirs[name][1]) * n / len(subset))
        for name, (n, value) in ours.items()
        if name in theirs and value < theirs[name][1]
    ]
    return sorted(shares, key=lambda share: (share.part, share.name))[:GROUPS_SHOWN]


def _by_group(side: pd.DataFrame, column: str) -> dict[str, tuple[int, float]]:
    """Each group's size and its share of right answers. pandas' groupby is slow to start."""
    codes, names = pd.factorize(side[column])
    sizes = totals_by(codes, None, len(names))
    values = totals_by(codes, side["correct"].to_numpy(bool), len(names)) / sizes
    figures = zip(sizes.astype(int).tolist(), values.tolist(), strict=True)
    return dict(zip(names.tolist(), figures, strict=True))


def _confusions(subset: pd.DataFrame, reference: pd.DataFrame) -> list[Confusion]:
    ours, theirs = _wrong_answers(subset), _wrong_answers(reference)
    repeated = sorted((-times, *wrong) for wrong, times in ours.items() if times > 1)
    return [
        Confusion(
            target,
            answer[:80],
            ours[target, answer],
            int((subset["target"] == target).sum()),
            theirs[target, answer],
            int((reference["target"] == target).sum()),
        )
        for _, target, answer in repeated[:CONFUSIONS_SHOWN]
    ]


def _wrong_answers(side: pd.DataFrame) -> Counter[tuple[str, str]]:
    is_wrong = ~side["correct"].to_numpy(bool) & side["answer"].notna().to_numpy()
    targets, answers = (side[name].array[is_wrong].tolist() for name in ("target", "answer"))
    return Counter(zip(targets, answers, strict=True))
