"""The benchmark's report: one HTML page that opens offline."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from mmd3_assets.audit.error_types import ERROR_TYPES
from mmd3_assets.files.wording import plural
from mmd3_assets.report import confounds, transfer
from mmd3_assets.report.data import ReportData
from mmd3_assets.report.error_tables import error_tables
from mmd3_assets.report.figures import margin_points
from mmd3_assets.report.forest import forest_axis
from mmd3_assets.report.funnel import construction_tables, funnel
from mmd3_assets.report.grid import Grid, Heading, by_model, grouped, legend_of
from mmd3_assets.report.items import OUTCOMES, packed_items
from mmd3_assets.report.page import VERDICT_WORDS, render_page
from mmd3_assets.report.paper import compare_with_paper
from mmd3_assets.report.results import (
    METRICS,
    TASK_NAMES,
    ModelResults,
    Results,
    columns_of,
    results_grid,
    results_of,
)
from mmd3_assets.report.trend import VERSIONS_SHOWN, trends
from mmd3_assets.report.verdicts import verdicts_of
from mmd3_assets.settings.gate import GatePolicy
from mmd3_assets.vocabulary import subset_order

__all__ = ["ReportData", "render_report"]

_DESIGNS = {
    "all": "every evaluated item",
    "shared_targets": "shared targets",
    "paired": "rewrites paired with their sources",
}


@dataclass(frozen=True)
class Panel:
    """One model's tables within a section."""

    name: str
    grids: list[Grid]


def render_report(data: ReportData) -> str:
    results = results_of(data.evidence, data.assessment)
    verdicts = verdicts_of(data.evidence, data.assessment, data.standings)
    by_status = grouped(verdicts.models, lambda model: model.status)
    on_published = data.layout == "published" and results.models
    return render_page(
        "benchmark/page.html.j2",
        title=f"Dialect robustness on {data.corpus}",
        styles=["benchmark/page.css"],
        scripts=["benchmark/items.js"],
        data=data,
        results=results,
        verdicts=verdicts,
        tally={status: by_status[status] for status in VERDICT_WORDS if status in by_status},
        forest_axis=forest_axis,
        design=_DESIGNS[data.policy.design],
        task_grid=_task_grid,
        task_names=TASK_NAMES,
        paper=compare_with_paper(results, data.slices) if on_published else None,
        trends=trends(data, verdicts),
        versions_shown=VERSIONS_SHOWN,
        features_shown=confounds.FEATURES_SHOWN,
        error_types=ERROR_TYPES,
        policy=_policy_facts(data.policy, data.evidence.reference(data.policy.reference)),
        legend=lambda grids: legend_of(grids, data.slices),
        **_model_panels(data, results),
        **_corpus_tables(data),
        **_item_browser(data),
    )


def _task_grid(model: ModelResults, task: str) -> Grid:
    columns = columns_of(model.stages, [task], METRICS)
    if len(model.stages) == 1:
        headings = [Heading(column.metric.capitalize()) for column in columns]
    else:
        headings = [Heading(column.stage, column.metric) for column in columns]
    return results_grid(model, columns, headings, f"{task.upper()}: {TASK_NAMES[task]}")


def _model_panels(data: ReportData, results: Results) -> dict[str, Any]:
    assessment, slices = data.assessment, data.slices
    gaps, within = by_model(assessment.gaps), by_model(assessment.confounds)
    features, tuning = by_model(assessment.feature_effects), by_model(assessment.tuning_effects)
    errors = by_model(data.errors)
    matrices = {model.name: model.transfer for model in results.models}

    def panels(tables: Callable[[str], list[Grid]], names: Iterable[str] = matrices) -> list[Panel]:
        return [Panel(name, grids) for name in names if (grids := tables(name))]

    return {
        "confounds": panels(lambda m: confounds.confound_tables(gaps[m], within[m], slices)),
        "features": panels(lambda m: confounds.feature_tables(features[m], slices)),
        "tuning": panels(lambda m: matrices[m] + transfer.seen_and_unseen(tuning[m], slices)),
        "seeds": transfer.seed_spreads(assessment.seed_spread, slices),
        "errors": panels(lambda m: error_tables(errors[m], slices), list(errors)),
    }


def _corpus_tables(data: ReportData) -> dict[str, Any]:
    checks = list(data.checks.itertuples())
    failed = [check for check in checks if not check.passed]
    tables = [
        funnel(data.games, data.evidence.items, data.slices),
        *construction_tables(data.stats, data.slices),
    ]
    return {
        "corpus_tables": [grid for grid in tables if grid.rows],
        "feature_rates": confounds.feature_rate_table(data.feature_rates, data.slices),
        "failed_checks": sorted(failed, key=lambda check: not check.blocking),
        "passed_checks": [check for check in checks if check.passed],
    }


def _item_browser(data: ReportData) -> dict[str, Any]:
    items, predictions = data.evidence.items, data.evidence.predictions
    return {
        "subsets": [] if items.empty else sorted(items["subset"].unique(), key=subset_order),
        "outcomes": OUTCOMES,
        "packed": "" if items.empty else packed_items(items, predictions, data.evidence.edits),
    }


def _policy_facts(policy: GatePolicy, reference: str) -> dict[str, str]:
    support = policy.support
    return {
        "Reference": reference,
        "Varieties": ", ".join(policy.varieties) or "every native variety",
        "Tasks": ", ".join(policy.tasks).upper() or "every task that a model answered",
        "Judged": f"{policy.metric}, on {_DESIGNS[policy.design]}",
        "Split": "as evaluated" if policy.split == "evaluated" else policy.split,
        "Forms": ", ".join(policy.tuned_on) or "untuned and tuned, as they ran",
        "Margin": f"{margin_points(policy.margin)} points",
        "Support": f"{plural(support.items, 'item')}, {plural(support.clusters, 'speaker pair')}",
        "Baseline": policy.baseline or "the family's last approved version",
        "Allowed regression": f"{margin_points(policy.allowed_regression)} points",
    }
