"""`mmd3 gate` and `mmd3 sign-off`."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from mmd3_assets.benchmark.bench import Bench
from mmd3_assets.benchmark.models import newest_versions
from mmd3_assets.benchmark.reporting import answer_findings, read_assessment
from mmd3_assets.benchmark.results import judge, read_evidence, sign_offs, standings
from mmd3_assets.cli.choices import chosen_models
from mmd3_assets.cli.console import say, show
from mmd3_assets.cli.session import Session, warn_of
from mmd3_assets.errors import InputError
from mmd3_assets.gate.assessment import Assessment
from mmd3_assets.gate.signoffs import exit_code
from mmd3_assets.models.registry import Registry
from mmd3_assets.report.terminal import gate_summary
from mmd3_assets.report.verdicts import verdicts_of
from mmd3_assets.settings.gate import GatePolicy
from mmd3_assets.stats.verdicts import EXIT_CODES


def show_gate(session: Session, models: Sequence[str], baseline: str, margin: float | None) -> int:
    bench = session.bench
    names = chosen_models(bench, models)
    policy = _policy(bench, baseline, margin)
    assessment = _assessment(session, policy)
    warn_of(answer_findings(bench))
    evidence = read_evidence(bench)
    if not names:
        asked = [version for version in evidence.models.values() if evidence.asked(version.name)]
        newest = [version.name for version in newest_versions(asked)]
        names = [name for name in newest if name != policy.baseline] or newest
    standing = standings(bench, assessment.verdicts[assessment.verdicts["model"].isin(names)])
    if len(standing):
        show(gate_summary(verdicts_of(evidence, assessment, standing)))
    code = exit_code(standing)
    unjudged = [name for name in names if name not in evidence.versions]
    if unjudged or not names:
        who = f"{', '.join(unjudged)} has no" if unjudged else "no model has"
        say(f"Review: {who} current results on this corpus. Use `mmd3 run` or `mmd3 import`.")
        return code or EXIT_CODES["review"]
    return code


def sign(
    session: Session,
    model: str,
    baseline: str,
    margin: float | None,
    *,
    by: str,
    reason: str,
    expires: date,
) -> None:
    bench = session.bench
    name = Registry(bench.store).newest(model).name
    verdicts = _assessment(session, _policy(bench, baseline, margin)).verdicts
    sign_offs(bench).sign(verdicts, name, by=by, reason=reason, expires=expires, today=date.today())
    session.score()
    say(f"{name} is signed off until {expires}, for these results under this policy.")


def _policy(bench: Bench, baseline: str, margin: float | None) -> GatePolicy:
    if margin is not None and not 0 < margin < 1:
        raise InputError(f"--margin {margin:g} must lie between 0 and 1: 0.10 is ten points.")
    policy = bench.settings.gate
    if baseline:
        policy = policy.model_copy(update={"baseline": Registry(bench.store).find(baseline).name})
    return policy.model_copy(update={"margin": margin}) if margin else policy


def _assessment(session: Session, policy: GatePolicy) -> Assessment:
    """Flags ask a question of the results. The stored gate keeps the policy of the settings."""
    session.build()
    session.score()
    stored = read_assessment(session.bench)
    if policy == session.bench.settings.gate:
        return stored
    return replace(stored, **judge(session.bench, policy))
