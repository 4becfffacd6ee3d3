"""The first screen of a corpus's or a suite's results."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from mmd3_assets.frames import grouped
from mmd3_assets.gate.result import USELESS, Cause, Decision, worst_verdict
from mmd3_assets.report.common.figures import percent, points
from mmd3_assets.report.common.overview import BEST_FIRST, Line, Overview, Score, in_a_row
from mmd3_assets.report.release.advice import advice_on
from mmd3_assets.report.release.data import Part, Release
from mmd3_assets.stats.comparisons import key_in_form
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


class Entry(NamedTuple):
    value: float
    gap: Any  # The deciding decision on its gap, else its row of the gaps; None for a reference.
    decisions: list[Decision]  # Every one on this cell.


def overview_of(release: Release) -> Overview:
    models = best_first(release)
    entrants = [entrant for model in models for entrant in release.entrants(model)]
    lines = []
    for place, entries in entries_of(release, entrants).items():
        scores = {str(entrant): _score(entry) for entrant, entry in entries.items()}
        variety, note = place.part.variety(place.subset), _note(place, [*entries.values()])
        lines.append(Line(place.part.heading(place.task), _capital(variety, place), note, scores))
    return Overview(
        advice=[advice_on(release, model) for model in models],
        columns={str(entrant): release.status(entrant.model) for entrant in entrants},
        lines=lines,
        legend=_legend(release),
        warnings=[
            f"{one.title}{' (advisory)' * one.advisory} is left out. {one.problem}"
            for one in release.missing
        ],
    )


def best_first(release: Release) -> list[str]:
    def rank(model: str) -> tuple[int, float]:
        wholes = (one.row for one in release.rulings(model) if one.row.is_whole)
        values = [row.value for row in wholes if not math.isnan(row.value)]
        status, causes = release.status(model), {one.row.cause for one in release.rulings(model)}
        is_useless = status == "review" and not causes.isdisjoint(USELESS)
        return len(BEST_FIRST) if is_useless else BEST_FIRST.index(status), -fmean(values or [0])

    return sorted(release.models, key=rank)


def entries_of(release: Release, entrants: Sequence[Entrant]) -> dict[Place, dict[Entrant, Entry]]:
    """Each task's reference comes first."""
    found: dict[Place, dict[Entrant, Entry]] = {}
    for part in release.parts:
        own: dict[Place, dict[Entrant, Entry]] = {}
        for entrant in entrants:
            for place, entry in _entries(part, entrant):
                own.setdefault(place, {})[entrant] = entry
        tasks = [task.name for task in part.data.corpus.tasks]
        ranks = {
            place: (
                [*tasks, place.task].index(place.task),
                place.task,
                any(entry.gap for entry in entries.values()),
                subset_order(place.subset),
            )
            for place, entries in own.items()
        }
        found |= {place: own[place] for place in sorted(own, key=ranks.__getitem__)}
    return found


def _entries(part: Part, entrant: Entrant) -> Iterator[tuple[Place, Entry]]:
    rows = [row for row in part.decisions.get(entrant.model, []) if row.slice.form == entrant.form]
    gaps = [row for row in rows if row.slice.kind == "gap" and row.is_whole]
    own = grouped(rows, lambda row: (row.slice.task, row.slice.subset))
    references = grouped(gaps, lambda row: (row.slice.task, row.slice.reference))
    for task, subset in dict.fromkeys([*references, *own]):
        decisions = own.get((task, subset), [])
        gap = max(
            (row for row in decisions if row.slice.kind == "gap" and row.is_whole),
            key=lambda row: BEST_FIRST.index(row.verdict),
            default=None,
        )
        values = [gap.value] if gap else []
        values += [row.reference_value for row in references.get((task, subset), [])]
        value = next((value for value in values if not math.isnan(value)), math.nan)
        if math.isnan(value):
            value = _own_score(part, entrant, task, subset)
        if subset:
            yield Place(part, task, subset), Entry(value, gap, decisions)
    for row in part.unjudged_gaps.get(entrant.model, []):
        is_own = row.tuned_on == key_in_form(*entrant, row.subset, row.task).tuned_on
        if is_own and any(row.task == task for task, _ in references):
            yield Place(part, row.task, row.subset), Entry(row.value, row, [])


def _own_score(part: Part, entrant: Entrant, task: str, subset: str) -> float:
    """Where its other side has no answers, so that no decision holds it."""
    key = (*key_in_form(*entrant, subset, task), part.data.policy.metric)
    return part.scores.get(key, math.nan)


def _score(entry: Entry) -> Score:
    # A reference has no verdict of its own, unless a drop or a floor holds the model up.
    telling = [row for row in entry.decisions if row is entry.gap or row.verdict != "pass"]
    verdict = worst_verdict(row.verdict for row in telling) if telling else ""
    deciding = next((row for row in telling if row.verdict == verdict), None)
    text = percent(entry.value) + "%" * (not math.isnan(entry.value))
    gap = points(entry.gap.gap) if entry.gap and not math.isnan(entry.gap.gap) else ""
    return Score(text, gap, verdict, _why(deciding) if deciding else "not judged" * bool(gap))


def _why(row: Decision) -> str:
    is_block = row.verdict == "block"
    if row.slice.kind == "regression":
        return f"{'worse than' if is_block else 'open against'} {row.slice.baseline_name}"
    if row.slice.kind == "floor":
        return "under the minimum" if is_block else "near the minimum"
    if row.label or row.category:
        return f"on “{row.label or row.category}”"
    return f"on {row.view}" if row.view else _CAUSES.get(row.cause, "")


def _note(place: Place, entries: Sequence[Entry]) -> str:
    if source := place.part.data.slices.sources.get(place.subset):
        return f"rewritten from {place.part.variety(source)}"
    return "" if any(entry.gap for entry in entries) else "reference"


def _capital(variety: str, place: Place) -> str:
    is_synthetic = place.subset in place.part.data.slices.sources
    return variety[:1].upper() + variety[1:] if is_synthetic else variety


def _legend(release: Release) -> str:
    metrics = {part.data.policy.metric for part in release.parts} - {"accuracy"}
    what = (
        f"Scores are {in_a_row(sorted(metrics))}"
        if metrics
        else "Scores are the share of right answers"
    )
    return f"{what}. The signed number is the gap to the reference variety, in points."
