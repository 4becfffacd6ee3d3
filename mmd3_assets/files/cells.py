"""Typed cells become the text that a person would expect to see."""

import json
import math
from datetime import datetime, time
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

TEXT = pa.large_string()
_LARGEST_WHOLE = 2.0**63
# Apostrophes that the text has of its own are guarded too, so that the two steps are inverses.
_FORMULA = r"['\s]*[=+\-@]"
_NEGATIVE_NUMBER = r"^-(?:[0-9]+(?:\.[0-9]+)?(?:e[+-]?[0-9]+)?|inf)$"


class Cells(NamedTuple):
    """What a format reader returns: Arrow text columns, and each row's number in the file."""

    columns: dict[str, Any]
    row_numbers: Any
    titles: list[str]  # Of all its columns, wanted or not.
    may_be_guarded: bool = False  # Whether its format is one that spreadsheets open.


def cell_text(value: object) -> str:
    match value:
        case str():
            return value
        case None:
            return ""
        case bool():
            return "true" if value else "false"
        case float() if math.isnan(value):
            return ""
        case float() if value.is_integer() and abs(value) < _LARGEST_WHOLE:
            return str(int(value))
        case datetime() if value.time() == time():
            return value.date().isoformat()
        case bytes():
            return value.decode(errors="replace")
        case list() | dict():
            return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def text_of_values(values: list[Any]) -> Any:
    texts = [value if type(value) is str else cell_text(value) for value in values]
    try:
        return pa.array(texts, TEXT)
    except UnicodeEncodeError:  # JSON can hold half an emoji, which is no character.
        return pa.array([text.encode(errors="replace").decode() for text in texts], TEXT)


def text_of_column(column: Any) -> Any:
    """`cell_text` for an Arrow column, without visiting each cell where the type allows."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_floating(column.type):
        return _text_of_floats(column)
    if column.type in (pa.string(), TEXT, pa.bool_()) or pa.types.is_integer(column.type):
        return column.cast(TEXT).fill_null("")
    return text_of_values(column.to_pylist())


def text_of_series(column: pd.Series) -> pd.Series:
    """`cell_text` for a DataFrame's column, trimmed and indexed from 0."""
    try:
        cells = text_of_column(pa.array(column, from_pandas=True))
    except (pa.ArrowException, OverflowError, UnicodeEncodeError):  # Values of mixed types.
        cells = text_of_values(column.astype(object).where(column.notna(), None).tolist())
    return pd.Series(pd.array(cells, dtype="str")).str.strip()


def text_of_index(index: pd.Index) -> pd.Series:
    return text_of_series(index.to_flat_index().to_series())


def _text_of_floats(column: Any) -> Any:
    wide = column.cast(pa.float64())
    whole = pc.and_(pc.equal(pc.floor(wide), wide), pc.less(pc.abs(wide), _LARGEST_WHOLE))
    integers = pc.if_else(whole, wide, 0.0).cast(pa.int64(), safe=False)
    text = pc.if_else(whole, integers.cast(TEXT), column.cast(TEXT))
    return pc.if_else(pc.is_nan(wide), pa.scalar("", TEXT), text).fill_null("")


def guard_formulas(column: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    guarded = pc.replace_substring_regex(column, f"^({_FORMULA})", r"'\1")
    return pc.if_else(pc.match_substring_regex(column, _NEGATIVE_NUMBER), column, guarded)


def unguard_formulas(column: Any) -> Any:
    if not pc.any(pc.starts_with(column, "'")).as_py():
        return column
    return pc.replace_substring_regex(column, f"^'({_FORMULA})", r"\1")
