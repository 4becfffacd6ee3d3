"""Items and answers as aligned arrays, so that thousands of comparisons need no joins."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mmd3_assets.hashing import fingerprint
from mmd3_assets.stats.intervals import Flags, Floats
from mmd3_assets.vocabulary import EvaluatedSplit, Metric, subset_order

Codes = NDArray[np.intp]
NOT_ASKED = ""


class CellKey(NamedTuple):
    model: str
    tuned_on: str
    subset: str
    task: str


@dataclass(frozen=True, eq=False)
class SubsetItems:
    """One subset, in the order of its clip ids."""

    rows: pd.DataFrame
    source: str
    method: str
    clip_ids: pd.Index
    in_test: Flags
    targets: Codes  # The same word has the same code in every subset.
    clusters: Codes  # An item whose cluster is unknown is a cluster of its own.
    clustered: bool

    @cached_property
    def digest(self) -> str:
        return fingerprint(
            self.rows[["clip_id", "split", "target", "text", "cluster"]].values.tolist()
        )

    def in_split(self, split: EvaluatedSplit) -> Flags:
        return self.in_test | (split == "all")


@dataclass(frozen=True, eq=False)
class Scores:
    """A cell's scores on one metric and split."""

    items: SubsetItems
    metric: Metric
    values: Floats  # NaN for an item that does not count; 0 for one asked and not answered.
    unanswered: Flags
    partial: bool

    @cached_property
    def counted(self) -> Flags:
        return ~np.isnan(self.values)

    def holding(self, values: Floats) -> "Scores":
        return Scores(self.items, self.metric, values, self.unanswered, self.partial)

    def where(self, keep: Flags) -> "Scores":
        return self.holding(np.where(keep, self.values, np.nan))

    def at_best(self) -> "Scores":
        """As if every truncated, refused or failed answer had been right."""
        return self.holding(np.where(self.unanswered & self.counted, 1, self.values))


@dataclass(frozen=True, eq=False)
class Cell:
    key: CellKey
    items: SubsetItems
    status: NDArray[np.str_]
    answers: NDArray[np.object_]
    correct: Floats
    similarity: Floats

    @cached_property
    def split(self) -> EvaluatedSplit:
        """All items if it ran on them, unless that would put a partial cell before a full one."""
        asked, test = self.status != NOT_ASKED, self.items.in_test
        if self.key.tuned_on or not asked[~test].any():
            return "test"
        complete = asked & (self.status != "failed")
        for done in (complete, asked):
            if test.any() and done[test].all():
                return "all" if done.all() else "test"
        return "all"

    @cached_property
    def digest(self) -> str:
        said = fingerprint(self.items.digest, self.status.tolist(), self.answers.tolist())
        return hashlib.sha256(said.encode() + (self.correct > 0).tobytes()).hexdigest()

    def count(self, status: str) -> int:
        return int(np.count_nonzero(self.status[self.items.in_split(self.split)] == status))

    def scores(self, metric: Metric, split: EvaluatedSplit) -> Scores:
        wanted = self.items.in_split(split)
        answered = self.status == "ok"
        unanswered = ~answered & (self.status != NOT_ASKED)
        scored = self.correct if metric == "accuracy" else self.similarity
        values = np.where(unanswered, 0, scored)
        if answered.any() and np.isnan(scored[answered]).all():
            values = np.full(len(values), np.nan)  # Never scored on this metric, which is not 0.
        partial = bool((np.isnan(values) | (self.status == "failed"))[wanted].any())
        return Scores(self.items, metric, np.where(wanted, values, np.nan), unanswered, partial)


def read_subsets(items: pd.DataFrame) -> dict[str, SubsetItems]:
    if items.empty:
        return {}
    words = items["target"].str.casefold().str.split().str.join(" ")
    coded = items.assign(target_code=pd.factorize(words, sort=True)[0]).sort_values("clip_id")
    subsets = {str(name): _subset_items(rows) for name, rows in coded.groupby("subset")}
    return {name: subsets[name] for name in sorted(subsets, key=subset_order)}


def read_cells(predictions: pd.DataFrame, subsets: dict[str, SubsetItems]) -> dict[CellKey, Cell]:
    """An answer to an item that the corpus no longer holds is left out."""
    if predictions.empty:
        return {}
    clip_ids = predictions["clip_id"].to_numpy(object)
    columns = (
        (predictions["status"].to_numpy(object).astype(str), NOT_ASKED),
        (predictions["answer"].fillna("").to_numpy(object), ""),
        (predictions["correct"].to_numpy(float), np.nan),
        (predictions["similarity"].to_numpy(float).clip(-1, 1), np.nan),
    )
    cells = []
    for names, rows in predictions.groupby(list(CellKey._fields)).indices.items():
        key = CellKey(*names)
        if (items := subsets.get(key.subset)) is None:
            continue
        places = items.clip_ids.get_indexer(pd.Index(clip_ids[rows], dtype=object))
        if not (known := places >= 0).any():
            continue
        arrays = []
        for values, absent in columns:
            arrays.append(np.full(len(items.clip_ids), absent, dtype=values.dtype))
            arrays[-1][places[known]] = values[rows[known]]
        cells.append(Cell(key, items, *arrays))
    cells.sort(key=lambda cell: (*cell.key[:2], cell.key.task, subset_order(cell.key.subset)))
    return {cell.key: cell for cell in cells}


def _subset_items(rows: pd.DataFrame) -> SubsetItems:
    known = (rows["cluster"] != "").to_numpy(bool)
    codes = np.where(known, pd.factorize(rows["cluster"])[0], -1 - np.arange(len(rows)))
    return SubsetItems(
        rows=rows,
        source=rows["source"].iloc[0],
        method=rows["method"].iloc[0],
        clip_ids=pd.Index(rows["clip_id"].to_numpy(object), dtype=object),
        in_test=(rows["split"] == "test").to_numpy(bool),
        targets=rows["target_code"].to_numpy(),
        clusters=pd.factorize(codes)[0],
        clustered=bool(known.any()),
    )
