"""The store's root: its format version and its four kinds of content."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from upath import UPath

from mmd3_assets.errors import InputError, Mmd3Error, WorkError
from mmd3_assets.storage.atomic import AnyPath, file_name, remove_old_drafts, write_atomically
from mmd3_assets.storage.records import AnswerLog, Records
from mmd3_assets.storage.tables import Tables

FORMAT_VERSION = 1


class Store:
    """Opens a folder or a URL such as `s3://bucket/prefix`, and refuses a newer format."""

    def __init__(self, location: str | Path, *, create: bool = True) -> None:
        """Without `create`, one that does not exist reads as empty and leaves no trace."""
        with _reaching(str(location)):
            self.root: AnyPath = _root(str(location))
            self._check_format(create)
        self.tables = Tables(self.root / "tables", FORMAT_VERSION)

    def records(self, *kind: str) -> Records:
        return Records(self._path("records", kind))

    def answers(self, *namespace: str) -> AnswerLog:
        return AnswerLog(self._path("answers", namespace))

    def file(self, *names: str) -> AnyPath:
        """A place for content in a format of its own, such as an adapter or a report."""
        return self._path("files", names)

    def remove_old_drafts(self) -> None:
        remove_old_drafts(self.root)

    def _path(self, area: str, names: tuple[str, ...]) -> AnyPath:
        return self.root.joinpath(area, *map(file_name, names))

    def _check_format(self, create: bool) -> None:
        marker = self.root / "format.json"
        try:
            content = marker.read_bytes()
        except FileNotFoundError:
            if create:
                write_atomically(marker, json.dumps({"format": FORMAT_VERSION}).encode())
            return
        try:
            found = int(json.loads(content)["format"])
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{marker} does not hold a format version; restore it.") from error
        if found > FORMAT_VERSION:
            raise InputError(
                f"{self.root} has format {found}, and this mmd3 reads up to {FORMAT_VERSION}. "
                "Nothing was changed. Upgrade mmd3, or choose another --home."
            )


@contextmanager
def _reaching(location: str) -> Iterator[None]:
    """Each object store's library has errors of its own, for keys, buckets and the network."""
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
