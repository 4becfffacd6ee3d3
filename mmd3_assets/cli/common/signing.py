"""Record a sign-off, and bring all that shows the verdict up to date."""

from pathlib import Path

from mmd3_assets.audit.api import AUDITS
from mmd3_assets.audit.history import History
from mmd3_assets.cli.common.choices import trial_of
from mmd3_assets.cli.common.home import open_home
from mmd3_assets.cli.common.options import PolicyFlags
from mmd3_assets.cli.common.verdicts import say_where_flags_hold
from mmd3_assets.defs.assets import audit_key
from mmd3_assets.defs.definitions import build_definitions
from mmd3_assets.defs.runtime.engine import QUIET
from mmd3_assets.defs.runtime.instance import open_instance
from mmd3_assets.errors import InputError
from mmd3_assets.evaluation.target import Target
from mmd3_assets.files.wording import listed
from mmd3_assets.gate.signoffs import Signature
from mmd3_assets.models.registry import Registry
from mmd3_assets.pipeline.audits import ensure_audit
from mmd3_assets.report.audit.folder import sign_folder
from mmd3_assets.settings.loading import load_settings


def sign_model(target: Target, model: str, signature: Signature, flags: PolicyFlags) -> str:
    name = Registry(target.store).newest(model).name
    release = target.release(trial_of(target.store, flags))
    if lost := [one.title for one in release.missing if not one.advisory]:
        raise InputError(
            f"The suite cannot be signed off without {listed(lost)}. Put that right first."
        )
    if name not in release.results:
        known = ", ".join(release.results) or "none"
        raise InputError(f"{name} has no results on this corpus. Models that do: {known}.")
    reason = release.said(name, "reason")
    target.sign_offs.sign(release.results[name], reason, signature, release.flags)
    target.score()
    say_where_flags_hold(release)
    return name


def sign_audit(text: str, signature: Signature, home: Path | None) -> str:
    if text not in load_settings(home=home).audits:
        sign_folder(Path(text), signature)
        return f"The audit in {text}"
    settings, store = open_home(home)
    history = History(store, AUDITS, text)
    seen = history.latest()
    ensure_audit(text, settings.audits[text], store)
    history.sign(seen, signature)
    with open_instance(settings) as instance:  # As a run, so that the UI's checks follow.
        job = build_definitions(settings).resolve_implicit_global_asset_job_def()
        job.execute_in_process(
            instance=instance, asset_selection=[audit_key(text)], run_config=QUIET
        )
    return f"The audit {text}"
