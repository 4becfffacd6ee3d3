"""The gate's answer under a command's flags. Every command that shows a verdict starts here."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mmd3_assets.cli.common.choices import chosen_models, under_flags
from mmd3_assets.cli.common.console import say, show
from mmd3_assets.cli.common.options import PolicyFlags
from mmd3_assets.cli.common.results import local_report
from mmd3_assets.cli.common.session import Session, warn_of
from mmd3_assets.files.writing import write_file
from mmd3_assets.gate.assessment import Assessment
from mmd3_assets.gate.comparisons import gaps_table
from mmd3_assets.gate.signoffs import exit_code, with_standings
from mmd3_assets.gate.verdicts import EXIT_CODES
from mmd3_assets.hashing import fingerprint
from mmd3_assets.pipeline.stages.report import answer_findings, read_assessment, report_page
from mmd3_assets.pipeline.stages.results import (
    decide,
    models_to_judge,
    read_evidence,
    standings,
    unjudged,
)
from mmd3_assets.pipeline.workspace import Workspace
from mmd3_assets.report.benchmark.terminal import gate_summary
from mmd3_assets.report.benchmark.verdicts import verdicts_of
from mmd3_assets.stats.evidence import Evidence


class Judged(NamedTuple):
    work: Workspace  # Under the flags' policy.
    evidence: Evidence
    assessment: Assessment
    is_stored: bool  # Whether that is the policy of the settings, which the assets follow.


def judged_under(session: Session, flags: PolicyFlags) -> Judged:
    """Flags ask a question of the results. They change nothing that is stored."""
    work = under_flags(session.work, flags)
    session.build()
    session.score()
    evidence, stored = read_evidence(work, with_edits=True), read_assessment(work)
    if work.policy.model_dump() == session.work.policy.model_dump():
        return Judged(work, evidence, stored, is_stored=True)
    decisions, verdicts = decide(work, evidence).values()
    assessment = replace(
        stored,
        gaps=gaps_table(evidence, work.policy, decisions),
        decisions=with_standings(decisions, standings(work, verdicts)),
        verdicts=verdicts,
    )
    return Judged(work, evidence, assessment, is_stored=False)


def say_where_flags_hold(flags: PolicyFlags) -> None:
    say(
        f"This is under {flags}. `mmd3 gate`, `export gate` and `report` give the same verdict "
        "with the same flags. The Dagster UI and alerts follow [gate] in mmd3.toml."
    )


def show_gate(session: Session, models: Sequence[str], flags: PolicyFlags) -> int:
    named = chosen_models(session.work, models)
    work, evidence, assessment, is_stored = judged_under(session, flags)
    names = named or models_to_judge(evidence, work.policy)
    warn_of(answer_findings(work, names))
    standing = standings(work, assessment.verdicts[assessment.verdicts["model"].isin(names)])
    if len(standing):
        show(gate_summary(verdicts_of(evidence, assessment, standing)))
    if not is_stored:
        say_where_flags_hold(flags)
    code, absent = exit_code(standing), unjudged(evidence, names)
    if absent or not names:
        who = f"{', '.join(absent)} has no" if absent else "no model has"
        say(f"Review: {who} current results on this corpus. Use `mmd3 run` or `mmd3 import`.")
        return code or EXIT_CODES["review"]
    return code


def report_under(session: Session, flags: PolicyFlags, output: Path | None) -> Path:
    """Under other flags than the settings, it is a page of its own."""
    work, evidence, assessment, is_stored = judged_under(session, flags)
    if is_stored:
        return local_report(work, output)
    policy = fingerprint(work.policy.model_dump(mode="json"))[:8]
    path = output or work.settings.home / "reports" / f"{work.corpus.name}-{policy}.html"
    write_file(path, report_page(work, evidence, assessment))
    return path.resolve()
