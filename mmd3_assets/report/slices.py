"""A model's decisions as rows of a forest plot, each with its reason and figures."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from mmd3_assets.files.figures import is_defined, percent
from mmd3_assets.gate.reasons import compared_with, gravity, reason, sign_off_note
from mmd3_assets.gate.result import Decision, Result
from mmd3_assets.gate.words import OF_REPLIES, part_names
from mmd3_assets.report.forest import ForestRow
from mmd3_assets.report.gate_results import Part
from mmd3_assets.stats.cell_pairs import OWN, UNTUNED
from mmd3_assets.stats.intervals import margin_to_show

_MOST_SLICES = 40


class JudgedSlice(NamedTuple):
    plotted: ForestRow
    reason: str
    details: str  # What this much evidence can show.


@dataclass(frozen=True, eq=False)
class ModelVerdict:
    title: str
    status: str
    notes: list[str]
    slices: list[JudgedSlice]


def verdicts_of(part: Part, models: Collection[str] | None = None) -> list[ModelVerdict]:
    """The verdicts of the named models, or of all, with the newest first."""
    results = reversed(part.results.values())
    return [_verdict(part, result) for result in results if not models or result.model in models]


def legend_for(part: Part, rows: Iterable[ForestRow]) -> list[str]:
    shown = list(rows)
    labels = (f"{row.label} {row.group}" for row in shown)
    return part.legend(labels, (row.marks + row.beside for row in shown))


def plotted(part: Part, decision: Decision) -> ForestRow:
    slice = decision.slice
    against = {
        "gap": part.label(slice.reference),
        "regression": part.words.baseline(slice),
        "floor": "the minimum score" if decision.sign > 0 else "the most allowed",
    }[slice.kind]
    form = f"tuned on {part.label(slice.form)}"
    if slice.form in ("", UNTUNED) or slice.model in part.words.with_one_adapter:
        form = ""
    elif slice.form == OWN:
        form = "each tuned on itself"
    design = "on all items" if _is_beside_pairs(part, decision) else ""
    # A metric of free replies is among the decision's own names.
    heading = "" if decision.metric in OF_REPLIES else part.heading(slice.task).lower()
    task = slice.task.upper() if slice.task in part.words.goals else heading
    label = f"{part.label(slice.subset) or 'No variety'} {task}".strip()
    # A drop that is merely unproven has earned no green, and gets none.
    is_unproven = decision.is_provisional and decision.verdict == "pass"
    if not decision.supported and not part.marks(decision):
        decision = decision._replace(gap=math.nan, low=math.nan, high=math.nan, worst_gap=math.nan)
    return ForestRow(
        label=", ".join([label, *part_names(decision)]),
        gap=decision.gap,
        low=decision.low,
        high=decision.high,
        verdict="" if is_unproven else decision.verdict,
        group=", ".join(filter(None, [f"against {against}", form, design])),
        marks=part.marks(decision),
        n=decision.n,
        limit=-decision.sign * decision.margin,
        higher_is_better=decision.sign > 0,
        beside=part.beside(decision),
        # Where only a proven shortfall counts, the bad end decides nothing.
        worst=math.nan if decision.is_strict else decision.sign * decision.worst_gap,
    )


def _verdict(part: Part, result: Result) -> ModelVerdict:
    gravest = sorted(result.decisions, key=gravity, reverse=True)
    # Two labels give each rate two names, and it is shown under one.
    rates = {
        (row.slice, row.design, row.view, row.claim, OF_REPLIES.get(row.metric)): row
        for row in reversed(gravest)
    }
    shown = set(map(id, sorted(rates.values(), key=gravity, reverse=True)[:_MOST_SLICES]))
    slices = [
        JudgedSlice(plotted(part, row), reason(row, part.words, result.holds), _details(row))
        for row in result.decisions
        if id(row) in shown
    ]
    groups = list(dict.fromkeys(judged.plotted.group for judged in slices))
    slices.sort(key=lambda judged: groups.index(judged.plotted.group))
    notes = [part.about(result.model), sign_off_note(result), compared_with(result, part.words)]
    if len(rates) > len(slices):
        notes.append(f"These are the {len(slices)} gravest of {len(rates):,} comparisons.")
    return ModelVerdict(
        part.words.model(result.model), result.status, [*filter(None, notes)], slices
    )


def _is_beside_pairs(part: Part, decision: Decision) -> bool:
    """Whether it is on all items, where the same gap may be judged on pairs too."""
    return part.has_pairs and (decision.slice.kind, decision.design) == ("gap", "all")


def _details(decision: Decision) -> str:
    sentences = []
    if is_defined(decision.detectable_gap):
        sentences.append(f"Smallest detectable gap: {percent(decision.detectable_gap)} points.")
    # A review's reason names this margin itself, where a margin would help.
    has_margin = is_defined(decision.passing_margin) and not decision.is_strict
    if decision.verdict != "review" and has_margin:
        rounded_up = margin_to_show(decision.passing_margin)
        sentences.append(f"Smallest margin that would pass: {percent(rounded_up)} points.")
    return " ".join(sentences)
