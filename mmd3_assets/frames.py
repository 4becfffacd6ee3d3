"""Tables that have their declared columns and types, also when they have no rows."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import pandas as pd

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
    """From named values. Other columns are dropped."""
    frame = rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(list(rows))
    if frame.empty:
        frame = pd.DataFrame(columns=list(columns))
    return frame[list(columns)].astype(dict(columns)).reset_index(drop=True)


def typed_frame(rows: Iterable[Sequence[object]], columns: Columns) -> pd.DataFrame:
    """From values in the order of the columns."""
    return pd.DataFrame(list(rows), columns=list(columns), dtype=object).astype(dict(columns))


def grouped(rows: pd.DataFrame | Iterable[Any], key: Callable[[Any], Key]) -> dict[Key, list[Any]]:
    """A frame gives named tuples. Many small groups are much quicker this way than as frames."""
    groups = defaultdict(list)
    for row in rows.itertuples(index=False) if isinstance(rows, pd.DataFrame) else rows:
        groups[key(row)].append(row)
    return dict(groups)
