"""Whole-file writes: a reader sees all of a file or none of it."""

import os
import uuid
from pathlib import Path
from urllib.parse import quote

from upath import UPath

AnyPath = Path | UPath


def write_atomically(path: AnyPath, content: bytes, *, durable: bool = True) -> None:
    """`durable=False` skips the flush to disk: the file survives a kill but not a power cut."""
    if not isinstance(path, Path):
        path.write_bytes(content)  # An object store publishes an object only when it is whole.
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        with draft.open("wb") as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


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
