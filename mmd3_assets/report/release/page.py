"""The report of a corpus or a suite: one HTML page that opens offline."""

from dataclasses import replace
from datetime import date

from mmd3_assets.report.benchmark.data import ReportData
from mmd3_assets.report.benchmark.items import packed_items
from mmd3_assets.report.benchmark.page import sections_of
from mmd3_assets.report.common.page import render_page
from mmd3_assets.report.release.comparison import Comparison
from mmd3_assets.report.release.comparison_views import (
    LEGEND,
    conclusions,
    difference_grids,
    summary_grid,
)
from mmd3_assets.report.release.data import Part, Release
from mmd3_assets.report.release.failures import MODELS_SHOWN, explanations
from mmd3_assets.report.release.overview import overview_of


def render_report(data: ReportData) -> str:
    return render_release(Release.of(data))


def render_release(gate_results: Release, *, no_text: bool = False) -> str:
    """The page. With `no_text` it has labels and categories, but no item, reply or open answer."""
    if no_text:
        gate_results = replace(
            gate_results, parts=list(map(_without_quoting_checks, gate_results.parts))
        )
    comparison = Comparison.of(gate_results)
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
