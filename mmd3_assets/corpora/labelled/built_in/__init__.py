"""What the published labelled corpora share. Each other file here is one, under the file's name."""

import json
from abc import abstractmethod
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from mmd3_assets.corpora.corpus import Corpus, name_at
from mmd3_assets.corpora.labelled.corpus import LabelledCorpus
from mmd3_assets.corpora.labelled.rows import as_rows
from mmd3_assets.corpora.upstream import DataRelease, download_state, fetch
from mmd3_assets.errors import InputError
from mmd3_assets.files.cells import MAX_BYTES
from mmd3_assets.files.figures import count
from mmd3_assets.report.grid import Grid, Slices
from mmd3_assets.vocabulary import BUILT_IN_LABELLED


class BuiltInCorpus(LabelledCorpus):
    """A published corpus, downloaded by name or read from a folder. Its one layout is its name."""

    releases: ClassVar[tuple[DataRelease, ...]]
    varieties: ClassVar[Mapping[str, str]]  # In words, with the reference first.

    @abstractmethod
    def read_files(self, paths: Mapping[str, Path]) -> pd.DataFrame:
        """Its rows, from the local copy of each file, by the file's path in its repository."""

    @classmethod
    def find(cls, text: str) -> Corpus | None:
        (name,) = cls.layouts
        if text.strip().lower() == name:
            return cls(name=name, layout=name, location=name, native=tuple(cls.varieties))
        folder = Path(text).expanduser().resolve()
        missing = [path for path in cls._paths() if not (folder / path).is_file()]
        if not text.strip() or missing == cls._paths():
            return None
        if missing:
            raise InputError(
                f"{folder} is in the layout of {name}, but lacks {', '.join(missing)}."
            )
        return cls(
            name=name_at(str(folder), folder.name),
            layout=name,
            location=str(folder),
            native=tuple(cls.varieties),
        )

    def files(self) -> list[Path]:
        if self.location != self.layout:
            return [Path(self.location, path) for path in self._paths()]
        return [path for release in self.releases for path in fetch(release, list(release.digests))]

    def read(self) -> pd.DataFrame:
        return as_rows(self.read_files(dict(zip(self._paths(), self.files(), strict=True))))

    def try_files(self) -> tuple[bool, str]:
        is_folder = self.location != self.layout
        return super().try_files() if is_folder else download_state(*self.releases)

    @property
    def reference(self) -> str:
        return next(iter(self.varieties))

    @property
    def names(self) -> Mapping[str, str]:
        return self.varieties

    def overview(self, tables: Mapping[str, pd.DataFrame], slices: Slices) -> list[Grid]:
        reasons = Grid("Set aside", "Reason")
        for reason, size in tables["set_aside"]["reason"].value_counts().items():
            reasons.put(str(reason), "Rows, in all varieties", count(size))
        return [*super().overview(tables, slices), reasons]

    @classmethod
    def _paths(cls) -> list[str]:
        return [path for release in cls.releases for path in release.digests]


def built_in_kinds() -> list[type[BuiltInCorpus]]:
    for name in BUILT_IN_LABELLED:
        import_module(f"{__name__}.{name}")
    kinds = {kind.layouts[0]: kind for kind in BuiltInCorpus.__subclasses__()}
    return [kinds[name] for name in BUILT_IN_LABELLED]


def json_list(path: Path, *keys: str) -> list[Any]:
    """The list under these nested keys."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: it is far larger than the published file.")
        value = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: it cannot be read as JSON ({error}).") from error
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    if not isinstance(value, list) or not value:
        raise InputError(
            f"{path}: it has no list under {'.'.join(keys)}, as the published file has."
        )
    return value
