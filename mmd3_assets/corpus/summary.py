"""The paper's Tables 1 and 2: how many conversations each subset has, and how long they are."""

from statistics import fmean

import pandas as pd

from mmd3_assets.corpus.turns import parse_turns
from mmd3_assets.frames import typed_frame
from mmd3_assets.vocabulary import SPLITS, subset_order

_COLUMNS = {
    "subset": "str",
    **dict.fromkeys(SPLITS, "int64"),
    **dict.fromkeys(["turns", "words"], "float64"),
    **dict.fromkeys(["single", "multiple"], "int64"),
    "words_without_labels": "float64",
}


def stats_table(items: pd.DataFrame) -> pd.DataFrame:
    """One row for each subset. Turns and words are means for a conversation."""
    subsets = sorted(items["subset"].unique(), key=subset_order)
    return typed_frame((_row(name, items[items["subset"] == name]) for name in subsets), _COLUMNS)


def _row(subset: str, items: pd.DataFrame) -> tuple[object, ...]:
    conversations = [parse_turns(text) for text in items["text"]]
    labels = fmean(sum(len(turn.speaker.split()) for turn in turns) for turns in conversations)
    # Split on single spaces, labels included, as the paper counts.
    words = fmean(len(text.replace("\n", " ").split(" ")) for text in items["text"])
    single = sum(len(target.split()) == 1 for target in items["target"])
    return (
        subset,
        *((items["split"] == split).sum() for split in SPLITS),
        fmean(map(len, conversations)),
        words,
        single,
        len(items) - single,
        words - labels,
    )
