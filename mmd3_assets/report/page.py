"""A report as one HTML page that opens offline, and as a notebook's cell."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import NamedTuple
from urllib.parse import urlencode

from markupsafe import Markup

from mmd3_assets.files.wording import capitalised
from mmd3_assets.gate.reasons import gravity
from mmd3_assets.gate.result import UNMEASURED, Cause
from mmd3_assets.report.comparison import ModelComparison
from mmd3_assets.report.comparison_tables import comparison_context
from mmd3_assets.report.gate_results import BEST_FIRST, GateResults, Ruling
from mmd3_assets.report.html import Sections, render_cell, render_page
from mmd3_assets.report.items import packed
from mmd3_assets.report.overview import Overview, overview_of
from mmd3_assets.report.slices import legend_for, verdicts_of
from mmd3_assets.stats.failures import Failures

_MODELS_EXPLAINED = 6
_SLICES_EXPLAINED = 6


class Explanation(NamedTuple):
    """The errors behind one shortfall or drop."""

    title: str
    ruling: Ruling
    subset: str
    reference: str
    failures: Failures


def render_report(gate_results: GateResults, *, no_text: bool = False) -> str:
    """The page. With `no_text` it has labels and categories, but no item, reply or open answer."""
    overview = overview_of(gate_results)
    browsed = {} if no_text else {part: part.browsed() for part in gate_results.parts}
    items = {part: Markup(packed(shown)) for part, shown in browsed.items() if len(shown.items)}

    def link_to(ruling: Ruling | None) -> str:
        return _items_link(gate_results, ruling) if ruling and ruling.part in items else ""

    sections = Sections()
    if len(overview.columns) > 1:
        sections.add("comparison.html.j2", **comparison_context(ModelComparison(gate_results)))
    explained = _explanations(gate_results, overview, no_text=no_text)
    sections.add("failures.html.j2", explained=explained, link_to=link_to)
    for number, part in enumerate(gate_results.parts, 1):
        of_part = Sections(f"corpus-{number}-") if gate_results.suite else sections
        verdicts = verdicts_of(part)
        rows = [judged.plotted for model in verdicts for judged in model.slices]
        legend = legend_for(part, rows)
        of_part.add("verdicts.html.j2", part=part, verdicts=verdicts, rows=rows, legend=legend)
        part.add_sections(of_part, no_text=no_text)
        if gate_results.suite:
            sections.add("member.html.j2", part=part, number=number, statistics=of_part.html)
    has_rewrites = any(shown.synthetic for shown in browsed.values())
    sections.add("items.html.j2", items=items, suite=gate_results.suite, has_rewrites=has_rewrites)
    return render_page(
        has_items=bool(items),
        gate_results=gate_results,
        overview=overview,
        sections=sections,
        link_to=link_to,
        no_text=no_text,
        today=date.today(),
    )


def notebook_fragment(gate_results: GateResults, notes: Sequence[str] = ()) -> str:
    plots = {
        (part, model.title): [judged.plotted for judged in model.slices]
        for part in gate_results.parts
        for model in verdicts_of(part, gate_results.models)
    }
    legend = (note for (part, _), rows in plots.items() for note in legend_for(part, rows))
    shown = dict.fromkeys([*legend, *notes])
    return render_cell(overview=overview_of(gate_results), plots=plots, notes=shown)


def _is_a_loss(ruling: Ruling) -> bool:
    row = ruling.row
    if row.verdict == "pass" or row.cause in UNMEASURED or not row.slice.subset:
        return False
    return row.verdict == "block" or row.shortfall > 0


def _items_link(gate_results: GateResults, ruling: Ruling) -> str:
    """The address of the items that a decision's verdict rests on."""
    part, row = ruling
    if not _is_a_loss(ruling):
        return ""
    slice = row.slice
    model, against = part.browsed_as(slice)
    has_pairs = row.design == "paired" and (against or slice.kind == "gap")
    filters = {
        "corpus": part.name if gate_results.suite else "",
        "model": model,
        "subset": slice.subset,
        "task": slice.task,
        "label": row.label,
        "category": row.category,
        "outcome": "lost" if has_pairs and row.shortfall > 0 else "failing",
        "against": against if has_pairs else "",
        **part.item_filters(row),
    }
    return "#items?" + urlencode({name: value for name, value in filters.items() if value})


def _explanations(
    gate_results: GateResults, overview: Overview, *, no_text: bool
) -> dict[str, list[Explanation]]:
    """By model, with the worst model first."""
    worst = sorted(overview.advice, key=lambda advice: -BEST_FIRST.index(advice.status))
    explained = {
        advice.title: list(_of_model(gate_results, advice.model, no_text))
        for advice in worst[:_MODELS_EXPLAINED]
    }
    return {title: cases for title, cases in explained.items() if cases}


def _of_model(gate_results: GateResults, model: str, no_text: bool) -> Iterator[Explanation]:
    losses = filter(_is_a_loss, gate_results.rulings(model))
    by_slice: dict[object, Ruling] = {}
    for ruling in sorted(losses, key=lambda ruling: gravity(ruling.row), reverse=True):
        slice = ruling.row.slice
        if slice.kind != "floor" and ruling.row.cause is not Cause.CANDIDATES:
            key = (ruling.part, slice.kind, slice.form, slice.task, slice.subset)
            by_slice.setdefault(key, ruling)
    for ruling in list(by_slice.values())[:_SLICES_EXPLAINED]:
        part, row = ruling
        part = part.by_metric().get(row.metric, part)
        failures = part.failures(row.slice, no_text=no_text)
        subset, reference = part.words.sides(row.slice)
        title = f"{subset} against {reference}"
        context = gate_results.where(part, row.slice.task)
        if row.slice.baseline:
            context.insert(0, f"in {part.words.variety(row.slice.subset)}")
        if row.slice.tuned_on and model not in part.words.with_one_adapter:
            context.append(f"tuned on {row.slice.tuned_on}")
        if row.slice.baseline or row.slice.subset in part.words.synthetic:
            title = capitalised(title)
        if failures or row.verdict == "block":
            yield Explanation(", ".join([title, *context]), ruling, subset, reference, failures)
