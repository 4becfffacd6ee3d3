"""The store's root: its format version and its four kinds of content."""

import json
import os
import shlex
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from upath import UPath

from mmd3_assets.errors import DamagedStore, InputError, Mmd3Error, WorkError
from mmd3_assets.storage.atomic import (
    AnyPath,
    children,
    content_of,
    file_name,
    read_whole,
    remove_old_drafts,
    write_atomically,
)
from mmd3_assets.storage.copies import Copies, Damage
from mmd3_assets.storage.records import AnswerLog, Records, as_object
from mmd3_assets.storage.tables import Tables

FORMAT_VERSION = 2
REPAIR = "mmd3 doctor --repair"
_MARKER = "format.json"
_STEPS_DONE = "migration_steps_done"  # In the marker for as long as a migration is unfinished.
# Format 2 changed only how models and their results are kept.
_FOLDERS_OF_MODELS = (
    "answers",
    "records/models",
    "records/retired_models",
    "copies/records/models",
    "tables/_imports",
)


@dataclass(frozen=True)
class Format:
    """Which format a store has, and how far its migration has come."""

    number: int
    must_migrate: bool = False  # Not for an older store without models, such as an audit's.
    steps_done: int = 0
    is_new: bool = False  # It has no marker yet.


class Store:
    """Opens a folder or a URL such as `s3://bucket/prefix`, and refuses what it cannot read.

    A home's store is opened with `migration.open_store`, which brings an older one up to date.
    """

    def __init__(
        self,
        location: str | Path,
        *,
        create: bool = True,
        repair: str = REPAIR,
        for_migration: bool = False,
    ) -> None:
        """Without `create`, a store that does not exist reads as empty and leaves no trace.

        `repair` is the command that messages about damage name.
        """
        self.repair = repair
        with _reaching(str(location)):
            self.root: AnyPath = _root(str(location))
            self.format = self.read_format()
            if self.format.is_new and create and not self.is_read_only:
                self.write_format(Format(FORMAT_VERSION))
        if self.format.must_migrate and not for_migration:
            raise InputError(
                f"{self.root} has not been migrated to format {FORMAT_VERSION} yet. "
                "Run `mmd3 doctor` on its home, which migrates it."
            )
        self.copies = Copies(self.root)
        self.tables = Tables(self.root / "tables", FORMAT_VERSION, self.copies, repair)

    @property
    def is_read_only(self) -> bool:
        return (
            isinstance(self.root, Path) and self.root.exists() and not os.access(self.root, os.W_OK)
        )

    def command(self, *words: str) -> str:
        """A command for a message. Like the one that repairs, it names a home that is unusual."""
        return f"mmd3 {shlex.join(words)}{self.repair.removeprefix(REPAIR)}"

    def records(self, *kind: str) -> Records:
        return Records(self._path("records", kind), kind, self.copies, self.repair)

    def damaged_records(
        self, *kind: str, is_sound: Callable[[dict[str, Any]], bool] = lambda _: True
    ) -> Iterator[Damage]:
        """The damage to records of this kind, and of the kinds within it."""
        yield from self.records(*kind).examine(is_sound)
        for inner in self.records(*kind).inner_kinds():
            yield from self.damaged_records(*kind, inner)

    def damaged_tables(self, *prefix: str, with_parts: bool = True) -> Iterator[Damage]:
        for key in self.tables.keys(prefix):
            damage = self.tables.examine(key, with_parts=with_parts)
            if damage:
                yield damage

    def refuse(self, damages: Iterable[Damage], otherwise: str) -> None:
        """Raise for the first damage. `otherwise` is the remedy where no copy is left."""
        for damage in damages:
            raise DamagedStore(f"{damage} {self.remedy(damage, otherwise)}")

    def remedy(self, damage: Damage, otherwise: str) -> str:
        if damage.restore:
            return f"`{self.repair}` restores it from its copy."
        return f"No whole copy is left, so put it back from a backup. {otherwise}"

    def answers(self, *namespace: str) -> AnswerLog:
        return AnswerLog(self._path("answers", namespace))

    def file(self, *names: str) -> AnyPath:
        """A place for content in a format of its own, such as an adapter or a report."""
        return self._path("files", names)

    def remove_old_drafts(self) -> None:
        remove_old_drafts(self.root)

    def _path(self, area: str, names: tuple[str, ...]) -> AnyPath:
        return self.root.joinpath(area, *map(file_name, names))

    def read_format(self) -> Format:
        """What the store is now. A damaged marker and a newer format are refused."""
        marker = self.root / _MARKER
        try:
            content = read_whole(marker)
        except FileNotFoundError:
            if _holds_models(self.root):  # The marker is lost, so any step may still be due.
                return Format(1, must_migrate=True)
            return Format(FORMAT_VERSION, is_new=True)
        fields = _marker_fields(content)
        if fields is None:
            raise InputError(f"{marker} does not hold a format version. Run `{self.repair}`.")
        number = fields["format"]
        if number > FORMAT_VERSION:
            raise InputError(
                f"{self.root} has format {number}, and this mmd3 reads up to {FORMAT_VERSION}. "
                "Nothing was changed. Upgrade mmd3, or choose another --home."
            )
        if _STEPS_DONE in fields:
            return Format(number, must_migrate=True, steps_done=fields[_STEPS_DONE])
        return Format(number, must_migrate=number < FORMAT_VERSION and _holds_models(self.root))

    def write_format(self, store_format: Format) -> None:
        _write_marker(self.root, store_format)
        self.format = store_format


def mend_format(location: str | Path) -> AnyPath | None:
    """Write a damaged marker again, and return its path.

    A manifest shows the least format that the store can have, but not whether a migration ended.
    So a store with models takes every step again.
    """
    root = _root(str(location))
    marker = root / _MARKER
    content = content_of(marker)
    if content is None or _marker_fields(content):
        return None
    manifests = Tables(root / "tables", FORMAT_VERSION, Copies(root), REPAIR).under(())
    number = max((manifest.format for manifest in manifests), default=FORMAT_VERSION)
    mended = Format(number)
    if number <= FORMAT_VERSION and _holds_models(root):
        mended = Format(FORMAT_VERSION, must_migrate=True)
    Copies(root).keep_aside(marker)
    _write_marker(root, mended)
    return marker


def _marker_fields(content: bytes) -> dict[str, int] | None:
    """None if the marker is damaged."""
    fields = as_object(content) or {}
    numbers = (fields.get("format"), fields.get(_STEPS_DONE, 0))
    return fields if all(isinstance(number, int) for number in numbers) else None


def _write_marker(root: AnyPath, store_format: Format) -> None:
    fields = {"format": store_format.number}
    if store_format.must_migrate:
        fields[_STEPS_DONE] = store_format.steps_done
    write_atomically(root / _MARKER, json.dumps(fields).encode())


def _holds_models(root: AnyPath) -> bool:
    return any(children(root / folder) for folder in _FOLDERS_OF_MODELS)


@contextmanager
def _reaching(location: str) -> Iterator[None]:
    """Turn the errors of an object store's library, for keys, buckets or the network, into ours."""
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"The store {location} needs more packages ({error}). "
            "For s3://, run: pip install 'mmd3[cluster]'"
        ) from error
    except Exception as error:
        if isinstance(error, Mmd3Error) or "://" not in location:
            raise
        raise WorkError(
            f"The store {location} cannot be reached ({error}). Check that its bucket exists, and "
            "AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        ) from error


def _root(location: str) -> AnyPath:
    if location.startswith("file://"):
        return Path(UPath(location).path)  # Only a Path is written through a draft.
    if "://" not in location:
        return Path(location)
    # Other hosts write too, so a remembered listing would hide their files.
    return UPath(location, use_listings_cache=False)
