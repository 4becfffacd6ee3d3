"""The one order in which a corpus's items are asked, and the looks at which a run may stop.

The order follows from the items alone. No setting seeds it, or trying seeds would be a way to
choose the sample.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.files.frames import NONE, Codes, Flags, counts, table, text
from mmd3_assets.stats.outcomes import joined
from mmd3_assets.stats.subsets import pair_keys, read_subsets
from mmd3_assets.storage.hashing import seeded_fraction

FIRST_LOOK = 50
_COLUMNS = {**text("subset clip_id"), **counts("cluster_turn turn")}


class Turns(NamedTuple):
    """For each of some items, its place in the order."""

    cluster: Codes  # The sides of a pair share theirs.
    item: Codes

    def end_of_look(self, among: Flags, size: int) -> float:
        """The turn of the first cluster that does not fit into the first `size` of these items."""
        turns = self.cluster[among]
        return np.partition(turns, size)[size] if size < len(turns) else np.inf


def look_sizes(items: int) -> list[int]:
    """50, 100, 200 and so on, up to half of the items."""
    sizes = []
    size = FIRST_LOOK
    while 2 * size <= items:
        sizes.append(size)
        size *= 2
    return sizes


def asking_order(items: pd.DataFrame, corpus: Corpus) -> pd.DataFrame:
    """The turns of the items that come with the corpus. Adding a rewrite must not change them."""
    is_given = (items["source"] == "") | items["subset"].isin(corpus.derived)
    subsets = read_subsets(items[is_given], sheet_subsets=corpus.sheet_subsets).values()
    if not subsets:
        return table([], _COLUMNS)
    rows = pd.concat([subset.rows for subset in subsets], ignore_index=True)
    clusters = joined(
        np.concatenate([subset.coded.cluster for subset in subsets]),
        np.concatenate([subset.coded.pair for subset in subsets]),
    )
    rows["whole"] = np.where(clusters == NONE, -1 - rows.index, clusters)
    rows["key"] = pair_keys(rows)
    draws = {key: seeded_fraction(0, "order", key) for key in rows["key"].unique().tolist()}
    rows["draw"] = rows["key"].map(draws)
    has_labels = any(task.has_labels for task in corpus.tasks)
    strata = ["subset", "split", "category", *(["target"] if has_labels else [])]
    rows["cluster_turn"] = rows["whole"].map(_cluster_turns(rows, list(rows.filter(strata))))
    in_order = rows.sort_values(["cluster_turn", "draw", "clip_id"])
    return table(in_order.assign(turn=range(len(rows))), _COLUMNS)


def _cluster_turns(rows: pd.DataFrame, strata: list[str]) -> pd.Series:
    """Each stratum's clusters in a random order, and evenly spaced among those of the others."""
    # One fixed row draws for its cluster. The lowest draw would bring large clusters forward.
    firsts = rows.sort_values(["key", "subset"]).drop_duplicates("whole").set_index("whole")
    by_stratum = firsts.groupby(strata)["draw"]
    offsets = np.array([seeded_fraction(0, "order", name) for name in by_stratum.size().index])
    before = by_stratum.rank(method="first") - 1
    places = (before + offsets[by_stratum.ngroup()]) / by_stratum.transform("size")
    return places.rank(method="first").astype(np.int64) - 1


def turns_in(
    order: pd.DataFrame, subset: str, clip_ids: pd.Index | pd.Series, sources: Mapping[str, str]
) -> Turns:
    """A rewrite has the turns of its source. An item that the order lacks comes last."""
    known = set(order["subset"].unique())
    while subset not in known and sources.get(subset):
        subset = sources[subset]
    rows = order[order["subset"] == subset]
    places = pd.Index(rows["clip_id"]).get_indexer(pd.Index(clip_ids))
    cluster, item = (
        np.append(rows[name].to_numpy(np.int64), len(order))[places]
        for name in ("cluster_turn", "turn")
    )
    return Turns(cluster, item)
