"""One model's right and wrong answers as a file that can be committed.

An item is known by a digest of its content, so the file holds no text, and fits the same corpus
under another path or in another order.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from mmd3_assets.files.documents import Document, read_document
from mmd3_assets.files.frames import grouped
from mmd3_assets.gate.baselines import best_of, name_before, still_binding
from mmd3_assets.gate.judges import errs_unevenly
from mmd3_assets.gate.lost_items import digests_of, left_out, tested_in
from mmd3_assets.gate.result import Baseline, Result
from mmd3_assets.gate.slices import judged_metrics, keys_of, leading_cells
from mmd3_assets.settings.policies import GatePolicy
from mmd3_assets.settings.section import Section
from mmd3_assets.stats.cell_pairs import protocol_terms, ships_adapter
from mmd3_assets.stats.evidence import NOT_ASKED, Cell, CellKey, Evidence, Saved
from mmd3_assets.tasks.metric import ACCURACY

_RIGHT, _WRONG, _UNCLEAR, _LACKING = "1", "0", "u", "f"
_UNANSWERED = {"truncated": "t", "refused": "r", "failed": "l"}  # The last was too long to ask.
_STATUSES = {
    **{letter: status for status, letter in _UNANSWERED.items()},
    _RIGHT: "ok",
    _WRONG: "ok",
    _UNCLEAR: "ok",
    _LACKING: "failed",
    " ": NOT_ASKED,
}


class SavedCell(Section):
    task: str
    subset: str
    tuned_on: str
    items: str  # Digests, with a space between two.
    outcomes: Annotated[str, Field(pattern="^[01uftrl]+$")]  # A letter for each item.
    scores: dict[str, list[Annotated[float, Field(ge=-1, le=1)] | None]]  # Of further metrics.

    @model_validator(mode="after")
    def _has_one_of_each(self) -> Self:
        digests = self.items.split()
        columns = (set(digests), self.outcomes, *self.scores.values())
        if any(len(column) != len(digests) for column in columns):
            raise ValueError("its items and outcomes differ in number")
        return self


class SavedCorpus(Section):
    title: str
    varieties: list[str]  # The native ones and the rewrites that it answered.
    cells: list[SavedCell]
    best: tuple[list[SavedCell], ...] = ()  # Of earlier versions, where they did better.
    judge: str = Field(default="", exclude_if=lambda key: not key)
    # The varieties on which people have proven that judge unfair. A fresh home lacks their grades.
    misjudged: list[str] = Field(default=[], exclude_if=lambda names: not names)
    tested: dict[str, list[str]] = Field(default={})  # Its test items, by subset and label.


class BaselineFile(Document):
    kind: Literal["mmd3 baseline"] = "mmd3 baseline"
    model: Annotated[str, Field(min_length=1)]
    protocol: dict[str, str]
    corpora: Annotated[list[SavedCorpus], Field(min_length=1)]

    def answers(self) -> int:
        return sum(len(cell.outcomes) for corpus in self.corpora for cell in corpus.cells)

    def cover(self) -> Counter[str]:
        return Counter(
            f"{cell.subset} {cell.task}"
            for corpus in self.corpora
            for cell in corpus.cells
            if cell.subset in corpus.varieties
        )


def baseline_of(
    corpora: Sequence[tuple[Evidence, GatePolicy, Result]], replaced: BaselineFile | None = None
) -> BaselineFile:
    """One model's results on each corpus, as a file that is to take the place of `replaced`."""
    evidence, _, result = corpora[0]
    protocol = protocol_terms(evidence.version(result.model))
    saved = [_saved_corpus(*corpus, replaced) for corpus in corpora]
    return BaselineFile(model=result.model, protocol=protocol, corpora=saved)


def _saved_corpus(
    evidence: Evidence, policy: GatePolicy, result: Result, replaced: BaselineFile | None
) -> SavedCorpus:
    model = result.model
    cells = [
        cell
        for cell in evidence.cells_of(model)
        if cell.key.tuned_on or not ships_adapter(evidence, model)
    ]
    compared = grouped(
        (
            keys_of(drop)
            for drop in result.compared
            if drop.baseline not in (Baseline.PROVISIONAL, Baseline.UNTUNED)
        ),
        lambda keys: keys[0],
    )
    before = with_baseline(evidence, replaced, model).saved if replaced else None
    judge = evidence.corpus.judge.key if evidence.corpus.judge else ""
    best = []
    for cell in cells:
        keys = [key for _, key in compared.get(cell.key, ()) if key in evidence.comparable]
        baselines = [evidence.comparable[key] for key in keys]
        overwritten = []
        if before and cell.key in before.cells and before.judge == judge:
            overwritten = [before.cells[cell.key], *before.best.get(cell.key, ())]
        ahead: list[Cell] = []
        for metric in judged_metrics(evidence.corpus, policy):
            leading = partial(leading_cells, evidence, policy, metric, cell)
            others = still_binding(leading(overwritten), policy.allowed_regression)
            ahead += best_of([*leading(baselines), *others])
        best.append([saved_cell(replace(other, key=cell.key)) for other in dict.fromkeys(ahead)])
    gaps = (keys_of(gap.slice) for gap in result.of_kind("gap") if gap.judge)
    misjudged = {
        key.subset
        for key, other in gaps
        if errs_unevenly(evidence, evidence.cells[key], evidence.cells[other])
    }
    answered = {cell.key.subset for cell in evidence.cells_of(model)}
    required = [*evidence.native, *evidence.corpus.asked_rewrites]
    return SavedCorpus(
        title=evidence.corpus.title,
        varieties=[subset for subset in required if subset in answered],
        cells=list(map(saved_cell, cells)),
        best=tuple([*filter(None, in_rank)] for in_rank in zip_longest(*best)),
        judge=judge,
        misjudged=sorted(misjudged),
        tested=tested_in({subset: evidence.subsets[subset] for subset in evidence.native}),
    )


def read_baseline(path: Path) -> BaselineFile:
    return read_document(path, BaselineFile, "a baseline from `mmd3 gate --save-baseline`")


def with_baseline(evidence: Evidence, file: BaselineFile, name: str) -> Evidence:
    """The evidence with a saved baseline: of the file's corpora, the one that shares most items."""
    candidates = [(cells_from(evidence, saved.cells, name), saved) for saved in file.corpora]

    def fit(candidate: tuple[dict[CellKey, Cell], SavedCorpus]) -> tuple[int, bool]:
        cells, corpus = candidate
        shared = sum(int((cell.status != NOT_ASKED).sum()) for cell in cells.values())
        return shared, corpus.title == evidence.corpus.title

    cells, corpus = max(candidates, key=fit)
    best: dict[CellKey, list[Cell]] = {}
    for number, saved in enumerate(corpus.best, 1):
        for key, cell in cells_from(evidence, saved, name_before(name, number)).items():
            best.setdefault(key._replace(model=name), []).append(cell)
    varieties = corpus.varieties if cells else []
    judging = corpus.judge, corpus.misjudged
    lost = _left_out(evidence, corpus)
    return replace(
        evidence, saved=Saved(name, file.protocol, cells, best, varieties, *judging, lost)
    )


def _left_out(evidence: Evidence, corpus: SavedCorpus) -> str:
    native = {subset: evidence.subsets[subset] for subset in evidence.native}
    then = dict(corpus.tested)
    for cell in corpus.cells:
        if cell.subset in native and cell.subset not in then:  # The file has only its answers.
            items = native[cell.subset]
            then[cell.subset] = [
                " ".join({*cell.items.split()} - {*digests_of(items)[~items.in_test]})
            ]
    return left_out(then, tested_in(native), native, native)


def saved_cell(cell: Cell) -> SavedCell:
    digests = digests_of(cell.items)
    order = np.array([at for at in digests.argsort() if cell.status[at] != NOT_ASKED])
    letters = np.select(
        [cell.lacking, cell.unclear, *(cell.status == status for status in _UNANSWERED)],
        [_LACKING, _UNCLEAR, *_UNANSWERED.values()],
        np.where(cell.is_right, _RIGHT, _WRONG),
    )
    return SavedCell(
        task=cell.key.task,
        subset=cell.key.subset,
        tuned_on=cell.key.tuned_on,
        items=" ".join(digests[order]),
        outcomes="".join(letters[order]),
        scores={
            metric.name: [
                None if np.isnan(share) else round(share, 4)
                for share in cell.values[metric.name][order].tolist()
            ]
            for metric in cell.metrics
            if metric is not ACCURACY
        },
    )


def cells_from(evidence: Evidence, saved: Sequence[SavedCell], name: str) -> dict[CellKey, Cell]:
    cells = {}
    tasks = {task.name for task in evidence.corpus.tasks}
    for cell in saved:
        if cell.subset not in evidence.subsets or cell.task not in tasks:
            continue
        items = evidence.subsets[cell.subset]
        # An item that the file lacks has the place -1, and so takes the last, blank value.
        places = pd.Index(cell.items.split(), dtype=object).get_indexer(digests_of(items))
        if (places < 0).all():
            continue
        letters = np.array([*cell.outcomes, " "])[places]
        blank = [None] * len(cell.outcomes)
        values = {
            metric: np.array([*cell.scores.get(metric, blank), None], float)[places]
            for metric in evidence.corpus.metrics
        }
        if ACCURACY.name in values:
            values[ACCURACY.name] = np.where(places < 0, np.nan, letters == _RIGHT)
        key = CellKey(name, cell.tuned_on, cell.subset, cell.task)
        status = np.array([_STATUSES[letter] for letter in letters])
        answers = np.full(len(places), "", object)
        lacking = letters == _LACKING
        unclear = letters == _UNCLEAR
        cells[key] = Cell(key, items, status, answers, values, lacking, unclear, is_saved=True)
    return cells
