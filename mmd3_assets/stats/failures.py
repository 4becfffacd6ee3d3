"""Where one variety's errors lie, beside its reference's. The benchmark and audits share this."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from mmd3_assets.files.frames import Codes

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
    groups = subset.groupby(column)["correct"].agg(["size", "mean"]).drop("", errors="ignore")
    if len(groups) < 2:
        return []
    groups["reference"] = reference.groupby(column)["correct"].mean()
    groups["part"] = (groups["mean"] - groups["reference"]) * groups["size"] / len(subset)
    worst = groups[groups["part"] < 0].nsmallest(GROUPS_SHOWN, "part")
    return [GapShare(*row) for row in worst.itertuples()]


def _confusions(subset: pd.DataFrame, reference: pd.DataFrame) -> list[Confusion]:
    ours, theirs = (
        side.loc[~side["correct"], ["target", "answer"]].value_counts()
        for side in (subset, reference)
    )
    sizes, their_sizes = subset["target"].value_counts(), reference["target"].value_counts()
    commonest = ours[ours > 1].sort_index().nlargest(CONFUSIONS_SHOWN)
    return [
        Confusion(
            target,
            answer[:80],
            times,
            int(sizes[target]),
            int(theirs.get((target, answer), 0)),
            int(their_sizes.get(target, 0)),
        )
        for (target, answer), times in commonest.items()
    ]
