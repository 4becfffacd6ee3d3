"""CSV and TSV. Arrow reads regular files; the csv module reads the rest and names their faults."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from mmd3_assets.files.cells import TEXT, Cells
from mmd3_assets.files.header import HEADER_SEARCH_ROWS, Wanted
from mmd3_assets.files.problems import MAX_BYTES, FileProblem, check_rows
from mmd3_assets.storage.buffers import arrow_reader

_DELIMITERS = ",\t;|"
_SEP_LINE = re.compile(rb'"?sep=([\t -~])"?[,;\t]*\n', re.IGNORECASE)
_HEADER_SEARCH_BYTES = 2**18
_BATCH_ROWS = 2_000


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    header: list[str]
    header_row: int
    body_start: int  # In bytes.
    spaced: bool  # Typed as `a, "b, c"`, with a space before the opening quote.


def read_delimited(content: bytes, wanted: Wanted) -> Cells:
    csv.field_size_limit(MAX_BYTES)
    layout = _find_layout(content, wanted)
    positions = wanted.positions(layout.header, layout.header_row)
    body = _with_sound_quotes(memoryview(content)[layout.body_start :], layout)
    columns = None if layout.spaced else _read_regular(body, layout, positions)
    if columns is None:
        needed = max((positions[name] + 1 for name in wanted.required), default=1)
        columns = _collect(_full_rows(body, layout, needed), positions)
    count = max(map(len, columns.values()), default=0)
    return Cells(columns, np.arange(count) + layout.header_row + 1)


def _find_layout(content: bytes, wanted: Wanted) -> _Layout:
    """The delimiter and the row that together show most of the wanted names."""
    declared = _SEP_LINE.match(content)
    lines = content[:_HEADER_SEARCH_BYTES].splitlines(keepends=True)
    candidates = []
    for delimiter in declared[1].decode() if declared else _DELIMITERS:
        texts = (line.decode(errors="replace") for line in lines)
        reader = csv.reader(texts, delimiter=delimiter, skipinitialspace=True)
        for number, row in enumerate(islice(reader, HEADER_SEARCH_ROWS), start=1):
            end = sum(map(len, lines[: reader.line_num]))
            spaced = f"{delimiter} ".encode() in lines[reader.line_num - 1]
            candidates.append(_Layout(delimiter, row, number, end, spaced))
    return max(candidates, key=lambda layout: wanted.likeness(layout.header))


def _with_sound_quotes(body: memoryview, layout: _Layout) -> memoryview:
    """Refuse a quote that is left open, which both parsers would let swallow the rows after it.

    A cell such as `"Hi" she said` comes from a writer that quotes nothing, and is kept as it is.
    """
    edge = re.escape(layout.delimiter).encode()
    opening = rb"(?<![^\n%b])" % edge
    if layout.spaced:
        opening = rb"(?:%b|(?<=%b ))" % (opening, edge)
    quoted = rb'%b"[^"]*+(?:""[^"]*+)*+" *+(?![^\n%b])' % (opening, edge)
    sound = re.compile(rb'(?:[^"]++|%b|(?!%b)")*+' % (quoted, opening))
    literal = re.compile(rb'"[^"\n%b]++"[^\n%b]*+' % (edge, edge))
    pieces: list[bytes | memoryview] = []
    start = 0
    while (match := sound.match(body, start)) and match.end() < len(body):
        pieces.append(body[start : match.end()])
        cell = literal.match(body, match.end())
        if not cell:
            before = sum(1 for _ in _rows(memoryview(b"".join([*pieces, b"x"])), layout))
            raise FileProblem(
                "a quote opens here and is not closed at the end of its cell. The file is cut "
                'off, or a " inside quoted text needs doubling.',
                layout.header_row + before,
            )
        pieces.append(b'"%b"' % cell[0].replace(b'"', b'""'))
        start = cell.end()
    return memoryview(b"".join([*pieces, body[start:]])) if pieces else body


def _read_regular(
    body: memoryview, layout: _Layout, positions: Mapping[str, int]
) -> dict[str, Any] | None:
    """None unless every row is as wide as the header, and the header ends in a name."""
    if not layout.header or not layout.header[-1].strip():
        return None
    names = [str(place) for place in range(len(layout.header))]
    try:
        table = arrow_csv.read_csv(
            arrow_reader(body),
            arrow_csv.ReadOptions(column_names=names, block_size=2**22),
            arrow_csv.ParseOptions(
                delimiter=layout.delimiter, newlines_in_values=True, ignore_empty_lines=False
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, TEXT),
                include_columns=[names[place] for place in set(positions.values())],
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    return {name: table[names[place]] for name, place in positions.items()}


def _rows(body: memoryview, layout: _Layout) -> Iterator[list[str]]:
    lines = io.TextIOWrapper(io.BytesIO(body), encoding="utf-8", newline="")
    return csv.reader(lines, delimiter=layout.delimiter, skipinitialspace=layout.spaced)


def _full_rows(body: memoryview, layout: _Layout, needed: int) -> Iterator[list[str]]:
    """Rows padded to the header's width, since some writers leave out empty cells at the end."""
    width = max((n for n, title in enumerate(layout.header, 1) if title.strip()), default=0)
    short_rows = 0
    short_last: tuple[int, int] | None = None
    for number, row in enumerate(_rows(body, layout), start=layout.header_row + 1):
        if "".join(row).strip():
            if short_last and short_last[1] < needed:
                raise _ragged(
                    *short_last, width, "A cell is missing, or a line break needs quotes."
                )
            if len(row) > width and "".join(row[width:]).strip():
                hint = f"Name every column, and put text that holds {layout.delimiter!r} in quotes."
                raise _ragged(number, len(row), width, hint)
            short_last = (number, len(row)) if len(row) < width else None
            short_rows += len(row) < width
        yield row if len(row) >= width else row + [""] * (width - len(row))
    if short_last and (short_last[1] < needed or short_rows == 1):
        hint = "The file looks cut off; if this last row is a note, delete it."
        raise _ragged(*short_last, width, hint)


def _ragged(number: int, cells: int, width: int, hint: str) -> FileProblem:
    counts = f"it has {cells} cell{'s' * (cells != 1)} and the header has {width}"
    return FileProblem(f"{counts}. {hint}", number)


def _collect(rows: Iterator[list[str]], positions: Mapping[str, int]) -> dict[str, Any]:
    chunks: dict[str, list[Any]] = {name: [] for name in positions}
    count = 0
    while batch := list(islice(rows, _BATCH_ROWS)):
        count += len(batch)
        check_rows(count)
        for name, place in positions.items():
            chunks[name].append(pa.array([row[place] for row in batch], TEXT))
    return {name: pa.chunked_array(parts, TEXT) for name, parts in chunks.items()}
