"""One corpus's statistics, as sections of a report."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Protocol, runtime_checkable

import pandas as pd

from mmd3_assets.files.figures import margin_points
from mmd3_assets.files.wording import in_a_row, plural
from mmd3_assets.gate.slices import judged_metrics
from mmd3_assets.report.corpus import breakdowns, tuning
from mmd3_assets.report.corpus.data import ReportData
from mmd3_assets.report.corpus.replies import judge_table
from mmd3_assets.report.corpus.results import ResultsTable, results_of, task_grid
from mmd3_assets.report.corpus.trend import VERSIONS_SHOWN, trends
from mmd3_assets.report.gate_results import Part
from mmd3_assets.report.grid import Grid, Slices, by_model, legend_of, overview_grids
from mmd3_assets.report.html import Sections
from mmd3_assets.reviews.error_analysis import ERROR_TYPES

_DESIGNS = {
    "all": "every evaluated item",
    "shared_targets": "shared targets",
    "paired": "items paired with their other side",
}


def add_corpus_sections(sections: Sections, part: Part, data: ReportData, *, no_text: bool) -> None:
    assessment = data.assessment
    slices = data.slices
    results = results_of(data)
    within = by_model(data.as_judged(assessment.confounds))

    def panels(
        rows: pd.DataFrame, tables: Callable[[list[Any], Slices], list[Grid]]
    ) -> Mapping[str, list[Grid]]:
        """Each model's tables under its title, with the newest model first."""
        of_model = by_model(rows)
        names = dict.fromkeys([*(model.name for model in results.models), *of_model])
        grids = {data.words.model(name): tables(of_model[name], slices) for name in names}
        return {title: its_grids for title, its_grids in grids.items() if its_grids}

    def confounds(gaps: list[Any], slices: Slices) -> list[Grid]:
        return breakdowns.confound_tables(gaps, within[gaps[0].model], slices) if gaps else []

    checks = data.checks
    if no_text and len(checks):  # A failed check can quote a cell or a request.
        unquoted = checks["message"].where(checks["passed"], "The checks table says why.")
        checks = checks.assign(message=unquoted)
    examples = (
        {} if no_text else breakdowns.feature_examples(data.evidence.items, data.evidence.edits)
    )
    tables = overview_grids(data.corpus, data.tables, slices)
    sections.add(
        "corpus.html.j2",
        data=data,
        results=results,
        task_grid=task_grid,
        judge=judge_table(data.evidence, data.words, slices),
        paper=_beside_paper(data, results),
        labels=panels(data.as_judged(data.table("label_rates")), breakdowns.label_tables),
        confounds=panels(data.as_judged(assessment.gaps), confounds),
        features=panels(
            data.as_judged(assessment.feature_effects), partial(breakdowns.feature_tables, examples)
        ),
        before_after=tuning.before_and_after(assessment, slices)[::-1],
        transfer=panels(assessment.metrics, tuning.transfer_matrices),
        unseen=panels(assessment.tuning_effects, tuning.seen_and_unseen),
        seeds=tuning.seed_spreads(assessment.seed_spread, slices),
        trends=list(trends(part, data)),
        versions_shown=VERSIONS_SHOWN,
        errors=panels(data.table("errors"), breakdowns.error_tables),
        error_types=ERROR_TYPES,
        corpus_tables=[grid for grid in tables if grid.rows],
        feature_rates=breakdowns.feature_rate_table(data.table("feature_rates"), slices),
        checks=list(checks.itertuples()),
        policy=_policy_facts(data),
        legend=partial(legend_of, slices=slices),
    )


def _policy_facts(data: ReportData) -> dict[str, str]:
    policy = data.policy
    support = policy.support
    cluster = data.corpus.terms.cluster
    metrics = [metric.name for metric in judged_metrics(data.corpus, policy)]
    return {
        "Reference": data.corpus.variety_name(data.evidence.reference(policy.reference).name),
        "Varieties": ", ".join(policy.varieties) or "every native variety",
        "Tasks": ", ".join(policy.tasks).upper() or "every task that a model answered",
        "Judged": f"{in_a_row(metrics)}, on {_DESIGNS[policy.design]}",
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
