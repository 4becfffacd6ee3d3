"""Small named JSON documents: registered models, job ids, sign-offs and the like."""

import json
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

from mmd3_assets.storage.atomic import AnyPath, children, file_name, write_atomically

_SUFFIX = ".json"


class Records:
    def __init__(self, folder: AnyPath) -> None:
        self._folder = folder

    def put(self, name: str, record: Mapping[str, Any]) -> None:
        write_atomically(self._path(name), json.dumps(record, indent=1).encode())

    def get(self, name: str) -> dict[str, Any] | None:
        try:
            record: dict[str, Any] = json.loads(self._path(name).read_bytes())
        except FileNotFoundError:
            return None
        return record

    def delete(self, name: str) -> None:
        self._path(name).unlink(missing_ok=True)

    def names(self) -> list[str]:
        return [unquote(path.name.removesuffix(_SUFFIX)) for path in children(self._folder)]

    def all(self) -> dict[str, dict[str, Any]]:
        return {name: record for name in self.names() if (record := self.get(name)) is not None}

    def _path(self, name: str) -> AnyPath:
        return self._folder / (file_name(name) + _SUFFIX)
