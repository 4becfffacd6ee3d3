"""A corpus's items by subset, with the codes that say which are pairs, repeats and clusters."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from mmd3_assets.files.fields import plain_texts
from mmd3_assets.files.frames import Flags
from mmd3_assets.stats.outcomes import CodedItems, codes_of
from mmd3_assets.storage.hashing import fingerprint
from mmd3_assets.tasks.task import Task
from mmd3_assets.vocabulary import EvaluatedSplit, subset_order


@dataclass(frozen=True, eq=False)
class SubsetItems:
    """One subset, in the order of its clip ids."""

    rows: pd.DataFrame
    source: str
    method: str
    clip_ids: pd.Index
    in_test: Flags
    coded: CodedItems  # Its labels are the targets, and the same word has one code in every subset.
    _chances: dict[tuple[str, bytes], float] = field(default_factory=dict)

    @cached_property
    def digest(self) -> str:
        columns = ["clip_id", "split", "target", "text", "cluster", "pair_id", "choices"]
        return fingerprint(self.rows.filter(columns).values.tolist())

    def chance(self, task: Task, among: Flags) -> float:
        """What a guess scores on some items. It is kept, since every model is asked the same."""
        key = (task.name, among.tobytes())
        if key not in self._chances:
            self._chances[key] = task.chance(self.rows[among]) if among.any() else 0
        return self._chances[key]

    def in_split(self, split: EvaluatedSplit) -> Flags:
        return self.in_test | (split == "all")


def read_subsets(
    items: pd.DataFrame, *, has_labels: bool = False, sheet_subsets: Collection[str] = ()
) -> dict[str, SubsetItems]:
    if items.empty:
        return {}
    items = items.sort_values("clip_id")
    names, subset = codes_of(items["subset"])
    targets = codes_of(items["target"].str.casefold().str.split().str.join(" ")).codes
    asked = items["text"] + ("\n" + items["choices"] if "choices" in items else "")
    # Equal ids in two native subsets make no pair.
    family = origins_of(items)
    pairs = family + " " + items["clip_id"]
    if "pair_id" in items:
        is_paired = (items["pair_id"] != "") | family.isin(items["source"].unique())
        pairs = pair_keys(items).where(is_paired, "")
    has_categories = "category" in items and (items["category"] != "").any()
    coded = CodedItems.of(
        subset,
        targets,
        text=codes_of(plain_texts(asked)).codes,
        pair=codes_of(pairs).codes,
        cluster=codes_of(items["cluster"]).codes,
        is_by_writer=items["subset"].isin(sheet_subsets).to_numpy(bool),
        labels=tuple(items["target"].groupby(targets).first()) if has_labels else (),
        categories={"category": codes_of(items["category"])} if has_categories else {},
    )
    places = {name: np.flatnonzero(subset == code) for code, name in enumerate(names)}
    return {
        name: _subset_items(items.iloc[places[name]], coded.take(places[name]))
        for name in sorted(names, key=subset_order)
    }


def origins_of(items: pd.DataFrame) -> pd.Series:
    """Each item's subset, or for a rewrite that of its source."""
    source = items.get("source", items["subset"])
    return source.where(source != "", items["subset"])


def pair_keys(items: pd.DataFrame) -> pd.Series:
    """What the items of a pair share. With no pair_id, it is the id that a rewrite keeps."""
    if "pair_id" not in items:
        return items["clip_id"]
    alone = origins_of(items) + " " + items["clip_id"]
    return ("=" + items["pair_id"]).where(items["pair_id"] != "", alone)


def _subset_items(rows: pd.DataFrame, coded: CodedItems) -> SubsetItems:
    return SubsetItems(
        rows=rows,
        source=rows["source"].iloc[0],
        method=rows["method"].iloc[0],
        clip_ids=pd.Index(rows["clip_id"].to_numpy(object), dtype=object),
        in_test=(rows["split"] == "test").to_numpy(bool),
        coded=coded,
    )
