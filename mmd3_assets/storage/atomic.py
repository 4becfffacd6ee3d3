"""Whole files as bytes: writes of which a reader sees all or none, and safe reads."""

import os
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import pyarrow as pa
from upath import UPath

AnyPath = Path | UPath

# Far longer than any one write or read, and than clocks differ between hosts.
GRACE_SECONDS = 3600
_DRAFT = ".draft"
_READS_AT_ONCE = 16


def write_atomically(
    path: AnyPath, content: bytes | Iterable[bytes], *, durable: bool = True
) -> None:
    """Write a file in one step. Unless `durable`, it survives a kill but not a power cut."""
    if not isinstance(path, Path):
        # In one call: an open object is published when it is closed, however little it holds.
        path.fs.pipe_file(path.path, content if isinstance(content, bytes) else b"".join(content))
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}{_DRAFT}")
    try:
        write_directly(draft, content, durable=durable)
        draft.replace(path)
    except OSError as error:
        # A failed write names no file, or only the draft.
        if error.errno and error.filename in (None, str(draft)):
            error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def write_directly(path: Path, content: bytes | Iterable[bytes], *, durable: bool = False) -> None:
    with path.open("wb") as file:
        for piece in [content] if isinstance(content, bytes) else content:
            file.write(piece)
        if durable:
            file.flush()
            os.fsync(file.fileno())


def read_whole(path: AnyPath) -> bytes:
    """An object is fetched in one call, since an open one fails if another host replaces it."""
    return path.read_bytes() if isinstance(path, Path) else path.fs.cat_file(path.path)


def content_of(path: AnyPath) -> bytes | None:
    try:
        return read_whole(path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def is_whole_page(path: AnyPath) -> bool:
    try:
        with path.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - 64, 0))
            return b"</html>" in file.read()
    except FileNotFoundError:
        return False


def remove_old_drafts(folder: AnyPath) -> None:
    """Delete the drafts that killed writers left. A young one may be a living writer's."""
    if isinstance(folder, Path):
        for draft in folder.rglob(f".*{_DRAFT}"):
            with suppress(OSError):
                if draft.stat().st_mtime < time.time() - GRACE_SECONDS:
                    draft.unlink()


def contents(paths: Sequence[AnyPath]) -> Iterator[bytes]:
    """Each file's bytes, in order. Objects are fetched several at once, to save round trips."""
    if all(isinstance(path, Path) for path in paths):
        yield from (path.read_bytes() for path in paths)
        return
    with ThreadPoolExecutor(_READS_AT_ONCE) as pool:
        yield from pool.map(read_whole, paths)


def children(folder: AnyPath) -> list[AnyPath]:
    """The finished entries of a folder, by name; none if it does not exist."""
    try:
        entries: list[AnyPath] = list(folder.iterdir())
    except (FileNotFoundError, NotADirectoryError):
        return []
    return sorted((path for path in entries if not path.name.startswith(".")), key=str)


def file_name(text: str) -> str:
    """Escape any text to one visible path component; `unquote` reverses it."""
    if not text:
        raise ValueError("A stored name cannot be empty.")
    escaped = quote(text, safe="+")
    return "%2E" + escaped[1:] if escaped.startswith(".") else escaped


def arrow_reader(content: bytes | memoryview) -> pa.BufferReader:
    """A reader over a copy of the bytes.

    An Arrow thread that lets go of Python's own memory at exit aborts the process.
    """
    copy = pa.BufferOutputStream()
    copy.write(content)
    return pa.BufferReader(copy.getvalue())
