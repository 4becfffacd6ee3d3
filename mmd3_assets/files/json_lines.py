"""The usual JSON Lines, parsed by Arrow: an object on each line, with plain values of fixed types.

Arrow is several times quicker than `json_records.py`, which reads all else and names every fault.
The two must give the same cells, so this one declines wherever they might not.
"""

import io
import json
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json as arrow_json

from mmd3_assets.files.cells import (
    TEXT,
    Cells,
    WantedColumns,
    check_rows,
    text_of_column,
    text_of_values,
)
from mmd3_assets.storage.atomic import arrow_reader

_SAMPLE_LINES = 1000
_BLOCK_BYTES = 2**20  # No line may be longer.
_LARGEST_EXACT = 2.0**53  # A whole number beyond this loses digits in a column of floats.
_WITHOUT_EXPONENT = (1e-4, 1e9)  # Arrow and Python write exponents in different ways.
_TYPES = {
    frozenset(): TEXT,
    frozenset({str}): TEXT,
    frozenset({bool}): pa.bool_(),
    frozenset({int}): pa.int64(),
    frozenset({float}): pa.float64(),
    frozenset({int, float}): pa.float64(),
}


def read_plain_lines(content: bytes, wanted: WantedColumns) -> Cells | None:
    """None if the file is not of the usual kind, or has a fault."""
    lines = _object_lines(content)
    if lines < 2 or any("." in name for name in wanted.required):
        return None
    schema = _schema_of_start(content)
    if not schema or len(schema) * lines > len(content):  # Mostly empty cells would fill memory.
        return None
    table = _parsed(content, schema)
    if table is None or len(table) != lines:
        return None
    check_rows(lines)
    columns = {name: _text(table[place]) for name, place in wanted.positions(schema.names).items()}
    return Cells(columns, np.arange(lines) + 1, schema.names)


def _object_lines(content: bytes) -> int:
    """The number of lines, or 0 unless each break stands between two objects."""
    codes = np.frombuffer(content, np.uint8)[: content.rfind(b"}") + 1]
    starts = range(0, len(codes) + 1, _BLOCK_BYTES)  # A flag for every byte at once would be large.
    breaks = np.concatenate(
        [at + np.flatnonzero(codes[at : at + _BLOCK_BYTES] == ord("\n")) for at in starts]
    )
    are_between = (codes[breaks - 1] == ord("}")) & (codes[breaks + 1] == ord("{"))
    return len(breaks) + 1 if content.startswith(b"{") and are_between.all() else 0


def _schema_of_start(content: bytes) -> Any:
    """Each key's type in the first lines. Arrow's own guess would turn texts into dates."""
    kinds: dict[str, set[type]] = {}
    try:
        for line in islice(io.BytesIO(content), _SAMPLE_LINES):
            for key, value in json.loads(line).items() if line.strip() else ():
                kinds.setdefault(key, set()).add(type(value))
        return pa.schema(
            (key, _TYPES[frozenset(types - {type(None)})]) for key, types in kinds.items()
        )
    except (ValueError, RecursionError, AttributeError, KeyError):
        return None


def _parsed(content: bytes, schema: Any) -> Any:
    try:
        table = arrow_json.read_json(
            arrow_reader(content),
            arrow_json.ReadOptions(block_size=_BLOCK_BYTES),
            arrow_json.ParseOptions(schema, unexpected_field_behavior="error"),
        )
        table.validate(full=True)  # Half an emoji is not UTF-8.
    except (pa.ArrowException, UnicodeDecodeError):
        return None
    floats = (column for column in table.columns if column.type == pa.float64())
    are_exact = (pc.all(pc.less(pc.abs(column), _LARGEST_EXACT)).as_py() for column in floats)
    return table if all(are_exact) else None


def _text(column: Any) -> Any:
    texts = text_of_column(column)
    if column.type != pa.float64():
        return texts
    values = column.to_numpy()
    least, most = _WITHOUT_EXPONENT
    is_odd = (values != 0) & ((np.abs(values) < least) | (np.abs(values) > most))
    return pc.replace_with_mask(texts, is_odd, text_of_values(values[is_odd].tolist()))
