"""The folder that `mmd3 audit` writes, and the votes that add up in it."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa

from mmd3_assets.audit.api import audit_with_kept_votes
from mmd3_assets.audit.result import AuditResult
from mmd3_assets.errors import InputError
from mmd3_assets.files.cells import TEXT, guard_formulas
from mmd3_assets.files.wording import plural
from mmd3_assets.files.writing import render_table, write_file
from mmd3_assets.report.audit.page import render_audit_report
from mmd3_assets.reviews.votes import VoteLog, merge_votes
from mmd3_assets.settings.audit import AuditPolicy
from mmd3_assets.storage import Store
from mmd3_assets.storage.atomic import AnyPath, write_atomically

REPORT = "report.html"
QUEUE = "review_queue.csv"
SUMMARY = "audit.json"
KEPT_VOTES = "kept_votes.csv"
VOTE_STORE = "vote_store"
_SUMMARY_FORMAT = 1


def audit_into_folder(
    file: Path,
    folder: Path,
    policy: AuditPolicy,
    *,
    reviews: Sequence[Path] = (),
    reviewer: str = "",
) -> AuditResult:
    """Audit with the folder's earlier votes and these reviews. The result's notes tell of both."""
    log = _vote_log(folder) if (folder / VOTE_STORE).is_dir() else None
    kept = log.read() if log else merge_votes([])
    result, fresh = audit_with_kept_votes(file, reviews, kept, policy, reviewer=reviewer)
    _refuse_to_overwrite(file, reviews, folder, result)
    notes = []
    if len(fresh):
        log = log or _vote_log(folder)
        log.add(fresh)
    if log and not policy.no_text:
        result = replace(result, votes=log.read()[result.votes.columns])  # With times of import.
    if reviews or log:
        notes.append(f"Votes: {len(fresh):,} new, and {len(kept):,} kept from earlier imports.")
    if unruled := _votes_that_settle_nothing(fresh, result):
        notes.append(
            f"Still disputed after a new vote from the queue: {plural(unruled, 'item')}. "
            "To settle one, write yes in its adjudicated column."
        )
    if copy := write_audit(result, folder, name=file.name):
        imported = (folder / QUEUE).resolve() in {path.resolve() for path in reviews}
        advice = "" if imported else " Pass it to --reviews to count its votes."
        notes.append(f"{QUEUE} had been edited, so it is kept as {copy}.{advice}")
    if policy.no_text and ((kept["rationale"] != "").any() or any(folder.glob("*.edited-*.csv"))):
        notes.append(
            f"{folder} may still have text from earlier runs, in {VOTE_STORE} or an edited queue. "
            "Use a new folder for one that you can share."
        )
    return replace(result, notes=(*result.notes, *notes))


def audit_files(result: AuditResult, name: str) -> dict[str, bytes]:
    """Every output by its file name. `name` is the audit's title in the report."""
    queue = render_table(result.queue, "spreadsheet-csv")
    summary = {
        "format": _SUMMARY_FORMAT,
        "verdict": result.verdict,
        "reasons": result.reasons,
        "notes": result.notes,
        "reference": result.reference,
        "policy": result.policy.model_dump(mode="json", include=set(AuditPolicy.model_fields)),
        "ids_without_slice": result.ids_without_slice,
        "queue_sha256": _digest(queue),
    }
    return {
        **{f"{table}.csv": _table_file(rows) for table, rows in result.tables.items()},
        KEPT_VOTES: render_table(result.votes, "spreadsheet-csv"),
        REPORT: render_audit_report(result, name).encode(),
        QUEUE: queue,
        SUMMARY: json.dumps(summary, indent=1, ensure_ascii=False).encode(),
    }


def write_audit(result: AuditResult, folder: AnyPath, *, name: str) -> AnyPath | None:
    """Write every output. A queue that someone changed is copied first: that copy is returned."""
    files = audit_files(result, name)
    copy = None
    if edited := _edited_queue(folder, files[QUEUE]):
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
    """Scripts read these, so they have no byte order mark. Spreadsheets open them too."""
    cells = rows.copy()
    for name in rows.select_dtypes(["float", "str"]):
        column = pa.array(rows[name])
        is_number = rows[name].dtype.kind == "f"  # Arrow writes these far faster than pandas.
        cells[name] = pd.array(column.cast(TEXT) if is_number else guard_formulas(column), "str")
    return render_table(cells, "csv")


def _vote_log(folder: Path) -> VoteLog:
    try:
        return VoteLog(Store(folder / VOTE_STORE))
    except OSError as error:
        raise InputError(f"Cannot keep votes in {folder}: {error.strerror}.") from error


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
    file: Path, reviews: Sequence[Path], folder: Path, result: AuditResult
) -> None:
    names = [REPORT, SUMMARY, *(f"{table}.csv" for table in result.tables)]
    inputs = [(file, [*names, QUEUE, KEPT_VOTES]), *((path, names) for path in reviews)]
    for path, outputs in inputs:
        if path.resolve() in {(folder / name).resolve() for name in outputs}:
            raise InputError(f"{path}: the audit would overwrite it. Choose another --output.")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
