"""CSV and TSV, parsed by Arrow."""

import re
from collections import defaultdict
from contextlib import suppress
from csv import Error as CsvError
from csv import reader as csv_rows
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from mmd3_assets.files.cells import (
    HEADER_SEARCH_ROWS,
    TEXT,
    Cells,
    FileProblem,
    WantedColumns,
    check_rows,
)
from mmd3_assets.files.wording import plural
from mmd3_assets.storage.atomic import arrow_reader

_SEP_LINE = re.compile(rb'"?sep=([\t -~])"?[,;\t]*\n', re.IGNORECASE)
_QUOTED = rb'"[^"]*+(?:""[^"]*+)*+"'
_ROW = re.compile(rb'(?=[\s\S])(?:[^"\n]++|(?<![^\n,\t;| ])%b(?![^\n,\t;| ])|")*+\n?' % _QUOTED)
_MOST_COLUMNS = 20_000
_EVERY_LINE = {"newlines_in_values": True, "ignore_empty_lines": False}
_Block = tuple[Any, Any]  # Rows of one width: their places, counted from 1, and their table.


def read_delimited(content: bytes, wanted: WantedColumns) -> Cells:
    declared = _SEP_LINE.match(content)
    top = list(islice(_ROW.finditer(content, 0, 2**18), HEADER_SEARCH_ROWS))
    marks = declared[1].decode() if declared else ",\t;|"
    mark, row = _likeliest_header(top, marks, wanted)
    above = top.index(row) + 1
    is_spaced = f"{mark} ".encode() in row[0]
    if len(_glanced_at(row[0], mark)) > _MOST_COLUMNS:
        raise FileProblem(f"the header has more than the limit of {_MOST_COLUMNS:,} cells.")
    header = _cells(_with_sound_quotes(row[0], mark, is_spaced, above - 1), mark)
    positions = wanted.positions(header, above)
    body = _with_sound_quotes(content[row.end() :], mark, is_spaced, above)
    blocks = _blocks(body, mark, len(header))
    needed = max((positions[name] + 1 for name in wanted.required), default=1)
    _refuse_ragged(blocks, header, needed, above)
    order = np.argsort(np.concatenate([places for places, _ in blocks]), kind="stable")

    def column(place: int) -> Any:
        """One column of all rows. Some writers leave out the empty cells at the end of a row."""
        parts = [
            table[place] if place < table.num_columns else [""] * len(table) for _, table in blocks
        ]
        return parts[0] if len(parts) == 1 else pa.chunked_array(parts, TEXT).take(order)

    columns = {name: column(place) for name, place in positions.items()}
    return Cells(columns, np.arange(len(order)) + above + 1, header, may_be_guarded=True)


def row_of_line(content: bytes, line: int) -> int:
    """The row that has this line. Both count from 1, and a quoted cell can span lines."""
    start = sum(len(earlier) + 1 for earlier in content.split(b"\n", line - 1)[:-1])
    return next((n for n, row in enumerate(_ROW.finditer(content), 1) if row.end() > start), line)


def _likeliest_header(
    rows: list[re.Match[bytes]], marks: str, wanted: WantedColumns
) -> tuple[str, re.Match[bytes]]:
    """The separator and the row that look most like the header. The first of equals wins."""
    likeness = {
        (mark, row): wanted.likeness(_glanced_at(row[0], mark))
        for mark in marks
        for row in rows
        if mark == marks[0] or mark.encode() in row[0]
    }
    return max(likeness, key=lambda candidate: likeness[candidate])


def _cells(row: bytes, mark: str) -> list[str]:
    with suppress(FileProblem):  # Another mark may be all through one long cell.
        table = _blocks(row.decode(errors="ignore").encode(), mark, 1)[-1][1]
        return [column[0].as_py() for column in table.columns if len(column)]
    return []


def _glanced_at(row: bytes, mark: str) -> list[str]:
    """A row's cells for the search for a header, as Arrow is slow to start on each of many rows."""
    with suppress(CsvError):
        return next(csv_rows([row.decode(errors="ignore")], delimiter=mark), [])
    return []


def _blocks(body: bytes, mark: str, width: int) -> list[_Block]:
    """The rows by their width. Arrow takes one width, so the others are given to it again."""
    others = defaultdict[int, dict[int, str]](dict)

    def gather(row: Any) -> str:
        others[row.actual_columns][row.number] = row.text
        return "skip"

    if width > _MOST_COLUMNS:
        raise FileProblem(f"a row has more than the limit of {_MOST_COLUMNS:,} cells.")
    names = list(map(str, range(width)))
    table = csv.read_csv(
        arrow_reader(body if body.endswith(b"\n") else body + b"\n"),
        csv.ReadOptions(use_threads=False, block_size=len(body) + 1, column_names=names),
        csv.ParseOptions(delimiter=mark, invalid_row_handler=gather, **_EVERY_LINE),
        csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, TEXT)),
    )
    skipped = np.array([place for rows in others.values() for place in rows], np.int64)
    count = len(table) + len(skipped)
    check_rows(count)
    blocks = [(np.delete(np.arange(count) + 1, skipped - 1), table)]
    for other_width, rows in others.items():
        _, other_table = _blocks("\n".join(rows.values()).encode(), mark, other_width)[0]
        blocks.append((np.array(list(rows)), other_table))
    return blocks


def _with_sound_quotes(body: bytes, mark: str, is_spaced: bool, above: int) -> bytes:
    """Refuse a quote that is left open, which Arrow would let swallow the rows after it.

    A cell such as `"Hi" she said` comes from a writer that quotes nothing, and is kept as it is.
    """
    edge = re.escape(mark).encode()
    opening = rb"(?<![^\n%b])" % edge
    if is_spaced:  # Typed as `a, "b, c"`.
        body = re.sub(rb"%b *(%b)" % (opening, _QUOTED), rb"\1", body)
    closed = rb"%b%b *+(?![^\n%b])" % (opening, _QUOTED, edge)
    sound = re.compile(rb'(?:[^"]++|%b|(?!%b)")*+' % (closed, opening))
    literal = re.compile(rb'"[^"\n%b]++"[^\n%b]*+' % (edge, edge))
    pieces: list[bytes] = []
    start = 0
    while (match := sound.match(body, start)) and match.end() < len(body):
        cell = literal.match(body, match.end())
        if not cell:
            raise FileProblem(
                "a quote opens here and is not closed at the end of its cell. The file is cut "
                'off, or a " inside quoted text needs doubling.',
                above + sum(1 for _ in _ROW.finditer(body[: match.end()] + b"x")),
            )
        pieces += [match[0], b'"%b"' % cell[0].replace(b'"', b'""')]
        start = cell.end()
    return b"".join([*pieces, body[start:]])


def _refuse_ragged(blocks: list[_Block], header: list[str], needed: int, above: int) -> None:
    """Refuse a row that is too long or lacks a needed cell, and a last row that alone is short."""
    width = max((number for number, title in enumerate(header, 1) if title.strip()), default=0)
    faults, short = [], []  # Each row's place and its number of cells.
    for places, table in blocks:
        cells = table.num_columns
        faults += [(place, cells) for place in _filled(places, table.columns[width:])]
        if cells < width:
            short += [(place, cells) for place in _filled(places, table.columns)]
    last = 0
    if short:
        last = max(max(_filled(places, table.columns), default=0) for places, table in blocks)
    for place, cells in short:
        if cells < needed or (place == last and len(short) == 1):
            faults.append((place, cells))
    if not faults:
        return
    place, cells = min(faults)
    if cells > width:
        hint = "Name every column, and put text that holds the separator in quotes."
    elif place == last:
        hint = "The file looks cut off; if this last row is a note, delete it."
    else:
        hint = "A cell is missing, or a line break needs quotes."
    counts = f"it has {plural(cells, 'cell')} and the header has {width}"
    raise FileProblem(f"{counts}. {hint}", above + place)


def _filled(places: Any, columns: list[Any]) -> list[int]:
    """The places of the rows that have text in any of these columns."""
    used = [pc.not_equal(pc.utf8_trim_whitespace(column), "").to_numpy() for column in columns]
    return places[np.any(used, axis=0)].tolist() if used else []
