"""Parquet tables, named by their content and published by a manifest that is written last."""

import hashlib
import json
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any
from urllib.parse import unquote

import pandas as pd
import pyarrow.parquet as pq

from mmd3_assets.errors import DamagedStore
from mmd3_assets.process.environment import installed_version
from mmd3_assets.storage.atomic import (
    GRACE_SECONDS,
    AnyPath,
    arrow_reader,
    children,
    content_of,
    file_name,
    write_atomically,
)
from mmd3_assets.storage.copies import Copies, Damage, is_kept_table
from mmd3_assets.storage.hashing import fingerprint

TableKey = tuple[str, ...]
_MANIFEST = "manifest.json"
_PART = re.compile(r"[0-9a-f]{24}\.parquet")
# Where this stands, parts without a manifest are from a writer that was stopped, and no loss.
_UNFINISHED = ".unfinished"


@dataclass(frozen=True)
class Manifest:
    """What a stored table consists of, and what it was made from."""

    format: int
    key: TableKey
    parts: dict[str, str]  # Part name to the SHA-256 of its Parquet file.
    inputs: str  # Fingerprint of all that the table was computed from.
    info: dict[str, Any]
    written_at: str
    written_by: str

    @property
    def digest(self) -> str:
        """A fingerprint of the content alone, so that equal results leave later work fresh."""
        return fingerprint(self.parts)


class Tables:
    def __init__(self, folder: AnyPath, format_version: int, copies: Copies, repair: str) -> None:
        self._folder = folder
        self._format = format_version
        self._copies = copies
        self._repair = repair

    def write(
        self,
        key: TableKey,
        parts: Mapping[str, pd.DataFrame],
        *,
        inputs: str,
        info: Mapping[str, Any] | None = None,
    ) -> Manifest:
        """Publish all the parts together, or none of them."""
        digests = {}
        folder = self._path(key)
        is_kept = is_kept_table(key)
        if is_kept and not self.has_traces(key):
            write_atomically(folder / _UNFINISHED, b"", durable=False)
        for name, frame in parts.items():
            content = frame.reset_index(drop=True).to_parquet(index=False)
            digests[name] = hashlib.sha256(content).hexdigest()
            write_atomically(self._part_path(key, digests[name]), content)
        manifest = Manifest(
            format=self._format,
            key=key,
            parts=digests,
            inputs=inputs,
            info=dict(info or {}),
            written_at=datetime.now(UTC).isoformat(timespec="microseconds"),
            written_by=f"mmd3 {installed_version()}",
        )
        replaced = self.manifest(key)
        if is_kept:
            self._copies.drop(folder / _MANIFEST)
        content = json.dumps(asdict(manifest)).encode()
        write_atomically(folder / _MANIFEST, content)
        if is_kept:
            (folder / _UNFINISHED).unlink(missing_ok=True)
            self._copy(manifest, content)
        if replaced:
            with suppress(OSError):  # Another writer may be removing them too.
                self._remove_old_parts(key, {*digests.values(), *replaced.parts.values()})
        return manifest

    def manifest(self, key: TableKey) -> Manifest | None:
        """A table's manifest, or None if it is absent or damaged. `examine` tells which."""
        return _parsed(content_of(self._path(key) / _MANIFEST), key)

    def has_traces(self, key: TableKey) -> bool:
        return bool(children(self._path(key)))

    def is_whole(self, manifest: Manifest) -> bool:
        return all(self._content(manifest, part) is not None for part in manifest.parts)

    def read(self, manifest: Manifest, part: str = "rows") -> pd.DataFrame:
        content = self._content(manifest, part)
        if content is None:
            path = self._part_path(manifest.key, manifest.parts[part])
            raise DamagedStore(f"{path} is damaged or missing. Run `{self._repair}`.")
        return pq.ParquetFile(arrow_reader(content)).read().to_pandas()

    def under(self, prefix: TableKey) -> Iterator[Manifest]:
        """Every table whose key starts with `prefix`."""
        manifest = self.manifest(prefix)
        if manifest:
            yield manifest
            return
        for path in children(self._path(prefix)):
            if path.suffix != ".parquet":
                yield from self.under((*prefix, unquote(path.name)))

    def keys(self, prefix: TableKey) -> Iterator[TableKey]:
        """The keys under a prefix, also of tables with only some files or only copies left."""
        names = self._copies.names_in(self._path(prefix))
        inner = [name for name in names if name != _MANIFEST and not _PART.fullmatch(name)]
        if len(inner) < len(names):  # It has files of its own.
            yield prefix
        for name in inner:
            yield from self.keys((*prefix, unquote(name)))

    def roots(self) -> list[str]:
        """The first word of every key, such as each corpus."""
        return list(map(unquote, self._copies.names_in(self._folder)))

    def remove(self, key: TableKey) -> None:
        folder = self._path(key)
        write_atomically(folder / _UNFINISHED, b"", durable=False)
        self._copies.drop(folder / _MANIFEST)
        (folder / _MANIFEST).unlink(missing_ok=True)
        for part in (*children(self._copies.folder_of(folder)), *children(folder)):
            part.unlink(missing_ok=True)
        (folder / _UNFINISHED).unlink(missing_ok=True)

    def examine(self, key: TableKey, *, with_parts: bool = True) -> Damage | None:
        """What is wrong with a table, if anything. A whole one that lacks its copy gets one."""
        path = self._path(key) / _MANIFEST
        content = content_of(path)
        manifest = _parsed(content, key)
        if manifest:
            parts = manifest.parts if with_parts else ()
            bad = [part for part in parts if self._content(manifest, part) is None]
            if not bad:
                if content and is_kept_table(key) and content_of(self._copies.of(path)) != content:
                    with suppress(OSError):  # The store may be read-only.
                        self._copy(manifest, content)
                return None
            path = self._part_path(key, manifest.parts[bad[0]])
        elif content is None and (
            path.with_name(_UNFINISHED).exists() or key not in self.keys(key)
        ):
            return None
        if content_of(path.with_name(_MANIFEST)) != content:  # Another process is at work on it.
            return self.examine(key, with_parts=with_parts)
        return Damage(path, not path.exists(), "tables", key, self._restorer(key, manifest))

    def renew_copy(self, key: TableKey) -> None:
        content = content_of(self._path(key) / _MANIFEST)
        manifest = _parsed(content, key)
        if content and manifest and is_kept_table(key):
            self._copy(manifest, content)

    def set_aside(self, key: TableKey) -> None:
        for path in children(self._path(key)):
            self._copies.set_aside(path)

    def _copy(self, manifest: Manifest, content: bytes) -> None:
        paths = {part: self._part_path(manifest.key, d) for part, d in manifest.parts.items()}
        for part, path in paths.items():
            data = self._content(manifest, part)
            if data is not None:
                self._copies.renew(path, data)
        path = self._path(manifest.key) / _MANIFEST
        self._copies.renew(path, content)
        wanted = {self._copies.of(file).name for file in (path, *paths.values())}
        for old in children(self._copies.folder_of(path.parent)):
            if old.name not in wanted:
                old.unlink(missing_ok=True)

    def _restorer(self, key: TableKey, manifest: Manifest | None) -> Callable[[], None] | None:
        """What restores the table, or None unless each damaged file has a whole copy."""
        path = self._path(key) / _MANIFEST
        paths = [] if manifest else [path]
        manifest = manifest or _parsed(content_of(self._copies.of(path)), key)
        if manifest is None:
            return None
        for part, digest in manifest.parts.items():
            if self._content(manifest, part) is None:
                paths.insert(0, self._part_path(key, digest))
                if _checked(self._copies.of(paths[0]), digest) is None:
                    return None
        return partial(self._restore, paths)

    def _restore(self, paths: list[AnyPath]) -> None:
        for path in paths:
            self._copies.restore(path)

    def _remove_old_parts(self, key: TableKey, kept: set[str]) -> None:
        """Delete the parts that were replaced long ago. A reader may hold an earlier manifest.

        A part's age does not say when it was replaced, but an old part that is newer does.
        """
        names = {self._part_path(key, digest).name for digest in kept}
        parts = [p for p in children(self._path(key)) if p.suffix == ".parquet"]
        written = {part: part.stat().st_mtime for part in parts if part.name not in names}
        old = [moment for moment in written.values() if moment < time.time() - GRACE_SECONDS]
        for part, moment in written.items():
            if old and moment < max(old) - GRACE_SECONDS:
                part.unlink()

    def _content(self, manifest: Manifest, part: str) -> bytes | None:
        digest = manifest.parts[part]
        return _checked(self._part_path(manifest.key, digest), digest)

    def _path(self, key: TableKey) -> AnyPath:
        return self._folder.joinpath(*map(file_name, key))

    def _part_path(self, key: TableKey, digest: str) -> AnyPath:
        return self._path(key) / f"{digest[:24]}.parquet"


def _parsed(content: bytes | None, key: TableKey) -> Manifest | None:
    try:
        manifest = Manifest(**{**json.loads(content or b""), "key": key})
    except (ValueError, TypeError):
        return None
    is_sound = isinstance(manifest.parts, dict) and isinstance(manifest.info, dict)
    return manifest if is_sound and (manifest.parts or not is_kept_table(key)) else None


def _checked(path: AnyPath, digest: str) -> bytes | None:
    content = content_of(path)
    return content if hashlib.sha256(content or b"").hexdigest() == digest else None
