"""Where one variety's errors lie, beside its reference's. The benchmark and audits share this."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from mmd3_assets.frames import Codes

PAIRS_SHOWN = 3
GROUPS_SHOWN = 5
CONFUSIONS_SHOWN = 5
LONGEST_TEXT = 700


class Said(NamedTuple):
    id: str
    text: str
    answer: str


class LostPair(NamedTuple):
    target: str
    reference: Said
    own: Said


class Share(NamedTuple):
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
    shares: dict[str, list[Share]] = field(default_factory=dict)  # By what the groups are.
    confusions: list[Confusion] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.examples or self.shares or self.confusions)


def failures_of(
    own: pd.DataFrame, reference: pd.DataFrame, partners: Codes, groupings: Mapping[str, str]
) -> Failures:
    """Each side has id, text, target, answer and correct, and the columns that `groupings` names.

    `partners` has the place of each of the variety's rows in the reference, or -1.
    """
    paired, others = own[partners >= 0], reference.iloc[partners[partners >= 0]]
    ours, theirs = paired["correct"].to_numpy(bool), others["correct"].to_numpy(bool)
    lost = theirs & ~ours
    # Shares must add up to the gap that is shown, which rests on pairs where most rows have one.
    sides = (paired, others) if 2 * len(paired) > len(own) else (own, reference)
    shares = {title: _shares(*sides, column) for title, column in groupings.items()}
    return Failures(
        pairs=len(paired),
        lost=int(lost.sum()),
        gained=int((ours & ~theirs).sum()),
        examples=_examples(paired[lost], others[lost]),
        shares={title: found for title, found in shares.items() if found},
        confusions=_confusions(own, reference),
    )


def _examples(own: pd.DataFrame, reference: pd.DataFrame) -> list[LostPair]:
    """Those that fit on the page come first, and then one of each target."""
    too_long = (own["text"].str.len() > LONGEST_TEXT / 2).to_numpy(bool)
    turn = own.groupby([too_long, "target"]).cumcount().to_numpy()

    def said(row: pd.Series) -> Said:
        is_cut = len(row["text"]) > LONGEST_TEXT
        return Said(row["id"], row["text"][:LONGEST_TEXT] + "…" * is_cut, row["answer"][:200])

    return [
        LostPair(own["target"].iloc[at], said(reference.iloc[at]), said(own.iloc[at]))
        for at in np.lexsort((turn, too_long))[:PAIRS_SHOWN]
    ]


def _shares(own: pd.DataFrame, reference: pd.DataFrame, column: str) -> list[Share]:
    groups = own.groupby(column)["correct"].agg(["size", "mean"]).drop("", errors="ignore")
    if len(groups) < 2:
        return []
    groups["reference"] = reference.groupby(column)["correct"].mean()
    groups["part"] = (groups["mean"] - groups["reference"]) * groups["size"] / len(own)
    worst = groups[groups["part"] < 0].nsmallest(GROUPS_SHOWN, "part")
    return [Share(*row) for row in worst.itertuples()]


def _confusions(own: pd.DataFrame, reference: pd.DataFrame) -> list[Confusion]:
    ours, theirs = (
        side.loc[~side["correct"], ["target", "answer"]].value_counts() for side in (own, reference)
    )
    sizes, their_sizes = own["target"].value_counts(), reference["target"].value_counts()
    return [
        Confusion(
            target,
            answer[:80],
            times,
            int(sizes[target]),
            int(theirs.get((target, answer), 0)),
            int(their_sizes.get(target, 0)),
        )
        for (target, answer), times in ours[ours > 1]
        .sort_index()
        .nlargest(CONFUSIONS_SHOWN)
        .items()
    ]
