"""The folder that `mmd3 audit` writes, and all that adds up in it."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from mmd3_assets.audit.files import audit_with_memory
from mmd3_assets.audit.history import FOLDER as HISTORY
from mmd3_assets.audit.history import AuditHistory, repair_of
from mmd3_assets.audit.inputs import DecisionsFile, title_of
from mmd3_assets.audit.remembered import (
    KEPT_VOTES,
    SUMMARY,
    VOTE_STORE,
    RunInputs,
    remembered_run,
    require_history,
    require_votes,
    run_record,
)
from mmd3_assets.audit.result import AuditResult
from mmd3_assets.errors import InputError, is_disk_fault
from mmd3_assets.files.cells import TEXT
from mmd3_assets.files.replacing import refuse_inputs, refuse_work
from mmd3_assets.files.wording import plural
from mmd3_assets.files.writing import render_table, write_file
from mmd3_assets.gate.reasons import baseline_doubt
from mmd3_assets.gate.signoffs import Signature
from mmd3_assets.report.audit import audit_results
from mmd3_assets.report.commands import AuditCommands
from mmd3_assets.report.page import render_report
from mmd3_assets.reviews.vote_log import VoteLog
from mmd3_assets.settings.policies import AuditPolicy
from mmd3_assets.storage import Store
from mmd3_assets.storage.atomic import AnyPath, content_of, write_atomically
from mmd3_assets.storage.records import Records, as_object

REPORT = "report.html"
QUEUE = "review_queue.csv"
_SUMMARY_FORMAT = 1


def audit_into_folder(
    given: Path | Sequence[DecisionsFile],
    folder: Path,
    policy: AuditPolicy,
    *,
    reviews: Sequence[Path] = (),
    reviewer: str = "",
    settings: Mapping[str, Any] | None = None,
) -> AuditResult:
    """Audit with all that the folder has kept, and these reviews. `settings` are mmd3.toml's."""
    files = [DecisionsFile(given)] if isinstance(given, Path) else given
    log, history = _memory(folder)
    audited, arrival = audit_with_memory(files, reviews, policy, log, history, reviewer=reviewer)
    result = audited.result
    kept, fresh = arrival.kept, arrival.fresh
    _refuse_to_overwrite(files, reviews, folder, result)
    require_history(folder, history)
    require_votes(folder, len(kept), reviews)
    try:
        Store(folder / HISTORY)
        if len(fresh):
            Store(folder / VOTE_STORE)
    except OSError as error:
        if is_disk_fault(error):
            raise
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from error
    log.keep(arrival)
    audited.keep()
    notes = []
    if len(result.votes) and not policy.no_text:
        result = replace(result, votes=log.read()[result.votes.columns])  # With times of import.
    if reviews or len(kept):
        notes.append(f"Votes: {len(fresh):,} new, and {len(kept):,} kept from earlier imports.")
    unruled = _votes_that_settle_nothing(fresh, result)
    if unruled:
        notes.append(
            f"Still disputed after a new vote from the queue: {plural(unruled, 'item')}. "
            "To settle one, write yes in its adjudicated column."
        )
    origin = RunInputs(files, settings or {})
    summaries = _summaries(folder)
    summaries.delete(SUMMARY)  # A copy must never bring an earlier policy back.
    copy = write_audit(result, folder, title_of(files), folder_commands(files, folder), origin)
    summaries.put(SUMMARY, json.loads((folder / SUMMARY).read_bytes()))
    if copy:
        imported = (folder / QUEUE).resolve() in {path.resolve() for path in reviews}
        advice = "" if imported else " Pass it to --reviews to count its votes."
        notes.append(f"{QUEUE} had been edited, so it is kept as {copy}.{advice}")
    history.note_shown()
    if policy.no_text and ((kept["rationale"] != "").any() or any(folder.glob("*.edited-*.csv"))):
        notes.append(
            f"{folder} may still have text from earlier runs, in {VOTE_STORE} or an edited queue. "
            "Use a new folder for one that you can share."
        )
    return replace(result, notes=(*result.notes, *notes))


def folder_commands(files: Sequence[DecisionsFile], folder: Path) -> AuditCommands:
    """Their paths are absolute, since a report is read from anywhere."""
    named = (f"{name}={path.resolve()}" if name else str(path.resolve()) for path, name in files)
    return AuditCommands([*named, "--output", str(folder.resolve())], str(folder.resolve()))


def require_memory(folder: Path) -> None:
    log, history = _memory(folder)
    require_history(folder, history)
    require_votes(folder, len(log.read()))
    remembered_run(folder)


def restore_summary(folder: Path) -> bool:
    """Put a missing or damaged summary back, if it has a copy. It holds the folder's policy."""
    copy = None if as_object(content_of(folder / SUMMARY)) else _summaries(folder).get(SUMMARY)
    if copy:
        write_file(folder / SUMMARY, json.dumps(copy, indent=1, ensure_ascii=False))
    return bool(copy)


def _summaries(folder: Path) -> Records:
    return Store(folder / HISTORY, create=False, repair=repair_of(folder)).records("summaries")


def sign_folder(folder: Path, signature: Signature) -> None:
    """Sign a folder's audit off. It runs before and after, so what is signed is what is shown."""
    _, history = _memory(folder)
    seen = history.latest()
    last = remembered_run(folder)
    if seen is None or last is None or not last.origin.files:
        raise InputError(
            f"{folder} is neither an [audits.NAME] nor a folder with an audit to sign. "
            "Run `mmd3 audit` with it as --output first."
        )
    again = partial(
        audit_into_folder, last.origin.files, folder, last.policy, settings=last.origin.settings
    )
    again()
    AuditHistory.in_folder(folder).sign(seen, signature)
    again()


def save_folder_baseline(result: AuditResult, path: Path) -> str:
    """Save a baseline, unless a drop would pass that way. Gives what to tell the user."""
    gate = result._gate
    is_open = result._lost_cover or any(d.verdict != "pass" for d in gate.of_kind("regression"))
    if gate.regressed or (result.policy.baseline and is_open and not result.signed_off):
        return (
            f"Warning: {path} was not written, since a drop from the baseline is not ruled out. "
            "To accept that, audit into a new folder without --baseline."
        )
    write_file(path, result._as_baseline(path))
    doubt = baseline_doubt(gate)
    return f"Wrote {path}. Warning: {doubt}" if doubt else f"Wrote {path}"


def _audit_files(result: AuditResult, page: str, run: Mapping[str, Any]) -> dict[str, bytes]:
    """Every output by its file name."""
    queue = render_table(result.queue, "spreadsheet-csv")
    summary = {
        "format": _SUMMARY_FORMAT,
        "verdict": result.verdict,
        "status": result.status,
        "reasons": result.reasons,
        "baseline": result.baseline or None,
        "compared": result.compared,
        "sign_off_note": result.sign_off_note,
        "notes": result.notes,
        "reference": result.reference,
        "score": result.score or None,
        **run,
        "ids_without_slice": result.ids_without_slice,
        "queue_sha256": _digest(queue),
    }
    return {
        **{f"{table}.csv": _table_file(rows) for table, rows in result.tables.items()},
        KEPT_VOTES: render_table(result.votes, "spreadsheet-csv"),
        REPORT: page.encode(),
        QUEUE: queue,
        SUMMARY: json.dumps(summary, indent=1, ensure_ascii=False).encode(),
    }


def write_audit(
    result: AuditResult,
    folder: AnyPath,
    name: str,
    commands: AuditCommands,
    origin: RunInputs | None = None,
) -> AnyPath | None:
    """Write every output. A queue that someone changed is copied first: that copy is returned."""
    page = render_report(audit_results(result, name, commands), no_text=result.policy.no_text)
    files = _audit_files(result, page, run_record(result.policy, folder, origin))
    copy = None
    edited = _edited_queue(folder, files[QUEUE])
    if edited:
        copy = folder / f"review_queue.edited-{_digest(edited)[:8]}.csv"
        _write(copy, edited)
    for file_name, content in files.items():
        _write(folder / file_name, content)
    return copy


def _write(path: AnyPath, content: bytes) -> None:
    if isinstance(path, Path):
        write_file(path, content)
    else:
        write_atomically(path, content)


def _table_file(rows: pd.DataFrame) -> bytes:
    cells = rows.copy()
    for name in rows.select_dtypes("float"):  # Arrow writes these far faster than pandas.
        cells[name] = pd.array(pa.array(rows[name]).cast(TEXT), "str")
    return render_table(cells, "guarded-csv")


def _memory(folder: Path) -> tuple[VoteLog, AuditHistory]:
    try:
        votes = Store(folder / VOTE_STORE, create=False, repair=repair_of(folder))
        return VoteLog(votes), AuditHistory.in_folder(folder)
    except OSError as error:
        raise InputError(f"Cannot keep an audit in {folder}: {error.strerror}.") from error


def _votes_that_settle_nothing(fresh: pd.DataFrame, result: AuditResult) -> int:
    disputed = result.queue.loc[result.queue["reason"] == "disputed", "id"]
    return int(disputed.isin(fresh.loc[fresh["from_queue"] & ~fresh["adjudicated"], "id"]).sum())


def _edited_queue(folder: AnyPath, fresh: bytes) -> bytes:
    """The folder's queue, unless it is just as the last audit wrote it."""
    try:
        queue = (folder / QUEUE).read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return b""
    except OSError as error:
        raise InputError(f"Cannot read {folder / QUEUE}: {error.strerror}.") from error
    try:
        written = json.loads((folder / SUMMARY).read_bytes())["queue_sha256"]
    except (OSError, ValueError, KeyError, TypeError):
        written = ""
    return b"" if queue == fresh or _digest(queue) == written else queue


def _refuse_to_overwrite(
    files: Sequence[DecisionsFile], reviews: Sequence[Path], folder: Path, result: AuditResult
) -> None:
    names = [REPORT, SUMMARY, *(f"{table}.csv" for table in result.tables)]
    inputs = [(file.path, [*names, QUEUE, KEPT_VOTES]) for file in files]
    inputs += [(path, names) for path in reviews]
    for path, outputs in inputs:
        for name in outputs:
            refuse_inputs(folder / name, [path])
    if not (folder / SUMMARY).exists() and not (folder / HISTORY).exists():  # It is new to audits.
        for table, rows in result.tables.items():
            refuse_work(folder / f"{table}.csv", list(rows))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
