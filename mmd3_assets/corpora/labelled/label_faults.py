"""Rows of a user's file whose label is none. A label that the settings declare always is one."""

import re
from collections.abc import Iterable

import pandas as pd

from mmd3_assets.reviews.non_labels import (
    MAY_MEAN_MISSING,
    WRITTEN_FOR_MISSING,
    lists_among,
    look_recoded,
    scores_among,
)
from mmd3_assets.reviews.spelling import label_key

_OR_DECLARE = "or list it under labels in [corpora.NAME]"
_MISSING = f"a marker for a missing value as its label (remove the row, {_OR_DECLARE})"
_SCORE = f"a score in place of a label (apply your threshold, {_OR_DECLARE})"
_SEVERAL = "a list in place of one label"
_RECODED = f"a label of another coding than the other varieties' (rename it, {_OR_DECLARE})"
_LIST_OF_TEXTS = re.compile(r"""\[["'].*["']\]""")


def label_faults(
    labels: pd.Series, subsets: pd.Series, task: str, declared: Iterable[str]
) -> pd.Series:
    """For each row, why its label is none, or nothing. A `declared` label always is one."""
    keys = labels.map({text: label_key(text) for text in labels.unique()})
    present = set(keys.unique()) - {""}
    faults = dict.fromkeys(filter(_LIST_OF_TEXTS.fullmatch, present), _SEVERAL)
    if task == "answer":  # A question may well have "null", "Na" or a fraction as its answer.
        markers = {key for key in WRITTEN_FOR_MISSING if key[0] in "#<"} | {"nan"}
        if (labels == "NA").any():
            markers.add("na")
        faults |= dict.fromkeys(markers, _MISSING)
    if task == "classify":
        uses = [
            of_variety[of_variety != ""].value_counts().to_dict()
            for _, of_variety in keys.groupby(subsets, sort=False)
        ]
        shared = present.intersection(*uses)
        largest = max(uses, key=lambda counts: sum(counts.values()))
        for counts in uses:
            if shared and look_recoded(counts, largest):
                faults |= dict.fromkeys(counts.keys() - largest.keys(), _RECODED)
        faults |= dict.fromkeys(WRITTEN_FOR_MISSING | (MAY_MEAN_MISSING - shared), _MISSING)
        faults |= dict.fromkeys(scores_among(present), _SCORE)
        faults |= dict.fromkeys(lists_among(present), _SEVERAL)
    known = set(map(label_key, declared))
    return keys.map({key: "" if key in known else faults.get(key, "") for key in keys.unique()})
