"""Record a sign-off, and bring all that shows the verdict up to date."""

from pathlib import Path

from mmd3_assets.audit.history import AUDITS, AuditHistory
from mmd3_assets.cli.output import say_where_flags_hold
from mmd3_assets.errors import InputError
from mmd3_assets.files.wording import listed
from mmd3_assets.gate.signoffs import Signature
from mmd3_assets.home.opening import at_work, open_home
from mmd3_assets.models.registry import Registry
from mmd3_assets.pipeline.audit_folder import sign_folder
from mmd3_assets.pipeline.audits import audit_step
from mmd3_assets.runner.runner import Runner
from mmd3_assets.runner.verdicts import PolicyFlags, overrides_of
from mmd3_assets.settings_file import load_settings


def sign_model(runner: Runner, model: str, signature: Signature, flags: PolicyFlags) -> str:
    name = Registry(runner.store).newest(model).name
    gate_results = runner.gate_results(overrides_of(runner.store, flags))
    lost = [member.title for member in gate_results.missing if not member.advisory]
    if lost:
        raise InputError(
            f"The suite cannot be signed off without {listed(lost)}. Put that right first."
        )
    if name not in gate_results.results:
        known = ", ".join(gate_results.results) or "none"
        raise InputError(f"{name} has no results on this corpus. Models that do: {known}.")
    reason = gate_results.reason(name)
    runner.sign_offs.sign(gate_results.results[name], reason, signature, gate_results.flags)
    runner.score_all()
    say_where_flags_hold(gate_results)
    return name


def sign_audit(text: str, signature: Signature, home: Path | None) -> str:
    if text not in load_settings(home=home).audits:
        sign_folder(Path(text), signature)
        return f"The audit in {text}"
    settings, store = open_home(home)
    history = AuditHistory(store, AUDITS, text)
    seen = history.latest()
    step = audit_step(text, settings, store)
    step.stages[0].ensure(step.work, step.partitions)
    history.sign(seen, signature)
    with at_work(settings, store) as engine:
        Runner(settings, store, engine).complete([step])
    return f"The audit {text}"
