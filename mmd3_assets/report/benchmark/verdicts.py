"""Each model's verdict in words, the slices behind it, and a family's trend over its versions."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from mmd3_assets.corpora.corpus import Terms
from mmd3_assets.files.frames import grouped
from mmd3_assets.files.wording import plural
from mmd3_assets.gate.reasons import (
    compared_with,
    part_names,
    rate_name,
    reason,
    sign_off_note,
    verdict_reason,
)
from mmd3_assets.gate.result import Decision, Result
from mmd3_assets.gate.tables import NO_EARLIER
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.report.benchmark.data import ReportData
from mmd3_assets.report.benchmark.grid import (
    Grid,
    Heading,
    Slices,
    by_model,
    difference,
    legend_of,
    marks_of,
)
from mmd3_assets.report.benchmark.results import newest_first
from mmd3_assets.report.figures import count, interval, is_defined, percent, points
from mmd3_assets.report.html import ForestRow, shown_verdict
from mmd3_assets.stats.cell_pairs import OWN, UNTUNED, protocol_differences
from mmd3_assets.stats.intervals import margin_to_show
from mmd3_assets.vocabulary import subset_order

VERSIONS_SHOWN = 8


@dataclass(frozen=True)
class JudgedSlice:
    plotted: ForestRow
    reason: str
    details: str  # Both sides' scores, and what this much evidence can show.
    kind: str  # gap, regression or floor
    is_whole: bool


@dataclass(frozen=True, eq=False)
class ModelVerdict:
    name: str
    status: str  # pass, block, review or signed-off
    reason: str
    compared: str
    notes: list[str]
    slices: list[JudgedSlice]


@dataclass(frozen=True)
class Verdicts:
    models: list[ModelVerdict]  # Newest first.
    legend: list[str]
    notice: str

    @property
    def rows(self) -> list[ForestRow]:
        return [judged.plotted for model in self.models for judged in model.slices]


def verdicts_of(data: ReportData, names: Collection[str] | None = None) -> Verdicts:
    """The verdicts of the named models, or of all."""
    results = {
        name: result for name, result in data.results.items() if names is None or name in names
    }
    gaps = data.assessment.gaps
    on_shared = gaps[(gaps["design"] == "shared_targets") & (gaps["metric"] == data.policy.metric)]
    shared = {_compared(gap): gap for gap in on_shared.itertuples()}
    models = [
        ModelVerdict(
            result.model,
            result.status,
            verdict_reason(result, data.words),
            compared_with(result, NO_EARLIER),
            [note for note in (sign_off_note(result), _guess(result)) if note],
            [_judged(decision, result, data, shared) for decision in result.decisions],
        )
        for result in (results[version.name] for version in newest_first(data.evidence, results))
    ]
    rows = [judged.plotted for model in models for judged in model.slices]
    return Verdicts(models, forest_legend(rows, data.slices), data.corpus.notice)


def forest_legend(rows: list[ForestRow], slices: Slices) -> list[str]:
    labels = (f"{row.label} {row.group}" for row in rows)
    return slices.legend(labels, (row.marks + row.beside for row in rows))


def _guess(result: Result) -> str:
    if not result.reference.is_guess:
        return ""
    return (
        f"The reference is {result.reference.name}, the largest variety. To choose another, set "
        "reference under [gate] in mmd3.toml."
    )


def _judged(
    decision: Decision, result: Result, data: ReportData, shared: Mapping[tuple[str, ...], Any]
) -> JudgedSlice:
    slice = decision.slice
    slices = data.slices
    against = {
        "gap": slices.label(slice.reference),
        "regression": slice.baseline_name,
        "floor": "the minimum score",
    }[slice.kind]
    if data.corpus.policy.design == "paired" and (slice.kind, decision.design) == ("gap", "all"):
        form = "on all items"
    elif slice.form == UNTUNED:
        form = ""
    elif slice.form == OWN:
        form = "each tuned on itself"
    else:
        form = f"tuned on {slices.label(slice.form)}"
    label = f"{slices.label(slice.subset)} {slice.task.upper()}".strip()
    is_plain_gap = slice.kind == "gap" and decision.is_whole
    plotted = ForestRow(
        label=", ".join(filter(None, (label, *part_names(decision)))),
        gap=decision.gap,
        low=decision.low,
        high=decision.high,
        verdict=shown_verdict(decision.verdict, provisional=decision.is_provisional),
        group=", ".join(filter(None, [f"against {against}" if against else "", form])),
        marks=slices.gap_marks(slice),
        n=decision.n,
        margin=decision.margin,
        beside=_shared_gap(shared.get(_compared(slice))) if is_plain_gap else "",
        # Where only a proven shortfall counts, the bad end decides nothing.
        worst=math.nan if decision.is_strict else decision.sign * decision.worst_gap,
        higher_is_better=decision.sign > 0,
    )
    why = reason(decision, data.words, result.holds)
    details = _details(decision, data.corpus.terms)
    return JudgedSlice(plotted, why, details, slice.kind, decision.is_whole)


def _compared(row: Any) -> tuple[str, ...]:
    return row.model, row.tuned_on, row.subset, row.task, row.reference_tuned_on


def _shared_gap(row: Any) -> str:
    if row is None or not is_defined(row.gap):
        return ""
    bounds = interval(row.low, row.high, signed=True) or "(no interval)"
    return f"{points(row.gap)}{marks_of(row)} {bounds}, n = {count(row.n)}"


def _details(decision: Decision, terms: Terms) -> str:
    sentences = []
    if is_defined(decision.value) and is_defined(decision.reference_value):
        among = f" from {plural(decision.clusters, terms.cluster)}" if decision.clusters else ""
        sentences.append(
            f"{rate_name(decision.metric, '').capitalize()} {percent(decision.value)} against "
            f"{percent(decision.reference_value)}, n = {count(decision.n)}{among}."
        )
    if is_defined(decision.detectable_gap):
        sentences.append(f"Smallest detectable gap: {percent(decision.detectable_gap)} points.")
    # A review's reason names this margin itself, where a margin would help.
    has_margin = is_defined(decision.passing_margin) and not decision.is_strict
    if decision.verdict != "review" and has_margin:
        rounded_up = margin_to_show(decision.passing_margin)
        sentences.append(f"Smallest margin that would pass: {percent(rounded_up)} points.")
    return " ".join(sentences)


@dataclass(frozen=True)
class Trend:
    name: str  # The family's.
    versions: int
    verdicts: list[ModelVerdict]
    rows: list[ForestRow]
    changes: list[Grid]
    legend: list[str]


def trends(data: ReportData, verdicts: Verdicts) -> list[Trend]:
    """For each family with several versions, the latest ones, oldest first."""
    by_name = {model.name: model for model in verdicts.models}
    gaps = by_model(data.assessment.gaps)
    families = grouped(newest_first(data.evidence, by_name), lambda version: version.family)
    family_trends = []
    for family, versions in families.items():
        if len(versions) < 2:
            continue
        versions.sort(key=lambda version: (version.registered_at, version.name))
        shown = versions[-VERSIONS_SHOWN:]
        rows = [
            replace(
                judged.plotted,
                label=version.name,
                note=_version_note(version, shown[-1]),
                group=f"{judged.plotted.label} {judged.plotted.group}",
                # A version that lost on every variety has no gap, and must not look like a pass.
                verdict=by_name[version.name].status,
                beside="",
                worst=math.nan,
            )
            for version in shown
            for judged in by_name[version.name].slices
            if judged.kind == "gap" and judged.is_whole
        ]
        by_slice = grouped(rows, lambda row: row.group).values()
        changes = _changes([gap for version in shown for gap in gaps[version.name]], data.slices)
        legend = dict.fromkeys(legend_of(changes, data.slices) + forest_legend(rows, data.slices))
        ordered = [row for slice_rows in by_slice for row in slice_rows]
        standing = [by_name[version.name] for version in shown]
        family_trends.append(Trend(family, len(versions), standing, ordered, changes, list(legend)))
    return family_trends


def _version_note(version: ModelVersion, latest: ModelVersion) -> str:
    other = protocol_differences(version, latest, tuned=True)
    parts = [version.registered_at[:10], f"other {', '.join(other)}" if other else ""]
    return ", ".join(filter(None, parts))


def _changes(gaps: list[Any], slices: Slices) -> list[Grid]:
    paired = (gap for gap in gaps if (gap.comparison, gap.metric) == ("version", "accuracy"))
    grids = []
    for task, rows in sorted(grouped(paired, lambda gap: gap.task).items()):
        grid = Grid(f"Change in {task.upper()} accuracy, on the same items", "Version")
        subsets = sorted({gap.subset for gap in rows}, key=subset_order)
        grid.columns = dict.fromkeys(Heading(slices.label(subset)) for subset in subsets)
        for gap in rows:
            tuned = f", tuned on {slices.label(gap.tuned_on)}" if gap.tuned_on else ""
            label = Heading(gap.model, f"minus {gap.reference_model}{tuned}")
            figure = difference(gap, slices.gap_marks(gap), f"n = {count(gap.n)}")
            grid.put(label, slices.label(gap.subset), figure)
        grids.append(grid)
    return grids
