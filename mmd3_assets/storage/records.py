"""The store's JSON: answers that never change, and small named documents."""

import json
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any
from urllib.parse import unquote

from mmd3_assets.errors import DamagedStore
from mmd3_assets.storage.atomic import (
    AnyPath,
    children,
    content_of,
    contents,
    file_name,
    write_atomically,
)
from mmd3_assets.storage.copies import DISPOSABLE, Copies, Damage, is_kept_record

_SUFFIX = ".json"
# By kind, or by kind and name: what tells a record from another object that took its place.
_FIELDS: dict[object, set[str]] = {
    "corpora": {"layout", "location"},
    "home": {"name"},
    "sign-offs": {"model", "fingerprint", "by", "reason", "signed_on", "expires"},
    ("audit_history", "versions"): {"all"},
}


class Records:
    """JSON documents of one kind, by name: registered models, sign-offs and the like."""

    def __init__(self, folder: AnyPath, kind: tuple[str, ...], copies: Copies, repair: str) -> None:
        self._folder = folder
        self._kind = kind
        self._copies = copies
        self._repair = repair

    def put(self, name: str, record: Mapping[str, Any]) -> None:
        path = self._path(name)
        content = json.dumps(record, indent=1).encode()
        is_kept = is_kept_record(self._kind)
        if is_kept:
            self._copies.drop(path)
        write_atomically(path, content)
        if is_kept:
            self._copies.put(path, content)

    def get(self, name: str) -> dict[str, Any] | None:
        content = self.content(name)
        record = self._parsed(name, content)
        if record is None and content is not None and self._kind not in DISPOSABLE:
            raise DamagedStore(f"{self._path(name)} is damaged. Run `{self._repair}`.")
        return record

    def content(self, name: str) -> bytes | None:
        return content_of(self._path(name))

    def delete(self, name: str) -> None:
        if is_kept_record(self._kind):
            self._copies.drop(self._path(name))
        self._path(name).unlink(missing_ok=True)

    def names(self) -> list[str]:
        return [unquote(path.name.removesuffix(_SUFFIX)) for path in children(self._folder)]

    def all(self) -> dict[str, dict[str, Any]]:
        return {name: record for name in self.names() if (record := self.get(name)) is not None}

    def inner_kinds(self) -> list[str]:
        names = self._copies.names_in(self._folder)
        return [unquote(name) for name in names if not name.endswith(_SUFFIX)]

    def examine(self, is_sound: Callable[[dict[str, Any]], bool]) -> Iterator[Damage]:
        """The damaged and the missing records. A whole one that lacks its copy gets one."""

        def is_whole(name: str, content: bytes | None) -> bool:
            record = self._parsed(name.removesuffix(_SUFFIX), content)
            return record is not None and is_sound(record)

        for name in self._copies.names_in(self._folder):
            if not name.endswith(_SUFFIX):
                continue
            path = self._folder / name
            content = content_of(path)
            if content and is_whole(name, content):
                if is_kept_record(self._kind):
                    self._copies.renew(path, content)
                continue
            copy = content_of(self._copies.of(path))
            if copy is not None or content is not None:
                restore = partial(self._copies.restore, path) if is_whole(name, copy) else None
                key = (*self._kind, unquote(name.removesuffix(_SUFFIX)))
                yield Damage(path, content is None, "records", key, restore)

    def _parsed(self, name: str, content: bytes | None) -> dict[str, Any] | None:
        kind = self._kind[0] if self._kind else ""
        record = as_object(content)
        needed = _FIELDS.get(kind) or _FIELDS.get((kind, name), set())
        return record if record is not None and needed <= record.keys() else None

    def _path(self, name: str) -> AnyPath:
        return self._folder / (file_name(name) + _SUFFIX)


def as_object(content: bytes | None) -> dict[str, Any] | None:
    try:
        value = json.loads(content or b"")
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


class AnswerLog:
    """Results that cost time or money. Each write is a file, so many hosts can write at once."""

    def __init__(self, folder: AnyPath) -> None:
        self._folder = folder

    def add(self, answers: Mapping[str, Mapping[str, Any]]) -> None:
        if answers:
            name = f"{time.time_ns():020d}-{uuid.uuid4().hex[:12]}.json"
            write_atomically(self._folder / name, json.dumps(answers).encode(), durable=False)

    def read(self) -> dict[str, dict[str, Any]]:
        """Every answer by its key. The earliest wins, so racing writers change nothing."""
        answers: dict[str, dict[str, Any]] = {}
        for content in contents(children(self._folder)[::-1]):
            # A power cut can leave an empty file; its answers are asked again.
            answers.update(as_object(content) or {})
        return answers
