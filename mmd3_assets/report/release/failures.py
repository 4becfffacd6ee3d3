"""Why a model fails: the errors behind its worst gaps and drops."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

import numpy as np
import pandas as pd

from mmd3_assets.report.common.failures import Explained
from mmd3_assets.report.common.overview import BEST_FIRST, capitalised
from mmd3_assets.report.release.data import Part, Release
from mmd3_assets.report.release.overview import best_first
from mmd3_assets.stats.evidence import Cell, CellKey
from mmd3_assets.stats.failures import Failures, failures_of
from mmd3_assets.tasks.metric import ACCURACY
from mmd3_assets.tasks.task import TASKS
from mmd3_assets.vocabulary import EvaluatedSplit

MODELS_SHOWN = 6
_MOST = {"variety": 8, "version": 2, "rewrite": 2}  # For each model, in the order of the page.


def explanations(gate_results: Release, *, no_text: bool = False) -> dict[str, list[Explained]]:
    """The errors behind each model's worst losses, with the worst model first."""
    by_status = sorted(
        best_first(gate_results), key=lambda name: BEST_FIRST.index(gate_results.status(name))
    )
    models = by_status[::-1][:MODELS_SHOWN]
    by_model = {model: list(_of_model(gate_results, model, no_text)) for model in models}
    return {model: explained for model, explained in by_model.items() if explained}


def _of_model(gate_results: Release, model: str, no_text: bool) -> Iterator[Explained]:
    losses = [(part, row) for part in gate_results.parts for row in _losses(part, model)]
    losses.sort(
        key=lambda loss: (
            -BEST_FIRST.index(loss[1].verdict),
            loss[1].design != "paired",
            loss[1].gap,
        )
    )
    shown = [
        [loss for loss in losses if loss[1].comparison == kind][:most]
        for kind, most in _MOST.items()
    ]
    chosen = [loss for of_kind in shown for loss in of_kind]
    for part, row in sorted(chosen, key=lambda loss: loss[1].verdict != "block"):
        explained = _explained(gate_results, part, row)
        if no_text:
            explained = _without_text(explained, part, row.task)
        if explained.failures or row.verdict == "block":
            yield explained


def _without_text(explained: Explained, part: Part, task: str) -> Explained:
    """The errors with no item or reply. A confusion stays only if it is between two labels."""
    labels = set(part.data.evidence.items["target"]) if TASKS[task].has_labels else set()
    confusions = [
        confusion
        for confusion in explained.failures.confusions
        if {confusion.target, confusion.answer} <= labels
    ]
    failures = replace(explained.failures, examples=[], confusions=confusions)
    return explained._replace(failures=failures, link="")


def _losses(part: Part, model: str) -> Iterator[Any]:
    gaps = part.data.assessment.gaps
    gaps = gaps[(gaps["model"] == model) & (gaps["metric"] == ACCURACY.name)]
    is_behind = (gaps["gap"] < 0) | (gaps["error"] < 0) | (gaps["verdict"] == "block")
    gaps = gaps[(gaps["design"] != "shared_targets") & is_behind]
    is_open = (gaps["verdict"] == "review") & ~gaps["comparison"].isin(["version", "tuning"])
    gaps = gaps[is_open | (gaps["verdict"] == "block")]
    if part.decisions.get(model) and all(row.slice.tuned_on for row in part.decisions[model]):
        gaps = gaps[gaps["tuned_on"] != ""]  # Its untuned form is only its baseline.
    return gaps.drop_duplicates(["tuned_on", "task", "subset", "comparison"]).itertuples()


def _explained(gate_results: Release, part: Part, row: Any) -> Explained:
    cells = part.data.evidence.cells
    cell = cells[CellKey(row.model, row.tuned_on, row.subset, row.task)]
    other = cells[CellKey(row.reference_model, row.reference_tuned_on, row.reference, row.task)]
    failures = _failures(cell, other, row.split)
    variety = part.variety(row.subset)
    link = ""
    if row.comparison == "version":
        title = f"{variety} against the version {row.reference_model}"
        names = row.model, row.reference_model
    elif row.comparison == "tuning":
        title = f"{variety} against the untuned model"
        names = "Tuned", "Untuned"
    else:
        reference = part.variety(row.reference)
        title = f"{variety} against {reference}"
        names = variety, reference
        if row.tuned_on == row.reference_tuned_on:
            link = _browser_link(gate_results, part, row, "lost" if failures.lost else "wrong")
    verdict = row.verdict
    if row.comparison == "rewrite":
        title = capitalised(title)
        if not _is_judged(part, row):
            verdict = ""
    context = gate_results.where(part, row.task)
    if row.tuned_on:
        context.append(f"tuned on {row.tuned_on}")
    if context:
        title += f" ({', '.join(context)})"
    return Explained(title, verdict, *names, failures, link)


def _failures(cell: Cell, other: Cell, split: EvaluatedSplit) -> Failures:
    ours, theirs = _answers(cell, split), _answers(other, split)
    places = np.arange(len(cell.status))
    if cell.items is not other.items:
        places = cell.outcomes(ACCURACY, split).partners_in(other.outcomes(ACCURACY, split))
    partners = theirs.index.get_indexer(places[ours.index])
    groupings = {"Label": "target"} if cell.task.has_labels else {}
    return failures_of(ours, theirs, partners, groupings | {"Category": "category"})


def _browser_link(gate_results: Release, part: Part, row: Any, outcome: str) -> str:
    corpus = {"corpus": part.data.corpus.name} if gate_results.suite else {}
    filters = {"model": row.model, "subset": row.subset, "task": row.task, "outcome": outcome}
    return "#items?" + urlencode(corpus | filters)


def _is_judged(part: Part, row: Any) -> bool:
    return any(
        (decision.slice.subset, decision.slice.task) == (row.subset, row.task)
        for decision in part.decisions[row.model]
    )


def _answers(cell: Cell, split: EvaluatedSplit) -> pd.DataFrame:
    """The items that count, with their answers, indexed by their places in the subset."""
    scores = cell.outcomes(ACCURACY, split)
    rows = cell.items.rows.reset_index(drop=True)
    in_brackets = np.char.add(np.char.add("(", cell.status), ")")
    said = np.where(cell.status == "ok", cell.answers, in_brackets)
    answers = rows.reindex(columns=["text", "target", "category"], fill_value="").assign(
        id=rows["clip_id"], answer=said, correct=scores.score > 0
    )
    return answers[scores.counted]
