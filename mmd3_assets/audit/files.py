"""An audit of files, which also counts the votes and the earlier decisions in a store."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

from mmd3_assets.audit.history import AUDITS, AuditHistory
from mmd3_assets.audit.inputs import DecisionsFile, read_decisions, votes_on
from mmd3_assets.audit.result import AuditResult
from mmd3_assets.audit.run import PendingAudit, run_audit
from mmd3_assets.reviews.vote_log import IncomingVotes, VoteLog
from mmd3_assets.reviews.votes import require_ids
from mmd3_assets.settings.policies import AuditFile, AuditPolicy
from mmd3_assets.storage import Store
from mmd3_assets.storage.hashing import file_digest, fingerprint


def audit_with_memory(
    files: Sequence[DecisionsFile],
    reviews: Sequence[Path],
    policy: AuditPolicy,
    log: VoteLog,
    history: AuditHistory,
    *,
    reviewer: str = "",
) -> tuple[PendingAudit, IncomingVotes]:
    """Audit these files with the kept votes and the earlier decisions.

    It stores nothing. Keep the two results only when no input can be refused any more.
    """
    source = read_decisions(files, policy)
    received, notes = [], []
    for path in reviews:
        votes, notes_on_file = votes_on(files, source, path, policy, reviewer)
        received.append((path, votes))
        notes += notes_on_file
    arrival = log.receive(received)
    if len(arrival.kept):
        require_ids(source)
    notes += arrival.notes
    return run_audit(source, arrival.votes, policy, history, notes), arrival


def audit_file(name: str, audit: AuditFile, store: Store) -> AuditResult:
    """Run the audit `[audits.NAME]`. Its votes add up in `store`, whatever its file holds now."""
    log = VoteLog(store, AUDITS, name)
    history = AuditHistory(store, AUDITS, name)
    files = [DecisionsFile(path) for path in (audit.file, *audit.more_files)]
    reviews = [audit.reviews] if audit.reviews else []
    audited, arrival = audit_with_memory(files, reviews, audit, log, history)
    log.keep(arrival)
    audited.keep()
    return audited.result


def audit_fingerprint(name: str, audit: AuditFile, store: Store) -> str:
    """A fingerprint of all that the audit reads. Take it after `audit_file`."""
    paths = (audit.file, audit.reviews, *audit.more_files)
    files = [file_digest(path) if path and path.is_file() else "" for path in paths]
    policy = audit.model_dump(mode="json", exclude={"file", "reviews", "more_files"})
    today = date.today().isoformat()
    sign_offs = [
        (vars(sign_off), sign_off.expires >= today)
        for sign_off in AuditHistory(store, AUDITS, name).sign_offs.all()
    ]
    votes = VoteLog(store, AUDITS, name).fingerprint()
    return fingerprint(policy, files, votes, _baseline_state(audit.baseline), sign_offs)


def _baseline_state(path: Path | None) -> str | None:
    if path and path.is_file():
        return file_digest(path)
    latest = AuditHistory.in_folder(path).latest() if path else None
    return latest.fingerprint if latest else None
