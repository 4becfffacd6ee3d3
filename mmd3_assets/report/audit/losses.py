"""An output folder's own files show when a whole store in it has gone."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from mmd3_assets.audit.history import FOLDER as HISTORY
from mmd3_assets.audit.history import History
from mmd3_assets.errors import DamagedStore, InputError
from mmd3_assets.files.reading import read_table
from mmd3_assets.report.audit.remembered import SUMMARY
from mmd3_assets.storage.atomic import content_of
from mmd3_assets.storage.records import as_object

KEPT_VOTES = "kept_votes.csv"
VOTE_STORE = "vote_store"


def require_history(folder: Path, history: History) -> None:
    """Refuse a folder that has lost its history. A summary with a status was made with one."""
    summary = as_object(content_of(folder / SUMMARY)) if folder.is_dir() else None
    if "status" in (summary or {}) and not history.versions():
        raise DamagedStore(
            f"{folder / HISTORY} has lost the earlier decisions, so a drop from them would not "
            "show. Put it back from a backup, or start anew in another --output folder."
        )


def require_votes(folder: Path, count: int, reviews: Sequence[Path] = ()) -> None:
    """Refuse a folder whose store, with `count` votes, has fewer than its table of kept votes."""
    path = folder / KEPT_VOTES
    if not path.is_file() or path.read_bytes().count(b"\n") <= count + 1:
        return
    with suppress(InputError):
        is_restoring = path.resolve() in {review.resolve() for review in reviews}
        if not is_restoring and len(read_table(path, required=["id", "label"]).rows) > count:
            raise DamagedStore(
                f"{folder / VOTE_STORE} has lost votes that {KEPT_VOTES} still has. Audit again "
                f"with --reviews {shlex.quote(str(path))}, or delete that file to go without them."
            )
