"""The first screen of every report: who may ship, who is best, why, and one table of scores."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from mmd3_assets.corpora.varieties import plain_name
from mmd3_assets.files.figures import points, with_percent_sign
from mmd3_assets.files.frames import grouped
from mmd3_assets.files.wording import capitalised, in_a_row
from mmd3_assets.gate.reasons import leading, short_reason
from mmd3_assets.gate.result import SIGNED_OFF, USELESS, Cause, Decision
from mmd3_assets.report.advice import Advice, advice_on
from mmd3_assets.report.gate_results import BEST_FIRST, GateResults, Part
from mmd3_assets.stats.rivals import Entrant
from mmd3_assets.vocabulary import subset_order

_MOST_VARIETIES = 12  # Of one task.


class Place(NamedTuple):
    """A row of the table: one variety on one task."""

    part: Part
    task: str
    subset: str

    @property
    def variety(self) -> str:
        name = plain_name(self.subset, self.part.words.names)
        return f"Synthetic {name}" if self.part.source(self.subset) else name


class CellResult(NamedTuple):
    """How one entrant did in one place."""

    value: float
    gap: float | None  # None for a reference.
    deciding: Decision | None = None
    cause: Cause | None = None  # That of its gap, where the policy judges one.


class Score(NamedTuple):
    text: str = "–"
    gap: str = ""
    verdict: str = ""
    note: str = ""  # What decided, where the gap did not.


class Line(NamedTuple):
    place: Place
    group: str  # The corpus and task.
    note: str
    scores: dict[Entrant, Score]

    def score(self, entrant: Entrant) -> Score:
        return self.scores.get(entrant, Score())


@dataclass(frozen=True)
class Overview:
    headline: str  # Empty for one model, whose own sentence says it.
    advice: list[Advice]  # The best first.
    columns: dict[Entrant, str]  # With their titles.
    lines: list[Line]
    legend: str
    notices: list[str]  # That the data is a sample.
    warnings: list[str]
    is_of_suite: bool
    is_demonstration: bool

    def status(self, entrant: Entrant) -> str:
        return next(advice.status for advice in self.advice if advice.model == entrant.model)


def overview_of(gate_results: GateResults) -> Overview:
    cells = cell_results(gate_results)
    models = best_first(gate_results, cells)
    headline = _headline(gate_results, models, cells)
    parts = [shown for part in gate_results.parts for shown in part.by_metric().values() or [part]]
    if len(parts) > len(gate_results.parts):
        cells = cell_results(gate_results, parts)
    lines = []
    for (part, task), places in grouped(cells, lambda place: place[:2]).items():
        group = ": ".join(gate_results.where(part, task))
        for place in _worth_showing(places, cells):
            scores = {entrant: _score(place, cell) for entrant, cell in cells[place].items()}
            lines.append(Line(place, capitalised(group), _note(place, cells[place]), scores))
    return Overview(
        headline=headline,
        advice=[advice_on(gate_results, model) for model in models],
        columns={
            entrant: gate_results.entrant_title(entrant)
            for model in models
            for entrant in gate_results.entrants(model)
        },
        lines=lines,
        legend=_legend(parts, left_out=len(cells) - len(lines)),
        notices=gate_results.notices,
        is_demonstration=gate_results.is_demonstration,
        is_of_suite=bool(gate_results.suite),
        warnings=[*_warnings(gate_results)],
    )


def _warnings(gate_results: GateResults) -> Iterator[str]:
    for member in gate_results.missing:
        advisory = ", and is advisory" if member.advisory else ""
        yield f"{member.title} is left out{advisory}. {member.problem}"
    for part in gate_results.parts:
        guesses = (r.reference.name for r in part.results.values() if r.reference.is_guess)
        for name in dict.fromkeys(guesses):
            where = f" for {part.title}" if gate_results.suite else ""
            yield (
                f"No reference is named{where}, so it is {name}, the largest. Name the "
                f"best-served variety {part.words.naming_reference}."
            )


Cells = dict[Place, dict[Entrant, CellResult]]


def cell_results(gate_results: GateResults, parts: Sequence[Part] = ()) -> Cells:
    """How each entrant did in each place. Each task's reference comes first."""
    by_place: Cells = {}
    entrants = [
        entrant for model in gate_results.models for entrant in gate_results.entrants(model)
    ]
    for part in parts or gate_results.parts:
        of_part: Cells = {}
        for entrant in entrants:
            for place, cell in _results_on(part, entrant):
                of_part.setdefault(place, {})[entrant] = cell
        ranks = {
            place: (
                place.task,
                not _is_reference(cells),
                bool(part.source(place.subset)),
                subset_order(place.subset),
            )
            for place, cells in of_part.items()
        }
        by_place |= {place: of_part[place] for place in sorted(of_part, key=ranks.__getitem__)}
    return by_place


def best_first(gate_results: GateResults, cells: Cells) -> list[str]:
    """By verdict, and then by score. Those that only guess come last."""
    means = _mean_scores(gate_results.models, cells)

    def rank(model: str) -> tuple[int, float]:
        status = gate_results.status(model)
        causes = (ruling.row.cause for ruling in gate_results.rulings(model))
        is_useless = status == "review" and any(cause in USELESS for cause in causes)
        return len(BEST_FIRST) if is_useless else BEST_FIRST.index(status), -means[model]

    return sorted(gate_results.models, key=rank)


def _mean_scores(models: Sequence[str], cells: Cells) -> dict[str, float]:
    """Each model's mean, with higher as better, over the places where all have a score."""
    by_model: dict[str, dict[Place, list[float]]] = {model: {} for model in models}
    for place, in_place in cells.items():
        for entrant, cell in in_place.items():
            counts = cell.deciding or not place.part.source(place.subset)
            if counts and not math.isnan(cell.value):
                value = place.part.metric.sign * cell.value
                by_model[entrant.model].setdefault(place, []).append(value)
    scored = {model: scores for model, scores in by_model.items() if scores}
    shared = [place for place in cells if all(place in scores for scores in scored.values())]
    return dict.fromkeys(models, -math.inf) | {
        model: fmean(fmean(scores[place]) for place in shared or scores)
        for model, scores in scored.items()
    }


def _headline(gate_results: GateResults, models: Sequence[str], cells: Cells) -> str:
    if len(models) < 2 or gate_results.is_demonstration:
        return ""
    ready = [model for model in models if gate_results.status(model) in ("pass", SIGNED_OFF)]
    if not ready:
        highest = f" {_highest(gate_results, models, cells)}." if cells else ""
        return f"None of the {len(models)} models is ready to ship.{highest}"
    can_ship = f"{len(ready)} of {len(models)} models can ship"
    best = gate_results.model_title(ready[0])
    if len(ready) == 1:
        return f"{can_ship}: {best}."
    rivals = [model for model in ready if gate_results.status(model) == "pass"] or ready
    if len(rivals) == 1:
        return f"{can_ship}. Only {best} needs no sign-off."
    among = " of those that need no sign-off" if len(rivals) < len(ready) else " of them"
    return f"{can_ship}. {_highest(gate_results, rivals, cells)}{among}."


def _highest(gate_results: GateResults, rivals: Sequence[str], cells: Cells) -> str:
    """It calls none the best, since only a comparison on the same items can prove that."""
    means = _mean_scores(gate_results.models, cells)
    top = max(means[model] for model in rivals)
    level = [gate_results.model_title(m) for m in rivals if math.isclose(means[m], top)]
    return f"{in_a_row(level)} {'scores' if len(level) == 1 else 'tie as'} highest"


def _results_on(part: Part, entrant: Entrant) -> Iterator[tuple[Place, CellResult]]:
    result = part.results.get(entrant.model)
    if result is None:
        return
    in_form = [row for row in result.decisions if row.slice.form == entrant.form]
    by_cell = grouped(in_form, lambda row: (row.slice.task, row.slice.subset))
    gaps = [
        row
        for row in (*in_form, *result.shown)
        if row.slice.kind == "gap" and row.is_whole
        if row.metric in (part.metric.name, row.slice.task)
    ]
    own_gaps = grouped(gaps, lambda row: (row.slice.task, row.slice.subset))
    references = grouped(gaps, lambda row: (row.slice.task, row.slice.reference))
    for task, subset in dict.fromkeys([*references, *by_cell]):
        gap = leading(own_gaps.get((task, subset), ()))
        sides = [(gap.value, gap)] if gap else []
        sides = sides or [(row.reference_value, row) for row in references.get((task, subset), ())]
        # Where gaps rest on different pairs, the reference shows its score on all its items.
        values = {round(value, 12) for value, row in sides if row.supported}
        value = values.pop() if len(values) == 1 else part.score(entrant, task, subset)
        size = None
        if gap:
            size = math.nan if math.isnan(value) else gap.gap
        # A reference has no verdict of its own, unless a drop or a floor holds the model up.
        telling = (
            row
            for row in by_cell.get((task, subset), ())
            if row.slice.kind == "gap" or row.verdict != "pass"
        )
        if subset:
            cell = CellResult(value, size, leading(telling), gap.cause if gap else None)
            yield Place(part, task, subset), cell
    for (task, subset), unjudged in part.unjudged_gaps(entrant).items():
        if (task, subset) not in own_gaps and task in (judged for judged, _ in references):
            yield Place(part, task, subset), CellResult(part.score(entrant, task, subset), unjudged)


def _worth_showing(places: Sequence[Place], cells: Cells) -> list[Place]:
    """Of very many varieties, the reference and those that are furthest from a pass."""
    if len(places) <= _MOST_VARIETIES:
        return list(places)

    def rank(place: Place) -> tuple[bool, int, float]:
        first = leading(cell.deciding for cell in cells[place].values() if cell.deciding)
        severity = BEST_FIRST.index(first.verdict) if first else -1
        shortfall = first.shortfall if first and first.supported else -math.inf
        return _is_reference(cells[place]), severity, shortfall

    return sorted(places, key=rank, reverse=True)[:_MOST_VARIETIES]


def _score(place: Place, cell: CellResult) -> Score:
    part, _, subset = place
    gap = "" if cell.gap is None or math.isnan(cell.gap) else points(cell.gap)
    text = with_percent_sign(cell.value)
    row = cell.deciding
    if row is None:
        unjudged = "does not block" if subset in part.rewrites else "not judged"
        return Score(text, gap, note=unjudged if gap else "")
    if row.cause is Cause.SAMPLE:
        return Score(text, gap)
    return Score(
        text, gap, row.verdict, "" if row.verdict == "pass" else short_reason(row, part.words)
    )


def _is_reference(cells: dict[Entrant, CellResult]) -> bool:
    return all(cell.gap is None for cell in cells.values())


def _note(place: Place, cells: dict[Entrant, CellResult]) -> str:
    return place.part.source(place.subset) or ("reference" if _is_reference(cells) else "")


def _legend(parts: Sequence[Part], left_out: int) -> str:
    meanings = in_a_row([part.meaning for part in parts])
    legend = f"A score is {meanings}. The signed number is the gap, in points."
    return f"{legend} {left_out:,} milder rows are left out." if left_out else legend
