"""The first screen of a corpus's or a suite's results."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from mmd3_assets.files.frames import grouped
from mmd3_assets.gate.result import USELESS, Cause, Decision, worst_verdict
from mmd3_assets.gate.suites import SuiteMember
from mmd3_assets.report.figures import points, with_percent_sign
from mmd3_assets.report.first_screen import (
    BEST_FIRST,
    Line,
    Overview,
    Score,
    capitalised,
    in_a_row,
)
from mmd3_assets.report.verdicts.advice import advice_on
from mmd3_assets.report.verdicts.gate_results import GateResults, Part
from mmd3_assets.stats.cell_pairs import key_in_form
from mmd3_assets.stats.rivals import Entrant
from mmd3_assets.vocabulary import subset_order

_CAUSES = {
    Cause.CHANCE: "like guessing",
    Cause.WEAK_REFERENCE: "too low to judge",
    Cause.PARTIAL: "answers missing",
    Cause.UNSUPPORTED: "too few to judge",
}


class Place(NamedTuple):
    """A row of the table: one variety on one task."""

    part: Part
    task: str
    subset: str


class CellResult(NamedTuple):
    """How one entrant did in one place."""

    value: float
    gap: Any  # The deciding decision on its gap, else its row of the gaps; None for a reference.
    decisions: list[Decision]  # Every one on this cell.


def overview_of(gate_results: GateResults) -> Overview:
    models = best_first(gate_results)
    entrants = [entrant for model in models for entrant in gate_results.entrants(model)]
    lines = []
    for place, cells in cell_results(gate_results, entrants).items():
        scores = {str(entrant): _score(cell) for entrant, cell in cells.items()}
        heading = place.part.heading(place.task)
        lines.append(Line(heading, _variety(place), _note(place, [*cells.values()]), scores))
    return Overview(
        advice=[advice_on(gate_results, model) for model in models],
        columns={str(entrant): gate_results.status(entrant.model) for entrant in entrants},
        lines=lines,
        legend=_legend(gate_results),
        warnings=[_left_out(member) for member in gate_results.missing],
    )


def _left_out(member: SuiteMember) -> str:
    advisory = " (advisory)" if member.advisory else ""
    return f"{member.title}{advisory} is left out. {member.problem}"


def best_first(gate_results: GateResults) -> list[str]:
    def rank(model: str) -> tuple[int, float]:
        decisions = [ruling.row for ruling in gate_results.rulings(model)]
        values = [row.value for row in decisions if row.is_whole and not math.isnan(row.value)]
        status = gate_results.status(model)
        is_useless = status == "review" and any(row.cause in USELESS for row in decisions)
        tier = len(BEST_FIRST) if is_useless else BEST_FIRST.index(status)
        return tier, -fmean(values or [0])

    return sorted(gate_results.models, key=rank)


def cell_results(
    gate_results: GateResults, entrants: Sequence[Entrant]
) -> dict[Place, dict[Entrant, CellResult]]:
    """How each entrant did in each place. Each task's reference comes first."""
    by_place: dict[Place, dict[Entrant, CellResult]] = {}
    for part in gate_results.parts:
        of_part: dict[Place, dict[Entrant, CellResult]] = {}
        for entrant in entrants:
            for place, cell in _results_on(part, entrant):
                of_part.setdefault(place, {})[entrant] = cell
        tasks = [task.name for task in part.data.corpus.tasks]
        ranks = {
            place: (
                [*tasks, place.task].index(place.task),
                place.task,
                any(cell.gap for cell in cells.values()),
                subset_order(place.subset),
            )
            for place, cells in of_part.items()
        }
        by_place |= {place: of_part[place] for place in sorted(of_part, key=ranks.__getitem__)}
    return by_place


def _results_on(part: Part, entrant: Entrant) -> Iterator[tuple[Place, CellResult]]:
    rows = [row for row in part.decisions.get(entrant.model, []) if row.slice.form == entrant.form]
    gaps = [row for row in rows if row.slice.kind == "gap" and row.is_whole]
    by_cell = grouped(rows, lambda row: (row.slice.task, row.slice.subset))
    references = grouped(gaps, lambda row: (row.slice.task, row.slice.reference))
    for task, subset in dict.fromkeys([*references, *by_cell]):
        decisions = by_cell.get((task, subset), [])
        gap = max(
            (row for row in decisions if row.slice.kind == "gap" and row.is_whole),
            key=lambda row: BEST_FIRST.index(row.verdict),
            default=None,
        )
        values = [gap.value] if gap else []
        values += [row.reference_value for row in references.get((task, subset), [])]
        value = next((value for value in values if not math.isnan(value)), math.nan)
        if math.isnan(value):
            value = _stored_score(part, entrant, task, subset)
        if subset:
            yield Place(part, task, subset), CellResult(value, gap, decisions)
    for row in part.unjudged_gaps.get(entrant.model, []):
        is_in_form = row.tuned_on == key_in_form(*entrant, row.subset, row.task).tuned_on
        if is_in_form and any(row.task == task for task, _ in references):
            yield Place(part, row.task, row.subset), CellResult(row.value, row, [])


def _stored_score(part: Part, entrant: Entrant, task: str, subset: str) -> float:
    """The score of a cell that no decision holds, since its other side has no answers."""
    key = (*key_in_form(*entrant, subset, task), part.data.policy.metric)
    return part.scores.get(key, math.nan)


def _score(cell: CellResult) -> Score:
    # A reference has no verdict of its own, unless a drop or a floor holds the model up.
    telling = [row for row in cell.decisions if row is cell.gap or row.verdict != "pass"]
    verdict = worst_verdict(row.verdict for row in telling) if telling else ""
    deciding = next((row for row in telling if row.verdict == verdict), None)
    gap = points(cell.gap.gap) if cell.gap and not math.isnan(cell.gap.gap) else ""
    if deciding:
        note = _why(deciding)
    elif gap:
        note = "not judged"
    else:
        note = ""
    return Score(with_percent_sign(cell.value), gap, verdict, note)


def _why(row: Decision) -> str:
    is_block = row.verdict == "block"
    if row.slice.kind == "regression":
        return f"{'worse than' if is_block else 'open against'} {row.slice.baseline_name}"
    if row.slice.kind == "floor":
        return "under the minimum" if is_block else "near the minimum"
    if row.label or row.category:
        return f"on “{row.label or row.category}”"
    return f"on {row.view}" if row.view else _CAUSES.get(row.cause, "")


def _note(place: Place, cells: Sequence[CellResult]) -> str:
    source = place.part.data.slices.sources.get(place.subset)
    if source:
        return f"rewritten from {place.part.variety(source)}"
    return "" if any(cell.gap for cell in cells) else "reference"


def _variety(place: Place) -> str:
    variety = place.part.variety(place.subset)
    is_synthetic = place.subset in place.part.data.slices.sources
    return capitalised(variety) if is_synthetic else variety


def _legend(gate_results: GateResults) -> str:
    metrics = {part.data.policy.metric for part in gate_results.parts} - {"accuracy"}
    what = in_a_row(sorted(metrics)) if metrics else "the share of right answers"
    return f"Scores are {what}. The signed number is the gap to the reference variety, in points."
