"""JSON Lines, and JSON documents that hold a table."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json as arrow_json

from mmd3_assets.files.cells import TEXT, Cells, text_of_column, text_of_values
from mmd3_assets.files.header import Wanted
from mmd3_assets.files.problems import FileProblem, check_rows
from mmd3_assets.storage.buffers import arrow_reader

_SPACE = re.compile(r"\s*")
_BATCH_ROWS = 2_000
_Numbered = tuple[int, Any]


def read_json(content: bytes, wanted: Wanted) -> Cells:
    return _read_regular(content, wanted) or _read_any(content, wanted)


def _read_regular(content: bytes, wanted: Wanted) -> Cells | None:
    """None unless there is an object on each line, and Arrow reads the wanted values exactly."""
    lines = content.count(b"\n") + (not content.endswith(b"\n"))
    if lines < 2 or content.count(b"}\n{") != lines - 1:
        return None
    try:
        first = json.loads(content[: content.index(b"\n")])
        # Left to itself, Arrow turns text that looks like a date into a timestamp.
        texts = pa.schema([(key, TEXT) for key in first if isinstance(first[key], str)])
        table = arrow_json.read_json(
            arrow_reader(content), parse_options=arrow_json.ParseOptions(explicit_schema=texts)
        )
    except (ValueError, TypeError, RecursionError, pa.ArrowException):
        return None
    columns = {name: table[place] for name, place in wanted.positions(table.column_names).items()}
    if table.num_rows != lines or not all(map(_is_exact, columns.values())):
        return None
    return Cells({name: text_of_column(c) for name, c in columns.items()}, np.arange(lines) + 1)


def _is_exact(column: Any) -> bool:
    if pa.types.is_floating(column.type):  # A very long id would have lost its last digits.
        return not pc.any(pc.greater_equal(pc.abs(column), 2.0**53)).as_py()
    return not pa.types.is_timestamp(column.type) and not pa.types.is_nested(column.type)


def _read_any(content: bytes, wanted: Wanted) -> Cells:
    records = _records(content.decode(), wanted)
    numbers: list[int] = []
    chunks: dict[str, list[Any]] = {}
    while batch := list(islice(records, _BATCH_ROWS)):
        for number, record in batch:
            if not isinstance(record, dict):
                raise FileProblem('a row must be an object, such as {"id": 1}.', number)
        for key in dict.fromkeys(chain.from_iterable(record for _, record in batch)):
            if key not in chunks and wanted.may_use(key):
                chunks[key] = [pa.repeat(pa.scalar("", TEXT), len(numbers))]
            chunks.setdefault(key, [])
        for key, parts in chunks.items():
            if parts:
                parts.append(text_of_values([record.get(key) for _, record in batch]))
        numbers.extend(number for number, _ in batch)
        check_rows(len(numbers))
    header = list(chunks)
    columns = {
        name: pa.chunked_array(chunks[header[place]], TEXT)
        for name, place in wanted.positions(header).items()
    }
    return Cells(columns, np.array(numbers, dtype=np.int64))


def _records(text: str, wanted: Wanted) -> Iterator[_Numbered]:
    values = _values(text)
    first = list(islice(values, 2))
    if len(first) == 1 and (rows := _rows_of_document(first[0][1], wanted)) is not None:
        return enumerate(rows, start=1)
    return chain(first, values)


def _values(text: str) -> Iterator[_Numbered]:
    """Each top-level value and the line on which it starts, however it is indented."""
    decode = json.JSONDecoder(strict=False).raw_decode
    line, start, end = 1, 0, 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        line += text.count("\n", start, space.end())
        start = space.end()
        try:
            value, end = decode(text, start)
        except json.JSONDecodeError as error:
            raise _invalid(text, start, line, error) from error
        except (RecursionError, ValueError) as error:
            raise FileProblem("a value is too long or too deeply nested.", line) from error
        yield line, value


def _invalid(text: str, start: int, line: int, error: json.JSONDecodeError) -> FileProblem:
    at_end = error.msg.startswith("Unterminated") or not text[error.pos :].strip()
    cause = (
        "the JSON stops before its end. The file looks cut off."
        if at_end
        else f"not valid JSON at line {error.lineno}, character {error.colno} ({error.msg})."
    )
    return FileProblem(cause, line if text[start] == "{" else None)


def _rows_of_document(document: Any, wanted: Wanted) -> list[Any] | None:
    """The rows of an array, of an array under one key, or of columns as pandas writes them."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else None
    values = list(document.values())
    if values and all(isinstance(value, dict) for value in values):
        labels = dict.fromkeys(chain.from_iterable(values))
        return [{name: column.get(label) for name, column in document.items()} for label in labels]
    arrays = [v for v in values if isinstance(v, list) and v and isinstance(v[0], dict)]
    return arrays[0] if len(arrays) == 1 and not wanted.is_met_by(list(document)) else None
