"""The variety that the others are compared with, for the gate, an audit and tuning alike."""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.corpora.varieties import variety_key
from mmd3_assets.vocabulary import DEFAULT_REFERENCE


class Reference(NamedTuple):
    name: str
    is_guess: bool = False  # Nobody chose it, so it may be the very variety that falls short.


def choose_reference(named: str, sizes: Mapping[str, int]) -> Reference:
    """The named one; else en-US; else en; else the largest, and of equal ones the first by name.

    `sizes` has the number of items in each variety that people wrote.
    """
    if named or not sizes:
        return Reference(named or DEFAULT_REFERENCE)
    by_key = {variety_key(name): name for name in sizes}
    for usual in (DEFAULT_REFERENCE, "en"):
        if variety_key(usual) in by_key:
            return Reference(by_key[variety_key(usual)])
    return Reference(max(sorted(sizes, key=str.casefold), key=sizes.__getitem__), is_guess=True)


def corpus_reference(corpus: Corpus, named: str, items: pd.DataFrame) -> Reference:
    """The one that the policy or else the corpus names, or that its items call for."""
    if items.empty:
        return choose_reference(named or corpus.reference, {})
    native = items[items["source"] == ""] if "source" in items else items
    rewordings = [*corpus.derived, *corpus.sheet_subsets]
    sizes = native["subset"].value_counts().drop(rewordings, errors="ignore").to_dict()
    return choose_reference(named or (corpus.reference if corpus.reference in sizes else ""), sizes)
