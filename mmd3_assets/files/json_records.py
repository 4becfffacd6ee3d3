"""JSON Lines, JSON documents that hold a table, and dotted names for the fields inside a value."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa

from mmd3_assets.files.cells import (
    TEXT,
    Cells,
    FileProblem,
    WantedColumns,
    check_rows,
    text_of_values,
)

ABSENT: Any = object()

_SPACE = re.compile(r"\s*")
_BATCH_ROWS = 2_000
_Numbered = tuple[int, Any]


def field_at(value: Any, name: str) -> Any:
    """The value at `doc.variety` or `answers.0`, in any case, or ABSENT. A key may hold dots."""
    if isinstance(value, list):
        value = {str(place): element for place, element in enumerate(value)}
    if not isinstance(value, dict):
        return ABSENT
    if name in value:
        return value[name]
    wanted = name.casefold()
    for key, inner in value.items():
        folded = key.casefold()
        if folded == wanted:
            return inner
        if wanted.startswith(f"{folded}."):
            deeper = field_at(inner, name[len(key) + 1 :])
            if deeper is not ABSENT:
                return deeper
    return ABSENT


def with_fields(record: Any, names: list[str]) -> Any:
    """The record, with those of these nested fields that it has as keys of its own."""
    if not names or not isinstance(record, dict):
        return record
    values = {name: field_at(record, name) for name in names}
    return record | {name: value for name, value in values.items() if value is not ABSENT}


def field_names(record: dict[str, Any], depth: int) -> Iterator[str]:
    for key, value in record.items():
        if isinstance(value, dict) and value and depth > 1:
            yield from (f"{key}.{inner}" for inner in field_names(value, depth - 1))
        else:
            yield key


def read_json(content: bytes, wanted: WantedColumns) -> Cells:
    dotted = [name for name in wanted.required if "." in name]
    records = (
        (number, with_fields(record, dotted))
        for number, record in _records(content.decode(), wanted)
    )
    numbers: list[int] = []
    chunks: dict[str, list[Any]] = {}  # By key. One that is not wanted has none.
    while batch := list(islice(records, _BATCH_ROWS)):
        for number, record in batch:
            if not isinstance(record, dict):
                raise FileProblem('a row must be an object, such as {"id": 1}.', number)
        for key in dict.fromkeys(chain.from_iterable(record for _, record in batch)):
            if key not in chunks and any(wanted.likeness([key])[:2]):
                chunks[key] = [pa.repeat(pa.scalar("", TEXT), len(numbers))]
            chunks.setdefault(key, [])
        for key, parts in chunks.items():
            if parts:
                parts.append(text_of_values([record.get(key) for _, record in batch]))
        numbers.extend(number for number, _ in batch)
        check_rows(len(numbers))
    header = list(chunks)
    places = wanted.positions(header)
    columns = {name: pa.chunked_array(chunks[header[at]], TEXT) for name, at in places.items()}
    return Cells(columns, np.array(numbers, dtype=np.int64), header)


def _records(text: str, wanted: WantedColumns) -> Iterator[_Numbered]:
    values = json_values(text)
    first = list(islice(values, 2))
    if len(first) == 1:
        _, document = first[0]
        rows = _rows_of_document(document, wanted)
        if rows is not None:
            return enumerate(rows, start=1)
    return chain(first, values)


def json_values(text: str) -> Iterator[_Numbered]:
    """Each top-level value and the line on which it starts, however it is indented."""
    decode = json.JSONDecoder(strict=False).raw_decode
    line = 1
    start = end = 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        line += text.count("\n", start, space.end())
        start = space.end()
        try:
            value, end = decode(text, start)
        except json.JSONDecodeError as error:
            cause = f"not valid JSON at line {error.lineno}, character {error.colno} ({error.msg})."
            if error.msg.startswith("Unterminated") or not text[error.pos :].strip():
                cause = "the JSON stops before its end. The file looks cut off."
            raise FileProblem(cause, line if text[start] == "{" else None) from error
        except (RecursionError, ValueError) as error:
            raise FileProblem("a value is too long or too deeply nested.", line) from error
        yield line, value


def _rows_of_document(document: Any, wanted: WantedColumns) -> list[Any] | None:
    """The rows of an array, of an array under one key, or of columns as pandas writes them."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else None
    values = list(document.values())
    if values and all(isinstance(value, dict) for value in values):
        labels = dict.fromkeys(chain.from_iterable(values))
        return [{name: column.get(label) for name, column in document.items()} for label in labels]
    arrays = [v for v in values if isinstance(v, list) and v and isinstance(v[0], dict)]
    return arrays[0] if len(arrays) == 1 and not wanted.is_met_by(list(document)) else None
