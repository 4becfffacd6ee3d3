"""Guards the files that a home's commands write, and notes which of them are mmd3's own."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mmd3_assets.files.replacing import refuse_inputs, refuse_work
from mmd3_assets.runner.runner import Runner
from mmd3_assets.storage.atomic import content_of, write_atomically
from mmd3_assets.storage.hashing import file_digest, fingerprint


@contextmanager
def replacing(
    runner: Runner, path: Path | None, columns: Collection[str] = (), to_fill: Collection[str] = ()
) -> Iterator[None]:
    """Write `path` within this. An earlier output that nobody has changed may be of any kind."""
    if path is None or str(path) == "-":
        yield
        return
    note = runner.settings.home / "written" / fingerprint(str(path.resolve()))
    if path.is_file():
        refuse_inputs(path, _inputs(runner))
        written = content_of(note)
        if not written or written != file_digest(path).encode():
            refuse_work(path, columns, to_fill, is_edited=bool(written))
    yield
    if path.is_file() and not runner.store.is_read_only:
        with suppress(OSError):  # The home may be read-only, and the note only spares a refusal.
            write_atomically(note, file_digest(path).encode(), durable=False)


def _inputs(runner: Runner) -> Iterator[Path]:
    """The settings' file, and every file that they or any of the home's corpora name."""
    in_use = [work.corpus.model_dump() for work in runner.works]
    known = runner.store.records("corpora").all()
    return _paths_in([runner.settings._file, runner.settings.model_dump(), in_use, known])


def _paths_in(value: object) -> Iterator[Path]:
    if isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _paths_in(part)
    elif isinstance(value, str | Path) and Path(value).is_absolute():
        yield Path(value)
