"""What the readers of all formats share.

That is why a file cannot be read, the limits on its size, the text that a person would expect to
see for a typed cell, and the search for the header and the wanted columns in it.
"""

import json
import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from datetime import datetime, time
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mmd3_assets.files.wording import listed, shown

MAX_BYTES = 2**30
MAX_ROWS = 10_000_000

TEXT = pa.large_string()
_LARGEST_WHOLE = 2.0**63
# Apostrophes that the text has of its own are guarded too, so that the two steps are inverses.
_FORMULA = r"['\s]*[=+\-@]"
_NEGATIVE_NUMBER = r"^-(?:[0-9]+(?:\.[0-9]+)?(?:e[+-]?[0-9]+)?|inf)$"

HEADER_SEARCH_ROWS = 50


class FileProblem(Exception):
    """A fault that a format reader finds. `read_table` adds the file's name."""

    def __init__(self, cause: str, row: int | None = None, missing: tuple[str, ...] = ()) -> None:
        super().__init__(cause)
        self.cause = cause
        self.row = row
        self.missing = missing  # Required columns.


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        limit = f"the limit of {MAX_BYTES // 2**20:,} MiB"
        raise FileProblem(f"it holds more than {limit}. Leave out unused columns, or split it.")


def check_rows(count: int) -> None:
    if count > MAX_ROWS:
        raise FileProblem(f"it has more than the limit of {MAX_ROWS:,} rows. Split it.")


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
        case list() | dict() | np.ndarray():
            return json.dumps(value, ensure_ascii=False, default=_for_json)
    return str(value)


def _for_json(value: object) -> object:
    """pandas reads Parquet's lists as arrays, at any depth."""
    return value.tolist() if isinstance(value, np.ndarray) else str(value)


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


def name_key(name: str) -> str:
    """What the spellings of a title share: `Clip ID`, `clip-id` and `clipId` all name `clip_id`."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\W_]+", "", plain) or plain.strip()


class WantedColumns(NamedTuple):
    """The columns that a reader looks for in a header."""

    required: Sequence[str]
    optional: Sequence[str]
    aliases: Mapping[str, Sequence[str]]
    shared: Sequence[str] = ()  # Columns that a required one may still be found in, by an alias.

    def likeness(self, row: Sequence[str]) -> tuple[int, int, int]:
        """How much a row looks like the header. Its width counts only when no name is known."""
        keys = set(map(name_key, row)) - {""}
        required = sum(not keys.isdisjoint(self._keys(name)) for name in self.required)
        optional = sum(not keys.isdisjoint(self._keys(name)) for name in self.optional)
        return required, optional, 0 if required or optional else len(keys)

    def is_met_by(self, row: Sequence[str]) -> bool:
        return any(row) and self.likeness(row)[0] == len(self.required)

    def title_pattern(self, name: str) -> str:
        """A regular expression for the titles that this column goes by."""
        return "|".join("[ _/-]?".join(map(re.escape, key)) for key in sorted(self._keys(name)))

    def positions(self, header: Sequence[str], row: int | None = None) -> dict[str, int]:
        """Where each wanted column stands, under the caller's name for it."""
        keys = [name_key(title) for title in header]
        places = {name: self._places(name, keys) for name in (*self.required, *self.optional)}
        missing = tuple(name for name in self.required if not places[name])
        if missing:
            has = listed([shown(title.strip()) for title in header if title.strip()], 20)
            names = ", ".join(missing)
            lacks = f"columns {names} are" if len(missing) > 1 else f"column {names} is"
            raise FileProblem(f"the {lacks} missing. The file has: {has or 'none'}.", row, missing)
        for name, same in places.items():
            if len(same) > 1:
                where = listed([f"{place + 1} ({shown(header[place])})" for place in same])
                cause = f"{name} is given more than once, in columns {where}."
                raise FileProblem(f"{cause} Rename or remove all but one.", row)
        return {name: same[0] for name, same in places.items() if same}

    def _keys(self, name: str) -> set[str]:
        return {name_key(spelling) for spelling in (name, *self.aliases.get(name, ()))}

    def _places(self, name: str, keys: Sequence[str]) -> list[int]:
        """Where a column stands. Its name wins over its aliases, and is no other's alias."""
        accepted = {name_key(name)}
        if accepted.isdisjoint(keys):
            accepted = self._keys(name) - set(map(name_key, (*self.required, *self.optional)))
        if accepted.isdisjoint(keys) and name in self.required:
            accepted = self._keys(name) & set(map(name_key, self.shared))
        return [place for place, key in enumerate(keys) if key in accepted]
