"""A second copy of each file that nothing can make again, which shows its loss and undoes it.

A copy is dropped before its file changes and written after, so it is never out of date.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from mmd3_assets.storage.atomic import AnyPath, children, content_of, read_whole, write_atomically

CELL_TABLES = ("imported_answers", "predictions", "adapters", "tuned_predictions")
KEPT_ROOTS = ("votes", "vote_files", "audit_history", "_imports")
# Records that only save work, and count as absent if they cannot be read.
DISPOSABLE = {("alerts", "open"), ("build_failures",), ("model_names",)}
_TOO_BUSY_TO_COPY = ("alerts", "spending")
_SUFFIX = ".copy"


@dataclass(frozen=True)
class Damage:
    """A file that is damaged or missing, with a way to restore it if its copy is whole."""

    path: AnyPath
    is_missing: bool
    area: str  # "tables" or "records".
    key: tuple[str, ...]  # A table's, or a record's kind and name.
    restore: Callable[[], None] | None = None

    def __str__(self) -> str:
        return f"{self.path} is {'missing' if self.is_missing else 'damaged'}."


def is_kept_table(key: Sequence[str]) -> bool:
    return key[0] in KEPT_ROOTS or (len(key) == 4 and key[1] in CELL_TABLES)


def is_kept_record(kind: tuple[str, ...]) -> bool:
    return kind not in DISPOSABLE and kind[0] not in _TOO_BUSY_TO_COPY


class Copies:
    def __init__(self, root: AnyPath) -> None:
        self._root = root

    def folder_of(self, folder: AnyPath) -> AnyPath:
        return self._beneath("copies", folder)

    def of(self, path: AnyPath) -> AnyPath:
        return self.folder_of(path.parent) / (path.name + _SUFFIX)

    def names_in(self, folder: AnyPath) -> list[str]:
        """The names of a folder's entries, and of those that only have a copy left."""
        entries = (*children(folder), *children(self.folder_of(folder)))
        return sorted({path.name.removesuffix(_SUFFIX) for path in entries})

    def drop(self, path: AnyPath) -> None:
        self.of(path).unlink(missing_ok=True)

    def put(self, path: AnyPath, content: bytes) -> None:
        write_atomically(self.of(path), content, durable=False)

    def renew(self, path: AnyPath, content: bytes) -> None:
        """Copy a file that was found whole. Another process may be changing it just now."""
        with suppress(OSError):  # The store may be read-only.
            if content_of(self.of(path)) != content:
                self.put(path, content)
                if content_of(path) != content:
                    self.drop(path)

    def restore(self, path: AnyPath) -> None:
        content = read_whole(self.of(path))
        self.keep_aside(path)
        write_atomically(path, content)

    def set_aside(self, path: AnyPath) -> None:
        self.keep_aside(path)
        path.unlink(missing_ok=True)

    def keep_aside(self, path: AnyPath) -> None:
        """Put a copy of the file under `damaged/`."""
        content = content_of(path)
        if content is not None:
            name = f"{path.name}.{datetime.now(UTC):%Y%m%dT%H%M%S%f}"
            write_atomically(self._beneath("damaged", path.parent) / name, content)

    def _beneath(self, area: str, folder: AnyPath) -> AnyPath:
        return self._root.joinpath(area, *folder.parts[len(self._root.parts) :])
