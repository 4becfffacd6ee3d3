"""One corpus's statistics, as sections of a report."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol, runtime_checkable

from markupsafe import Markup

from mmd3_assets.files.frames import grouped
from mmd3_assets.files.wording import plural
from mmd3_assets.report.benchmark.breakdowns import (
    FEATURES_SHOWN,
    LABELS_SHOWN,
    confound_tables,
    error_tables,
    feature_rate_table,
    feature_tables,
    label_tables,
)
from mmd3_assets.report.benchmark.data import ReportData
from mmd3_assets.report.benchmark.grid import (
    Grid,
    Heading,
    Slices,
    by_model,
    legend_of,
    overview_grids,
)
from mmd3_assets.report.benchmark.results import (
    ModelResults,
    ResultsTable,
    columns_of,
    results_grid,
    results_of,
)
from mmd3_assets.report.benchmark.tuning import before_and_after, seed_spreads, seen_and_unseen
from mmd3_assets.report.benchmark.verdicts import VERSIONS_SHOWN, trends, verdicts_of
from mmd3_assets.report.figures import margin_points
from mmd3_assets.report.html import VERDICT_WORDS, forest_axis, forest_plot, render_fragment
from mmd3_assets.reviews.error_analysis import ERROR_TYPES
from mmd3_assets.tasks.task import Task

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


class Sections(NamedTuple):
    links: list[tuple[str, str]]  # Each section's id and name.
    html: Markup
    provenance: Markup


def sections_of(data: ReportData, prefix: str = "") -> Sections:
    """The sections that have data. `prefix` keeps the ids of a suite's corpora apart."""
    results = results_of(data.evidence, data.assessment)
    verdicts = verdicts_of(data)
    by_status = grouped(verdicts.models, lambda model: model.status)
    shown: dict[str, Any] = {
        "verdicts": verdicts,
        "results": results,
        "paper": _beside_paper(data, results),
        "trends": trends(data, verdicts),
        "before_after": before_and_after(data.assessment, data.slices)[::-1],
        **_model_panels(data, results),
        **_corpus_tables(data),
    }
    of_data = ("corpus_tables", "failed_checks", "passed_checks")
    sections = [
        ("before_after", "Before and after", shown["before_after"]),
        ("verdicts", "Verdicts", verdicts.models),
        ("results", "Results", results.models),
        ("paper", "The paper", shown["paper"]),
        ("labels", "Labels", shown["labels"]),
        ("confounds", "Confounds", shown["confounds"] or shown["features"]),
        ("tuning", "Tuning", shown["tuning"] or shown["seeds"]),
        ("trend", "Trend", shown["trends"]),
        ("errors", "Errors", shown["errors"]),
        ("data", "Data and checks", shown["feature_rates"].rows or any(map(shown.get, of_data))),
    ]
    render = partial(
        render_fragment,
        prefix=prefix,
        data=data,
        tally={status: by_status[status] for status in VERDICT_WORDS if status in by_status},
        forest_axis=forest_axis,
        forest_plot=forest_plot,
        design=_design(data),
        task_grid=_task_grid,
        terms=data.corpus.terms,
        metric=data.corpus.metrics[data.policy.metric],
        versions_shown=VERSIONS_SHOWN,
        labels_shown=LABELS_SHOWN,
        features_shown=FEATURES_SHOWN,
        error_types=ERROR_TYPES,
        policy=_policy_facts(data),
        legend=lambda grids: legend_of(grids, data.slices),
        **shown,
    )
    links = [(name, title) for name, title, content in sections if content]
    html = Markup("").join(render(f"benchmark/{name}.html.j2") for name, _ in links)
    return Sections(links, html, render("benchmark/provenance.html.j2"))


def _design(data: ReportData) -> str:
    are_real = data.policy.design == "paired" and data.evidence.has_pairs
    return "the same items in both varieties" if are_real else _DESIGNS[data.policy.design]


def _task_grid(model: ModelResults, task: Task) -> Grid:
    columns = columns_of(model.stages, [task])
    if len(model.stages) == 1:
        headings = [Heading(column.metric.capitalize()) for column in columns]
    else:
        headings = [Heading(column.stage, column.metric) for column in columns]
    return results_grid(model, columns, headings, f"{task.name.upper()}: {task.summary}")


def _model_panels(data: ReportData, results: ResultsTable) -> dict[str, Any]:
    assessment = data.assessment
    slices = data.slices
    gaps = by_model(assessment.gaps)
    within = by_model(assessment.confounds)
    features = by_model(assessment.feature_effects)
    tuning = by_model(assessment.tuning_effects)
    errors = by_model(data.table("errors"))
    rates = by_model(data.table("label_rates"))
    matrices = {model.name: model.transfer for model in results.models}

    def panels(tables: Callable[[str], list[Grid]], names: Iterable[str] = matrices) -> list[Panel]:
        every = (Panel(name, tables(name)) for name in names)
        return [panel for panel in every if panel.grids]

    return {
        "confounds": panels(lambda model: confound_tables(gaps[model], within[model], slices)),
        "labels": panels(lambda model: label_tables(rates[model], slices)),
        "features": panels(lambda model: feature_tables(features[model], slices)),
        "tuning": panels(lambda model: matrices[model] + seen_and_unseen(tuning[model], slices)),
        "seeds": seed_spreads(assessment.seed_spread, slices),
        "errors": panels(lambda model: error_tables(errors[model], slices), list(errors)),
    }


def _corpus_tables(data: ReportData) -> dict[str, Any]:
    checks = list(data.checks.itertuples())
    failed = [check for check in checks if not check.passed]
    tables = overview_grids(data.corpus, data.tables, data.slices)
    return {
        "corpus_tables": [grid for grid in tables if grid.rows],
        "feature_rates": feature_rate_table(data.table("feature_rates"), data.slices),
        "failed_checks": sorted(failed, key=lambda check: not check.blocking),
        "passed_checks": [check for check in checks if check.passed],
    }


def _policy_facts(data: ReportData) -> dict[str, str]:
    policy = data.policy
    support = policy.support
    cluster = data.corpus.terms.cluster
    return {
        "Reference": data.corpus.variety_name(data.evidence.reference(policy.reference).name),
        "Varieties": ", ".join(policy.varieties) or "every native variety",
        "Tasks": ", ".join(policy.tasks).upper() or "every task that a model answered",
        "Judged": f"{policy.metric}, on {_design(data)}",
        "Split": "as evaluated" if policy.split == "evaluated" else policy.split,
        "Forms": ", ".join(policy.tuned_on) or "untuned and tuned, as they ran",
        "Margin": f"{margin_points(policy.margin)} points",
        "Minimum score": f"{margin_points(policy.min_score)}%" if policy.min_score else "none",
        "Support": f"{plural(support.items, 'item')}, {plural(support.clusters, cluster)}",
        "Baseline": policy.baseline or "the family's last approved version, else its previous one",
        "Allowed regression": f"{margin_points(policy.allowed_regression)} points",
    }


@runtime_checkable
class HasPublishedFigures(Protocol):
    """A corpus whose report has a section on the figures that were published with it."""

    def beside_paper(self, results: ResultsTable, slices: Slices) -> object | None: ...


def _beside_paper(data: ReportData, results: ResultsTable) -> object | None:
    if results.models and isinstance(data.corpus, HasPublishedFigures):
        return data.corpus.beside_paper(results, data.slices)
    return None
