"""The report of a corpus or a suite: one HTML page that opens offline."""

from datetime import date

from mmd3_assets.report.benchmark.data import ReportData
from mmd3_assets.report.benchmark.items import packed_items
from mmd3_assets.report.benchmark.page import sections_of
from mmd3_assets.report.common.page import render_page
from mmd3_assets.report.release import comparison_views as views
from mmd3_assets.report.release.comparison import Comparison
from mmd3_assets.report.release.data import Release
from mmd3_assets.report.release.failures import MODELS_SHOWN, explanations
from mmd3_assets.report.release.overview import overview_of


def render_report(data: ReportData) -> str:
    return render_release(Release.of(data))


def render_release(release: Release) -> str:
    comparison = Comparison.of(release)
    has_rivals = len(comparison.entrants) > 1
    return render_page(
        "release/page.html.j2",
        title=f"Release report: {release.title}",
        styles=["benchmark/page.css"],
        scripts=["benchmark/items.js"],
        release=release,
        today=release.parts[0].data.today if release.parts else date.today(),
        overview=overview_of(release),
        explanations=explanations(release),
        explained_models=MODELS_SHOWN,
        conclusions=views.conclusions(comparison) if has_rivals else [],
        summary=views.summary_grid(comparison) if has_rivals else None,
        differences=views.difference_grids(comparison) if has_rivals else [],
        differences_legend=views.LEGEND,
        corpora=[
            (part, sections_of(part.data, f"corpus-{number}-" if release.suite else ""))
            for number, part in enumerate(release.parts, 1)
        ],
        packed=[
            (part, packed_items(part.data.evidence, part.data.policy.reference))
            for part in release.parts
            if not part.data.evidence.items.empty
        ],
    )
