"""Tables that have their declared columns and types, also when they have no rows."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

Columns = Mapping[str, str]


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
