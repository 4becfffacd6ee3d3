"""The one reader for every table that a user hands in. See docs/reference/files.md."""

import gzip
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mmd3_assets.errors import InputError, MissingColumns
from mmd3_assets.files.cells import (
    MAX_BYTES,
    Cells,
    FileProblem,
    WantedColumns,
    check_rows,
    check_size,
    text_of_column,
    unguard_formulas,
)
from mmd3_assets.files.delimited import read_delimited, row_of_line
from mmd3_assets.files.encoding import NotText, WrongEncoding, as_utf8, remedy_for
from mmd3_assets.files.fields import Parser, parse_numbers
from mmd3_assets.files.json_lines import read_plain_lines
from mmd3_assets.files.json_records import read_json
from mmd3_assets.files.wording import shown
from mmd3_assets.storage.atomic import arrow_reader

_JSON_START = re.compile(rb'\s*(?:\{\s*["}]|\[\s*[\[{\]])')
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
# No-break and zero-width spaces come with text that was pasted from a web page.
_PADDING = " \t\n\r\u00a0\u200b\u202f\u3000\ufeff"


@dataclass(frozen=True)
class Table:
    """A user's table: trimmed text, "" for an empty cell, indexed by the file's row numbers."""

    path: Path
    rows: pd.DataFrame
    titles: Sequence[str] = ()  # Of all the file's columns.

    def error(self, row: int, cause: str) -> InputError:
        return file_error(self.path, row, cause)

    def refuse(self, bad: pd.Series, cause: str, values: pd.Series | None = None) -> None:
        """Raise for the first bad row, if there is one."""
        if bad.any():
            row = int(bad.idxmax())
            given = "" if values is None else f", not {shown(values[row])}"
            raise self.error(row, f"{cause}{given}.")

    def require_filled(self, columns: Sequence[str], remedy: str = "") -> None:
        for column in columns:
            empty = self.rows.index[self.rows[column] == ""]
            if len(empty):
                others = f" So it is in {len(empty) - 1:,} more." if len(empty) > 1 else ""
                raise self.error(empty[0], f"{column} is empty.{others} {remedy}".rstrip())

    def require_unique(self, column: str, within: Sequence[str] = ()) -> None:
        keys = self.rows[[column, *within]]
        repeated = keys.duplicated()
        if repeated.any():
            row = repeated.idxmax()
            first = (keys == keys.loc[row]).all(axis="columns").idxmax()
            cause = f"{column} {shown(str(keys[column][row]))} is also in row {first}."
            raise self.error(row, f"{cause} Each row needs its own.")

    def parsed(self, column: str, parser: Parser) -> pd.Series:
        try:
            return parser(self.rows[column])
        except FileProblem as problem:
            raise file_error(self.path, problem.row, problem.cause) from problem

    def numbers(self, column: str) -> pd.Series:
        """Floats, NaN where empty. Reads `0,85` and `85%`, and refuses an ambiguous `1,234`."""
        return self.parsed(column, parse_numbers)


def read_table(
    path: Path | str,
    *,
    required: Sequence[str],
    optional: Sequence[str] = (),
    aliases: Mapping[str, Sequence[str]] = {},
    encoding: str = "",
) -> Table:
    """Read CSV, TSV, xlsx, JSON Lines, JSON or Parquet, or raise `InputError`.

    `aliases` gives other names for a column: `{"clip_id": ["id"]}`. An optional column that the
    file lacks is absent from the result. `encoding` is that of a text file with no byte-order mark.
    """
    return read_wanted(Path(path), WantedColumns(required, optional, aliases), encoding)


def read_wanted(path: Path, wanted: WantedColumns, encoding: str) -> Table:
    try:
        cells = read_cells(path, wanted, encoding)
        return Table(path, _tidy(cells, wanted), cells.titles)
    except FileProblem as problem:
        raise error_of(path, problem) from problem


def file_version(path: Path) -> tuple[int, ...]:
    """A value that changes when the file does, so that a reader can remember what it read."""
    try:
        stat = path.stat()
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}).") from error
    return stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size


def file_error(path: Path, row: int | None, cause: str) -> InputError:
    return InputError(f"{path}: {cause}" if row is None else f"{path}, row {row}: {cause}")


def error_of(path: Path, problem: FileProblem) -> InputError:
    error = file_error(path, problem.row, problem.cause)
    if isinstance(problem, NotText):
        return WrongEncoding(f"{error} {remedy_for(problem)}")
    return MissingColumns(str(error), problem.missing) if problem.missing else error


def read_cells(path: Path, wanted: WantedColumns, encoding: str) -> Cells:
    """Read the file in the format that its content shows, because files are often misnamed."""
    content = content_of(path)
    if content.startswith(b"PAR1"):
        return read_parquet(content, wanted)
    if content.startswith(b"PK\x03\x04"):
        from mmd3_assets.files.workbook import read_workbook  # openpyxl is slow to import.

        return read_workbook(content, wanted)
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise FileProblem("it is an old .xls workbook, or has a password. Save it as xlsx or CSV.")
    try:
        content = as_utf8(content, encoding)
    except NotText as problem:
        if problem.row and not _is_json(path, problem.readable):
            problem.row = row_of_line(problem.readable, problem.row)
        raise
    if not content or content.isspace():
        raise FileProblem("it is empty.")
    if _is_json(path, content):
        return read_plain_lines(content, wanted) or read_json(content, wanted)
    return read_delimited(content, wanted)


def _is_json(path: Path, content: bytes) -> bool:
    return bool(_JSON_START.match(content)) or path.suffix.lower() in _JSON_SUFFIXES


def content_of(path: Path) -> bytes:
    """All of a file, unpacked if it is gzip."""
    try:
        check_size(path.stat().st_size)
        content = first_bytes(path, MAX_BYTES + 1)  # A pipe has no size to check beforehand.
    except FileNotFoundError as error:
        raise FileProblem("there is no such file.") from error
    except IsADirectoryError as error:
        raise FileProblem("it is a folder, and a file is needed.") from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise FileProblem("this gzip file is cut off or damaged.") from error
    except OSError as error:
        raise FileProblem(f"it cannot be read ({error.strerror}).") from error
    check_size(len(content))
    return content


def first_bytes(path: Path, count: int) -> bytes:
    """The start of a file, unpacked if it is gzip."""
    with path.open("rb") as file:
        if file.peek(2).startswith(b"\x1f\x8b"):
            return gzip.GzipFile(fileobj=file).read(count)
        return file.read(count)


def _tidy(cells: Cells, wanted: WantedColumns) -> pd.DataFrame:
    check_rows(len(cells.row_numbers))
    # Popping frees each raw column as soon as its trimmed copy exists.
    trimmed = partial(_trimmed, may_be_guarded=cells.may_be_guarded)
    table = pa.table({name: trimmed(cells.columns.pop(name)) for name in list(cells.columns)})
    filled = reduce(pc.or_, (pc.not_equal(c, "") for c in table.columns), pa.scalar(False))
    if not table.num_rows or not pc.any(filled).as_py():
        raise FileProblem("it has a header but no rows.")
    rows = table.to_pandas(types_mapper=lambda _: pd.StringDtype("pyarrow", float("nan")))
    rows.index = pd.Index(cells.row_numbers)
    keep = filled.to_numpy(zero_copy_only=False) & ~_header_repeats(rows, wanted)
    return rows if keep.all() else rows[keep]


def _trimmed(column: Any, *, may_be_guarded: bool) -> Any:
    if pc.any(pc.match_substring(column, "\r")).as_py():
        column = pc.replace_substring_regex(column, "\r\n?", "\n")
    column = pc.utf8_trim(column, _PADDING)
    return pc.utf8_trim(unguard_formulas(column), _PADDING) if may_be_guarded else column


def _header_repeats(rows: pd.DataFrame, wanted: WantedColumns) -> pd.Series:
    """The rows that repeat the header, as in joined files. One column could match by chance."""
    repeats = pd.Series(len(wanted.required) > 1, index=rows.index)
    for name in wanted.required:
        if repeats.any():
            repeats &= rows[name].str.fullmatch(wanted.title_pattern(name), case=False)
    return repeats


def read_parquet(content: bytes, wanted: WantedColumns) -> Cells:
    try:
        file = pq.ParquetFile(arrow_reader(content))
        check_rows(file.metadata.num_rows)
        header = file.schema_arrow.names
        titles = {name: header[place] for name, place in wanted.positions(header).items()}
        table = file.read(columns=list(set(titles.values())))
        columns = {name: text_of_column(table[title]) for name, title in titles.items()}
    except (pa.ArrowException, OSError) as error:
        raise FileProblem("this Parquet file is cut off or damaged. Write it again.") from error
    return Cells(columns, np.arange(file.metadata.num_rows) + 1, header)
