"""The report, and the stored tables and facts that it gathers."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import asdict
from typing import Any

import pandas as pd

from mmd3_assets.checks.finding import Finding
from mmd3_assets.files.frames import text, typed_frame
from mmd3_assets.gate.tables import Assessment, restored
from mmd3_assets.models.providers import provider_of
from mmd3_assets.models.registry import Registry, partition_key
from mmd3_assets.pipeline.models import REPLY_SECONDS
from mmd3_assets.pipeline.stage import Output, Reads, Stage, findings_of, own_stages
from mmd3_assets.pipeline.stages.adapters import Adapters
from mmd3_assets.pipeline.stages.predictions import Predictions, models_not_applicable
from mmd3_assets.pipeline.stages.results import (
    Gaps,
    Gate,
    Metrics,
    corpus_tables,
    read_evidence,
    sign_offs,
)
from mmd3_assets.pipeline.stages.scores import Scores, check_scores
from mmd3_assets.pipeline.stages.tuned_predictions import TunedPredictions
from mmd3_assets.pipeline.workspace import Partition, Table, Workspace, split_problem
from mmd3_assets.process.environment import installed_version
from mmd3_assets.report.charts import forest_markdown
from mmd3_assets.report.corpus.data import ReportData, Usage
from mmd3_assets.report.corpus.part import results_on
from mmd3_assets.report.page import render_report
from mmd3_assets.stats.evidence import Evidence
from mmd3_assets.storage import FORMAT_VERSION
from mmd3_assets.storage.atomic import AnyPath, is_whole_page, write_atomically
from mmd3_assets.vocabulary import subset_order

_LIBRARIES = ("dagster", "torch", "transformers", "sentence-transformers", "spacy")


class Report(Stage):
    """One HTML page that opens offline: who can ship, why not, the statistics and every item."""

    name = "report"
    # The corpus adds each of its own stages that has checks or exports, the items among them.
    reads = (*map(Reads, (Scores, Metrics, Gaps, Gate)), Reads(Adapters, even_if_failing=True))

    def inputs(self, work: Workspace, partition: Partition) -> object:
        findings = [(table, asdict(finding)) for table, finding in all_findings(work)]
        gate = work.manifest("gate")
        about_models = models_not_applicable(work), usage_by_model(work)
        return findings, gate.inputs if gate else None, _provenance(work), about_models

    def is_fresh(self, work: Workspace, partition: Partition) -> bool:
        return super().is_fresh(work, partition) and is_whole_page(report_path(work))

    def make(self, work: Workspace, partition: Partition) -> Output:
        data = report_data(work, read_evidence(work, with_edits=True), read_assessment(work))
        gate_results = results_on(data)
        page = render_report(gate_results).encode()
        write_atomically(report_path(work), page)
        rows = [(name, result.verdict) for name, result in data.results.items()]
        return Output(
            {"rows": typed_frame(rows, text("model verdict"))},
            facts={"path": str(report_path(work)), "bytes": len(page)},
            previews={"gaps": forest_markdown(gate_results.parts[0])},
        )


def report_data(work: Workspace, evidence: Evidence, assessment: Assessment) -> ReportData:
    return ReportData(
        evidence=evidence,
        assessment=assessment,
        policy=work.policy,
        sign_offs=sign_offs(work).all(),
        tables=corpus_tables(work),
        checks=checks_table(work),
        provenance=_provenance(work),
        not_applicable=models_not_applicable(work),
        usage=usage_by_model(work),
        program=work.settings.program,
    )


def report_path(work: Workspace) -> AnyPath:
    return work.store.file("reports", f"{work.corpus.name}.html")


def read_assessment(work: Workspace) -> Assessment:
    gaps = work.parts("gaps")
    results = restored(work.read("gate", part="results"))
    return Assessment(metrics=work.read("metrics"), gaps=gaps.pop("rows"), results=results, **gaps)


def data_findings(work: Workspace) -> Iterator[tuple[Table, Finding]]:
    """The findings of the corpus's own stages, subset by subset."""
    stages = [type(stage) for stage in own_stages(work.corpus) if stage.checks]
    tables = [(stage.name, *partition) for stage in stages for partition in work.in_use(stage)]
    return _findings(work, sorted(tables, key=lambda table: subset_order(table[-1])))


def answer_findings(
    work: Workspace, models: Collection[str] = ()
) -> Iterator[tuple[Table, Finding]]:
    """The findings on the adapters and answers of the named models, or of all."""
    names = {version.id: name for name, version in Registry(work.store).all().items()}
    for model, problem in work.in_use(Adapters):
        if names[model] in models or not models:
            shown = (Adapters.name, partition_key(names[model]), problem)
            adapter = work.required(Adapters.name, model, problem)
            yield from ((shown, finding) for finding in findings_of(adapter))
    scores = work.manifest(Scores.name)
    findings = findings_of(scores) if scores else []
    if models and not all(finding.passed for finding in findings):
        parts = (work.read(Scores.name, part=part) for part in ("rows", "outdated"))
        findings = check_scores(*(rows[rows["model"].isin(models)] for rows in parts))
    yield from (((Scores.name,), finding) for finding in findings)


def all_findings(work: Workspace) -> list[tuple[Table, Finding]]:
    return [*data_findings(work), *answer_findings(work)]


def checks_table(work: Workspace) -> pd.DataFrame:
    return pd.DataFrame(
        {"stage": table[0], "partition": " ".join(table[1:]), **asdict(finding)}
        for table, finding in all_findings(work)
    )


def _findings(work: Workspace, tables: list[Table]) -> Iterator[tuple[Table, Finding]]:
    for table in tables:
        manifest = work.manifest(*table)
        if manifest:
            yield from ((table, finding) for finding in findings_of(manifest))


def _provenance(work: Workspace) -> dict[str, str]:
    return {
        "mmd3": f"{installed_version()}, store format {FORMAT_VERSION}",
        "Seed": str(work.settings.data.seed),
        **work.corpus.provenance(work.settings),
        **(work.corpus.judge.provenance if work.corpus.judge else {}),
        **dict(
            fact for metric in work.corpus.metrics.values() for fact in metric.provenance.items()
        ),
        "Libraries": ", ".join(f"{name} {installed_version(name)}" for name in _LIBRARIES),
    }


def usage_by_model(work: Workspace) -> dict[str, list[tuple[str, Usage]]]:
    """What each model's cells used. An import has none, nor has one that is only registered."""
    cells = {
        version.name: [
            (
                split_problem(cell.key[-1])[1] if stage is TunedPredictions else "",
                _used(cell.info["facts"], is_hosted=provider_of(version).is_hosted),
            )
            for stage in (Predictions, TunedPredictions)
            for cell in work.manifests(stage.name, key)
            if "input tokens" in cell.info["facts"]
        ]
        for key, version in Registry(work.store).by_id().items()
        if provider_of(version).is_asked
    }
    return {name: usage for name, usage in cells.items() if usage}


def _used(facts: Mapping[str, Any], *, is_hosted: bool) -> Usage:
    timed = facts["answers"] if REPLY_SECONDS in facts else 0
    return Usage(
        input_tokens=facts["input tokens"],
        output_tokens=facts["output tokens"],
        cost=facts.get("cost", math.nan if is_hosted else 0),
        timed_replies=timed,
        seconds=timed * facts.get(REPLY_SECONDS, 0),
    )
