"""The report of a corpus or a suite, as one HTML page that opens offline and as a notebook's cell.

The page also says why a model fails: the errors behind its worst gaps and drops.
"""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from typing import Any
from urllib.parse import urlencode

import numpy as np
import pandas as pd

from mmd3_assets.report.benchmark.data import ReportData
from mmd3_assets.report.benchmark.items import packed_items
from mmd3_assets.report.benchmark.page import sections_of
from mmd3_assets.report.benchmark.verdicts import verdicts_of
from mmd3_assets.report.first_screen import BEST_FIRST, capitalised
from mmd3_assets.report.html import Explanation, forest_plot, render_cell, render_page
from mmd3_assets.report.verdicts.comparison import (
    LEGEND,
    ModelComparison,
    conclusions,
    difference_grids,
    summary_grid,
)
from mmd3_assets.report.verdicts.gate_results import GateResults, Part
from mmd3_assets.report.verdicts.overview import best_first, overview_of
from mmd3_assets.stats.evidence import Cell, CellKey
from mmd3_assets.stats.failures import Failures, failures_of
from mmd3_assets.tasks.metric import ACCURACY
from mmd3_assets.tasks.task import TASKS
from mmd3_assets.vocabulary import EvaluatedSplit

MODELS_SHOWN = 6
_MOST = {"variety": 8, "version": 2, "rewrite": 2}  # For each model, in the order of the page.


def explanations(
    gate_results: GateResults, *, no_text: bool = False
) -> dict[str, list[Explanation]]:
    """The errors behind each model's worst losses, with the worst model first."""
    by_status = sorted(
        best_first(gate_results), key=lambda name: BEST_FIRST.index(gate_results.status(name))
    )
    models = by_status[::-1][:MODELS_SHOWN]
    by_model = {model: list(_of_model(gate_results, model, no_text)) for model in models}
    return {model: explained for model, explained in by_model.items() if explained}


def _of_model(gate_results: GateResults, model: str, no_text: bool) -> Iterator[Explanation]:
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


def _without_text(explained: Explanation, part: Part, task: str) -> Explanation:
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


def _explained(gate_results: GateResults, part: Part, row: Any) -> Explanation:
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
    return Explanation(title, verdict, *names, failures, link)


def _failures(cell: Cell, other: Cell, split: EvaluatedSplit) -> Failures:
    ours, theirs = _answers(cell, split), _answers(other, split)
    places = np.arange(len(cell.status))
    if cell.items is not other.items:
        places = cell.outcomes(ACCURACY, split).partners_in(other.outcomes(ACCURACY, split))
    partners = theirs.index.get_indexer(places[ours.index])
    groupings = {"Label": "target"} if cell.task.has_labels else {}
    return failures_of(ours, theirs, partners, groupings | {"Category": "category"})


def _browser_link(gate_results: GateResults, part: Part, row: Any, outcome: str) -> str:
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


def render_report(data: ReportData) -> str:
    return render_gate_results(GateResults.of(data))


def render_gate_results(gate_results: GateResults, *, no_text: bool = False) -> str:
    """The page. With `no_text` it has labels and categories, but no item, reply or open answer."""
    if no_text:
        gate_results = replace(
            gate_results, parts=list(map(_without_quoting_checks, gate_results.parts))
        )
    comparison = ModelComparison.of(gate_results)
    has_rivals = len(comparison.entrants) > 1
    return render_page(
        "verdicts/page.html.j2",
        title=f"Release report: {gate_results.title}",
        styles=["benchmark/page.css"],
        scripts=[] if no_text else ["benchmark/items.js"],
        no_text=no_text,
        gate_results=gate_results,
        today=gate_results.parts[0].data.today if gate_results.parts else date.today(),
        overview=overview_of(gate_results),
        explanations=explanations(gate_results, no_text=no_text),
        explained_models=MODELS_SHOWN,
        conclusions=conclusions(comparison) if has_rivals else [],
        summary=summary_grid(comparison) if has_rivals else None,
        differences=difference_grids(comparison) if has_rivals else [],
        differences_legend=LEGEND,
        corpora=[
            (part, sections_of(part.data, f"corpus-{number}-" if gate_results.suite else ""))
            for number, part in enumerate(gate_results.parts, 1)
        ],
        packed=[
            (part, packed_items(part.data.evidence, part.data.policy.reference))
            for part in gate_results.parts
            if not no_text and not part.data.evidence.items.empty
        ],
    )


def _without_quoting_checks(part: Part) -> Part:
    """The corpus without its failed checks' messages, which can quote a cell or a request."""
    checks = part.data.checks
    if checks.empty:
        return part
    messages = checks["message"].where(checks["passed"], "`mmd3 export checks` says why.")
    return replace(part, data=replace(part.data, checks=checks.assign(message=messages)))


def notebook_fragment(gate_results: GateResults) -> str:
    plots, notes = [], []
    for part in gate_results.parts:
        data = part.data
        verdicts = verdicts_of(data, gate_results.models)
        corpus = part.title if gate_results.suite else ""
        rows = []
        for model in verdicts.models:
            for judged in model.slices:
                group = ", ".join(filter(None, [corpus, model.name, judged.plotted.group]))
                rows.append(replace(judged.plotted, group=group))
        plots.append(forest_plot(rows, data.policy.margin))
        notes += verdicts.legend
    notices = dict.fromkeys(filter(None, (part.data.corpus.notice for part in gate_results.parts)))
    return render_cell(
        overview=overview_of(gate_results), plots=plots, notices=notices, notes=dict.fromkeys(notes)
    )
