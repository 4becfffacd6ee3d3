"""An audit of files, with the votes and the earlier decisions that a store has kept."""

from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd

from mmd3_assets.audit.history import History
from mmd3_assets.audit.inputs import DecisionsFile, DecisionsOrigin, read_decisions
from mmd3_assets.audit.result import AuditResult
from mmd3_assets.audit.run import PendingAudit, run_audit
from mmd3_assets.errors import InputError
from mmd3_assets.files.wording import shown
from mmd3_assets.hashing import file_digest, fingerprint
from mmd3_assets.reviews.joining import refuse_rival_key, require_ids
from mmd3_assets.reviews.sources import Source, reviews_source
from mmd3_assets.reviews.vote_log import Arrival, VoteLog
from mmd3_assets.reviews.votes import positions_in, read_votes, unlabelled_notes
from mmd3_assets.settings.audit import AuditFile, AuditPolicy, ReviewColumn
from mmd3_assets.settings.section import validated
from mmd3_assets.storage import Store

AUDITS = "audits"


def audit_with_memory(
    files: Sequence[DecisionsFile],
    reviews: Sequence[Path],
    policy: AuditPolicy,
    log: VoteLog,
    history: History,
    *,
    reviewer: str = "",
) -> tuple[PendingAudit, Arrival]:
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
    history = History(store, AUDITS, name)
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
        for sign_off in History(store, AUDITS, name).sign_offs.all()
    ]
    votes = VoteLog(store, AUDITS, name).fingerprint()
    return fingerprint(policy, files, votes, _baseline_state(audit.baseline), sign_offs)


def _baseline_state(path: Path | None) -> str | None:
    if path and path.is_file():
        return file_digest(path)
    latest = History.in_folder(path).latest() if path else None
    return latest.fingerprint if latest else None


def with_options(policy: AuditPolicy, options: Mapping[str, Any]) -> AuditPolicy:
    return validated(type(policy), {**policy.model_dump(), **options})


def votes_on(
    decided: DecisionsOrigin,
    decisions: Source,
    origin: Path | pd.DataFrame,
    policy: AuditPolicy,
    reviewer: str = "",
) -> tuple[pd.DataFrame, list[str]]:
    """The votes in a table of reviews, and notes on them. `decisions` was read from `decided`."""
    require_ids(decisions)
    if decisions.score_name:
        raise InputError(f"{decisions.path}: votes are on labels, and this audit is of a score.")
    # An annotation tool adds an id of its own, so the key that was named comes first.
    key: dict[ReviewColumn, str] = {}
    if "id" in policy.columns:
        key["id"] = str(policy.columns["id"])
    source = reviews_source(origin, key | policy.review_columns, policy.encoding)
    ids = decisions.rows["id"]
    votes = read_votes(source, ids, reviewer=reviewer, keep_rationales=not policy.no_text)
    if len(votes) and (positions_in(ids, votes["id"]) < 0).all():
        raise source.error(
            votes.index[0],
            f"the id {shown(votes['id'].iloc[0])} is not in {decisions.path}, and neither is that "
            "of any other vote. Are these the reviews of those decisions?",
        )
    if not decisions.parts and "item" not in decisions.rows:
        table = decided if isinstance(decided, pd.DataFrame) else decided[0].path
        refuse_rival_key((table, decisions), (origin, source), votes, policy)
    return votes, unlabelled_notes(source)
