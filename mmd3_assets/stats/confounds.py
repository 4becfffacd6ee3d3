"""Each variety's accuracy gap within groups of like items, to show what else it may be made of."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from mmd3_assets.frames import table
from mmd3_assets.settings.gate import GatePolicy
from mmd3_assets.stats.columns import CONFOUNDS
from mmd3_assets.stats.comparisons import variety_comparisons
from mmd3_assets.stats.designs import contrast, summarise
from mmd3_assets.stats.evidence import Evidence
from mmd3_assets.stats.intervals import Flags
from mmd3_assets.vocabulary import MASK

Groups = dict[tuple[str, str], Flags]
_SPEAKER_LABEL = r"(?m)^[^\s:][^:\n]{0,39}:(?: |$)"


def confounds_table(evidence: Evidence, policy: GatePolicy) -> pd.DataFrame:
    comparisons = list(variety_comparisons(evidence, evidence.reference(policy.reference), "all"))
    groups = _groups(evidence) if comparisons else {}
    names, contrasts = [], []
    for one in comparisons:
        subset, reference = one.scores("accuracy", policy.split)
        for group, members in groups[one.cell.key.subset].items():
            sides = subset.where(members), reference.where(groups[one.reference.key.subset][group])
            if any(side.counted.any() for side in sides):
                names.append(one.names() | {"confound": group[0], "level": group[1]})
                contrasts.append(contrast("all", *sides))
    figures = summarise(contrasts, policy.support)
    return table((name | found for name, found in zip(names, figures, strict=True)), CONFOUNDS)


def _groups(evidence: Evidence) -> dict[str, Groups]:
    words = {name: _spoken_words(subset.rows["text"]) for name, subset in evidence.subsets.items()}
    # The same limits for every variety and model, or the groups would not hold like items.
    native = np.concatenate([words[name] for name in evidence.native])
    limits = np.unique(np.quantile(native, [1 / 3, 2 / 3], method="lower")).tolist()
    groups = {}
    for name, subset in evidence.subsets.items():
        single = (subset.rows["target"].str.split().str.len() <= 1).to_numpy(bool)
        groups[name] = {
            **{("length", level): members for level, members in _lengths(words[name], limits)},
            ("target", "single word"): single,
            ("target", "multi-word"): ~single,
            ("visibility", "not partly visible"): ~subset.rows["partly_visible"].to_numpy(bool),
        }
    return groups


def _spoken_words(texts: pd.Series) -> np.ndarray:
    spoken = texts.str.replace(_SPEAKER_LABEL, "", regex=True).str.replace(MASK, "")
    return spoken.str.split().str.len().to_numpy(int)


def _lengths(words: np.ndarray, limits: list[int]) -> Iterator[tuple[str, Flags]]:
    yield f"up to {limits[0]} words", words <= limits[0]
    for shortest, longest in pairwise(limits):
        yield f"{shortest + 1} to {longest} words", (words > shortest) & (words <= longest)
    yield f"over {limits[-1]} words", words > limits[-1]
