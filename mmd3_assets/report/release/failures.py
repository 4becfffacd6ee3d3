"""Why a model fails: the errors behind its worst gaps and drops."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

import numpy as np
import pandas as pd

from mmd3_assets.report.common.failures import Explained
from mmd3_assets.report.common.overview import BEST_FIRST
from mmd3_assets.report.release.data import Part, Release
from mmd3_assets.report.release.overview import best_first
from mmd3_assets.stats.evidence import Cell, CellKey
from mmd3_assets.stats.failures import failures_of
from mmd3_assets.tasks.metric import ACCURACY
from mmd3_assets.tasks.task import TASKS
from mmd3_assets.vocabulary import EvaluatedSplit

MODELS_SHOWN = 6
_MOST = {"variety": 8, "version": 2, "rewrite": 2}  # For each model, in the order of the page.


def explanations(release: Release, *, no_text: bool = False) -> dict[str, list[Explained]]:
    """By model, the worst first."""
    by_status = sorted(best_first(release), key=lambda name: BEST_FIRST.index(release.status(name)))
    models = by_status[::-1][:MODELS_SHOWN]
    found = {model: list(_of_model(release, model, no_text)) for model in models}
    return {model: own for model, own in found.items() if own}


def _of_model(release: Release, model: str, no_text: bool) -> Iterator[Explained]:
    losses = [(part, row) for part in release.parts for row in _losses(part, model)]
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
    chosen = [loss for own in shown for loss in own]
    for part, row in sorted(chosen, key=lambda loss: loss[1].verdict != "block"):
        explained = _explained(release, part, row)
        if no_text:
            explained = _without_text(explained, part, row.task)
        if explained.failures or row.verdict == "block":
            yield explained


def _without_text(explained: Explained, part: Part, task: str) -> Explained:
    """A confusion stays only if it is of one label with another."""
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


def _explained(release: Release, part: Part, row: Any) -> Explained:
    cells = part.data.evidence.cells
    own = cells[CellKey(row.model, row.tuned_on, row.subset, row.task)]
    other = cells[CellKey(row.reference_model, row.reference_tuned_on, row.reference, row.task)]
    ours, theirs = _answers(own, row.split), _answers(other, row.split)
    places = np.arange(len(own.status))
    if own.items is not other.items:
        places = own.outcomes(ACCURACY, row.split).partners_in(other.outcomes(ACCURACY, row.split))
    partners = theirs.index.get_indexer(places[ours.index])
    groupings = {"Label": "target"} if own.task.has_labels else {}
    failures = failures_of(ours, theirs, partners, groupings | {"Category": "category"})
    names = part.variety(row.subset), part.variety(row.reference)
    title, link = f"{names[0]} against {names[1]}", ""
    if row.comparison == "version":
        title, names = (
            f"{names[0]} against the version {row.reference_model}",
            (row.model, row.reference_model),
        )
    elif row.comparison == "tuning":
        title, names = f"{names[0]} against the untuned model", ("Tuned", "Untuned")
    elif row.tuned_on == row.reference_tuned_on:
        filters = {"model": row.model, "subset": row.subset, "task": row.task}
        corpus = {"corpus": part.data.corpus.name} if release.suite else {}
        link = "#items?" + urlencode(
            corpus | filters | {"outcome": "lost" if failures.lost else "wrong"}
        )
    where = [
        part.title * bool(release.suite),
        part.task_words(row.task),
        row.tuned_on and f"tuned on {row.tuned_on}",
    ]
    context = ", ".join(filter(None, where))
    title = title[:1].upper() + title[1:] if row.comparison == "rewrite" else title
    verdict = "" if row.comparison == "rewrite" and not _is_judged(part, row) else row.verdict
    return Explained(title + f" ({context})" * bool(context), verdict, *names, failures, link)


def _is_judged(part: Part, row: Any) -> bool:
    return any(
        (one.slice.subset, one.slice.task) == (row.subset, row.task)
        for one in part.decisions[row.model]
    )


def _answers(cell: Cell, split: EvaluatedSplit) -> pd.DataFrame:
    """Indexed by each item's place in its subset."""
    scores, rows = cell.outcomes(ACCURACY, split), cell.items.rows.reset_index(drop=True)
    said = np.where(
        cell.status == "ok", cell.answers, np.char.add(np.char.add("(", cell.status), ")")
    )
    answers = rows.reindex(columns=["text", "target", "category"], fill_value="").assign(
        id=rows["clip_id"], answer=said, correct=scores.score > 0
    )
    return answers[scores.counted]
