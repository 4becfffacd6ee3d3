"""Parquet tables, named by their content and published by a manifest that is written last."""

import hashlib
import json
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any
from urllib.parse import unquote

import pandas as pd
import pyarrow.parquet as pq

from mmd3_assets.errors import WorkError
from mmd3_assets.hashing import fingerprint
from mmd3_assets.storage.atomic import GRACE_SECONDS, AnyPath, children, file_name, write_atomically
from mmd3_assets.storage.buffers import arrow_reader

TableKey = tuple[str, ...]
_MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Manifest:
    format: int
    key: TableKey
    parts: dict[str, str]  # Part name to the SHA-256 of its Parquet file.
    inputs: str  # Fingerprint of all that the table was computed from.
    info: dict[str, Any]
    written_at: str
    written_by: str

    @property
    def digest(self) -> str:
        """Changes only when the content does, so equal results leave later work fresh."""
        return fingerprint(self.parts)


class Tables:
    def __init__(self, folder: AnyPath, format_version: int) -> None:
        self._folder = folder
        self._format = format_version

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
            written_at=datetime.now(UTC).isoformat(timespec="seconds"),
            written_by=f"mmd3 {version('mmd3')}",
        )
        replaced = self.manifest(key)
        write_atomically(self._path(key) / _MANIFEST, json.dumps(asdict(manifest)).encode())
        if replaced:
            with suppress(OSError):  # Another writer may be removing them too.
                self._remove_old_parts(key, {*digests.values(), *replaced.parts.values()})
        return manifest

    def manifest(self, key: TableKey) -> Manifest | None:
        try:
            fields = json.loads((self._path(key) / _MANIFEST).read_bytes())
        except FileNotFoundError:
            return None
        return Manifest(**{**fields, "key": key})

    def is_whole(self, manifest: Manifest) -> bool:
        return all(self._content(manifest, part) is not None for part in manifest.parts)

    def read(self, manifest: Manifest, part: str = "rows") -> pd.DataFrame:
        content = self._content(manifest, part)
        if content is None:
            raise WorkError(
                f"The stored table {self._path(manifest.key)} is damaged. "
                "Run the command that made it again; stored answers are reused."
            )
        return pq.ParquetFile(arrow_reader(content)).read().to_pandas()

    def under(self, prefix: TableKey) -> Iterator[Manifest]:
        """Every table whose key starts with `prefix`."""
        if manifest := self.manifest(prefix):
            yield manifest
            return
        for path in children(self._path(prefix)):
            if path.suffix != ".parquet":
                yield from self.under((*prefix, unquote(path.name)))

    def roots(self) -> list[str]:
        """The first word of every key, such as each corpus."""
        return [unquote(path.name) for path in children(self._folder)]

    def remove(self, key: TableKey) -> None:
        (self._path(key) / _MANIFEST).unlink(missing_ok=True)
        for part in children(self._path(key)):
            part.unlink(missing_ok=True)

    def _remove_old_parts(self, key: TableKey, kept: set[str]) -> None:
        """A reader may hold an earlier manifest, so only parts that were replaced long ago go.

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
        try:
            content = self._part_path(manifest.key, digest).read_bytes()
        except FileNotFoundError:
            return None
        return content if hashlib.sha256(content).hexdigest() == digest else None

    def _path(self, key: TableKey) -> AnyPath:
        return self._folder.joinpath(*map(file_name, key))

    def _part_path(self, key: TableKey, digest: str) -> AnyPath:
        return self._path(key) / f"{digest[:24]}.parquet"
