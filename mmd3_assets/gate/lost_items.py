"""Leaving out the rows that a model gets wrong must not bring a pass, in a run or in an audit."""

from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

import pandas as pd

from mmd3_assets.stats.subsets import SubsetItems
from mmd3_assets.storage.hashing import fingerprint

FEW = 0.05  # A share of rows too small to hide more than the default allowance.
_FEWEST_TO_PASS = 60  # A smaller part is too thin to pass, whichever of its rows are left out.

# By subset, the digests of each label's test items, with a space between two.
Tested = Mapping[str, Sequence[str]]


def is_selection(
    is_lost: pd.Series, slices: pd.Series, labels: pd.Series, *, kept: int, judged: int
) -> bool:
    """Whether today's `judged` rows are the earlier ones, less more than a few."""
    if kept < (1 - FEW) * judged:  # These are other rows.
        return False
    # Few rows of the whole can be many of one slice, or of one label in it.
    groupings = (is_lost.groupby(parts) for parts in ([slices], [slices, labels]))
    return any(
        (lost.sum() > FEW * lost.size().clip(lower=_FEWEST_TO_PASS)).any() for lost in groupings
    )


def left_out(then: Tested, now: Tested, native: Collection[str], watched: Collection[str]) -> str:
    """How many items of the `watched` subsets are gone, in words, if the rest are a selection."""
    earlier, present = digests_in(then), digests_in(now)
    rows = pd.DataFrame(
        (
            (subset, label, digest not in present.get(subset, ()))
            for subset in watched
            for label, digests in enumerate(then.get(subset, ()))
            for digest in digests.split()
        ),
        columns=["subset", "label", "is_lost"],
    )
    judged = [subset for subset in native if subset in present]
    is_picked = is_selection(
        rows["is_lost"],
        rows["subset"],
        rows["label"],
        kept=sum(len(present[subset] & earlier.get(subset, set())) for subset in judged),
        judged=sum(len(present[subset]) for subset in judged),
    )
    return f"{rows['is_lost'].sum():,} of the {len(rows):,} items" if is_picked else ""


def tested_in(subsets: Mapping[str, SubsetItems]) -> dict[str, list[str]]:
    tested = {}
    for name, items in subsets.items():
        digests = digests_of(items).to_series()[items.in_test]
        labels = items.coded.label[items.in_test] if items.coded.labels else [0] * len(digests)
        groups = digests.groupby(pd.Index(labels))
        tested[name] = sorted(" ".join(sorted(of_label)) for _, of_label in groups)
    return tested


def digests_in(tested: Tested) -> dict[str, set[str]]:
    return {subset: set(" ".join(labels).split()) for subset, labels in tested.items()}


@lru_cache(maxsize=16)  # Every model's cells have the same items.
def digests_of(items: SubsetItems) -> pd.Index:
    """A digest of each item. Items of equal content are numbered, so that no two share one."""
    content = items.rows.reindex(columns=["text", "target", "choices"], fill_value="")
    numbered = content.assign(number=content.groupby(list(content)).cumcount())
    return pd.Index([fingerprint(*row)[:12] for row in numbered.values.tolist()], dtype=object)
