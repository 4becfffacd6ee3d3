"""Parquet tables, named by their content and published by a manifest that is written last."""

import hashlib
import io
import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any
from urllib.parse import unquote

import pandas as pd

from mmd3_assets.errors import WorkError
from mmd3_assets.hashing import fingerprint
from mmd3_assets.storage.atomic import AnyPath, children, file_name, write_atomically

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
        write_atomically(self._path(key) / _MANIFEST, json.dumps(asdict(manifest)).encode())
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
        return pd.read_parquet(io.BytesIO(content))

    def under(self, prefix: TableKey) -> Iterator[Manifest]:
        """Every table whose key starts with `prefix`."""
        if manifest := self.manifest(prefix):
            yield manifest
            return
        for path in children(self._path(prefix)):
            if path.suffix != ".parquet":
                yield from self.under((*prefix, unquote(path.name)))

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
