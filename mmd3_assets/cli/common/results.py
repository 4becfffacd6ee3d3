"""Show the data, the results or the verdicts, and say where the report is."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from mmd3_assets.cli.common.choices import chosen_models, chosen_policy
from mmd3_assets.cli.common.console import say, show
from mmd3_assets.cli.common.session import Session, warn_of
from mmd3_assets.files.writing import write_file
from mmd3_assets.gate.assessment import Assessment
from mmd3_assets.gate.signoffs import exit_code
from mmd3_assets.gate.verdicts import EXIT_CODES
from mmd3_assets.pipeline.models import newest_versions
from mmd3_assets.pipeline.plan import data_steps
from mmd3_assets.pipeline.stages.report import (
    answer_findings,
    data_findings,
    read_assessment,
    report_path,
)
from mmd3_assets.pipeline.stages.results import gate_under, read_evidence, standings
from mmd3_assets.pipeline.workspace import Workspace
from mmd3_assets.report.benchmark.results import results_of
from mmd3_assets.report.benchmark.terminal import build_summary, gate_summary, run_summary
from mmd3_assets.report.benchmark.verdicts import verdicts_of
from mmd3_assets.settings.gate import GatePolicy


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
    warn_of(answer_findings(work))
    show(run_summary(results_of(read_evidence(work), read_assessment(work), models)))
    print(f"\nReport: {local_report(work, None)}")


def show_gate(session: Session, models: Sequence[str], baseline: str, margin: float | None) -> int:
    work = session.work
    names = chosen_models(work, models)
    policy = chosen_policy(work, baseline, margin)
    assessment = assessment_under(session, policy)
    warn_of(answer_findings(work))
    evidence = read_evidence(work)
    if not names:
        asked = [version for version in evidence.models.values() if evidence.asked(version.name)]
        newest = [version.name for version in newest_versions(asked)]
        names = [name for name in newest if name != policy.baseline] or newest
    standing = standings(work, assessment.verdicts[assessment.verdicts["model"].isin(names)])
    if len(standing):
        show(gate_summary(verdicts_of(evidence, assessment, standing)))
    code = exit_code(standing)
    unjudged = [name for name in names if name not in evidence.versions]
    if unjudged or not names:
        who = f"{', '.join(unjudged)} has no" if unjudged else "no model has"
        say(f"Review: {who} current results on this corpus. Use `mmd3 run` or `mmd3 import`.")
        return code or EXIT_CODES["review"]
    return code


def assessment_under(session: Session, policy: GatePolicy) -> Assessment:
    """Flags ask a question of the results. The stored gate keeps the policy of the settings."""
    session.build()
    session.score()
    stored = read_assessment(session.work)
    if policy == session.work.policy:
        return stored
    return replace(stored, **gate_under(session.work, policy))


def local_report(work: Workspace, output: Path | None) -> Path:
    stored = report_path(work)
    if output is None and isinstance(stored, Path):
        return stored
    copy = output or work.settings.home / "reports" / stored.name
    write_file(copy, stored.read_bytes())
    return copy.resolve()
