"""Tables that have their declared columns and types, also when they have no rows."""

from collections import defaultdict, namedtuple
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Codes = NDArray[np.int64]
Flags = NDArray[np.bool_]
Floats = NDArray[np.float64]
NONE = -1  # The code of an empty cell.

Columns = Mapping[str, str]
Key = TypeVar("Key", bound=Hashable)


def text(names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), "str")


def counts(names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), "int64")


def numbers(names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), "float64")


def flags(names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), "bool")


def table(rows: pd.DataFrame | Iterable[Mapping[str, Any]], columns: Columns) -> pd.DataFrame:
    """A table with just these columns and types, from named values."""
    frame = rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(list(rows))
    if frame.empty:
        return _empty(tuple(columns.items())).copy()
    frame = frame[list(columns)].reset_index(drop=True)
    for name, dtype in frame.dtypes.items():  # astype on the whole frame would copy each column.
        if str(dtype) != columns[str(name)]:
            frame[name] = frame[name].astype(columns[str(name)])
    return frame


@cache
def _empty(columns: tuple[tuple[str, str], ...]) -> pd.DataFrame:
    return pd.DataFrame({name: pd.Series(dtype=dtype) for name, dtype in columns})


def typed_frame(rows: Iterable[Sequence[object]], columns: Columns) -> pd.DataFrame:
    """A table with these columns and types, from values in the order of the columns."""
    return pd.DataFrame(list(rows), columns=list(columns), dtype=object).astype(dict(columns))


def grouped(rows: pd.DataFrame | Iterable[Any], key: Callable[[Any], Key]) -> dict[Key, list[Any]]:
    """The rows by their key, a frame's as named tuples. Many small frames would be much slower."""
    groups = defaultdict(list)
    for row in named_rows(rows) if isinstance(rows, pd.DataFrame) else rows:
        groups[key(row)].append(row)
    return dict(groups)


def named_rows(frame: pd.DataFrame) -> Iterator[Any]:
    """The rows as named tuples. `itertuples` is several times slower on wide frames and text."""
    values = (column.tolist() for _, column in frame.items())
    return map(_row_type(tuple(frame.columns))._make, zip(*values, strict=True))


@cache
def _row_type(names: tuple[str, ...]) -> Any:
    return namedtuple("Row", names, rename=True)
