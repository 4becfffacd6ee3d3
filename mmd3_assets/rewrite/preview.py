"""Rewrites beside their sources, for people to read."""

import pandas as pd

from mmd3_assets.rewrite.subsets import Rewritten


def side_by_side(rewritten: Rewritten, source_items: pd.DataFrame, limit: int = 10) -> pd.DataFrame:
    """`clip_id, source, rewrite, features` of the first items that changed."""
    sources = dict(zip(source_items["clip_id"], source_items["text"], strict=True))
    items, edits = rewritten.items, rewritten.edits
    changed = items[items["text"] != items["clip_id"].map(sources)].head(limit)
    rows = [
        (clip_id, sources[clip_id], text, _features(edits, clip_id))
        for clip_id, text in zip(changed["clip_id"], changed["text"], strict=True)
    ]
    return pd.DataFrame(rows, columns=["clip_id", "source", "rewrite", "features"], dtype="str")


def _features(edits: pd.DataFrame, clip_id: str) -> str:
    return ", ".join(edits.loc[edits["clip_id"] == clip_id, "feature"].unique())
