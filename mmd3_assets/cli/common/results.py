"""Show the data or the results, and say where the report is."""

from collections.abc import Collection
from pathlib import Path

from mmd3_assets.cli.common.console import say, show
from mmd3_assets.cli.common.session import Session, warn_of
from mmd3_assets.files.writing import write_file
from mmd3_assets.pipeline.plan import data_steps
from mmd3_assets.pipeline.stages.report import (
    answer_findings,
    data_findings,
    read_assessment,
    report_path,
)
from mmd3_assets.pipeline.stages.results import read_evidence
from mmd3_assets.pipeline.workspace import Workspace
from mmd3_assets.report.benchmark.results import results_of
from mmd3_assets.report.benchmark.terminal import build_summary, run_summary


def show_data(work: Workspace) -> None:
    findings = list(data_findings(work))
    warn_of(findings)
    say(f"{sum(finding.passed for _, finding in findings)} of {len(findings)} checks passed.")
    made = (stage for step in data_steps(work) for stage in step.stages)
    exports = {
        export.name: stage.exported(work, export) for stage in made for export in stage.exports
    }
    show(build_summary(work.corpus, exports))


def show_results(session: Session, models: Collection[str]) -> None:
    work = session.work
    session.score()
    warn_of(answer_findings(work, models))
    show(run_summary(results_of(read_evidence(work), read_assessment(work), models)))
    print(f"\nReport: {local_report(work, None)}")


def local_report(work: Workspace, output: Path | None) -> Path:
    stored = report_path(work)
    if output is None and isinstance(stored, Path):
        return stored
    copy = output or work.settings.home / "reports" / stored.name
    write_file(copy, stored.read_bytes())
    return copy.resolve()
