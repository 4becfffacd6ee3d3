"""The one guard that keeps an output from taking the place of an input or of people's work."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from mmd3_assets.errors import InputError
from mmd3_assets.files.cells import FileProblem, WantedColumns, name_key
from mmd3_assets.files.encoding import NotText
from mmd3_assets.files.reading import content_of, read_cells
from mmd3_assets.storage.records import as_object

_PAGES = (".html", ".xml", ".md", ".tex")
_CODE = (".toml", ".py", ".j2")
_DATA = (".csv", ".tsv", ".xls", ".xlsx", ".json", ".jsonl", ".ndjson", ".parquet", ".gz", ".eval")
_MAKE_IT_AN_INPUT = ("answer", "text")
_MARK_A_TABLE = ("id", "clip_id", *_MAKE_IT_AN_INPUT)
_ADDED_AT_TIMES = ("notice", "corpus")


def refuse_inputs(path: Path, inputs: Iterable[Path]) -> None:
    for file in inputs if path.is_file() else ():
        with suppress(OSError, ValueError):  # It may be gone, or only look like a path.
            if file.samefile(path):
                raise InputError(f"{path} is an input, and is not replaced. Give another --output.")


def refuse_work(
    path: Path, columns: Collection[str], to_fill: Collection[str] = (), *, is_edited: bool = False
) -> None:
    """Refuse a file with data or code, unless it is an unfilled edition of the new one.

    `columns` are the new table's, and `to_fill` those of them that are left for people.
    `is_edited` says that the file is known to have changed since mmd3 wrote it.
    """
    if path.is_file() and path.stat().st_size and _holds_work(path, columns, to_fill, is_edited):
        raise InputError(
            f"{path} may hold people's work, so it is not replaced. Give another --output, or "
            "delete it first."
        )


def _holds_work(
    path: Path, columns: Collection[str], to_fill: Collection[str], is_edited: bool
) -> bool:
    suffix = path.resolve().suffix.lower()
    if suffix in (*_PAGES, *_CODE):
        return suffix in _CODE
    try:
        document = as_object(content_of(path))
        if document and not columns:
            return "models" not in document  # Which a verdict and a comparison both have.
        cells = read_cells(path, WantedColumns(list(to_fill), _MARK_A_TABLE, {}), "")
    except FileProblem as problem:
        return suffix in _DATA or isinstance(problem, NotText)
    signs_of_a_table = (suffix in _DATA or document, cells.columns, cells.titles[1:])
    if sum(map(bool, signs_of_a_table)) < 2:
        return False
    had, has = (
        set(map(name_key, titles)).difference(_ADDED_AT_TIMES) for titles in (cells.titles, columns)
    )
    if to_fill:
        written = (cell for name in to_fill for cell in cells.columns[name].to_pylist())
        return not had <= has or any(map(str.strip, written))
    if had.isdisjoint(_MAKE_IT_AN_INPUT):
        return not had <= has  # A later release may have more columns.
    return had != has or is_edited
