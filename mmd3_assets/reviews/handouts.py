"""The files that are handed to people to fill in: sheets of pairs, of grades and of errors."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from mmd3_assets.errors import InputError
from mmd3_assets.files.reading import read_table
from mmd3_assets.files.writing import render_table, render_workbook

SUFFIXES = (".xlsx", ".csv")


def rendered(
    sheet: pd.DataFrame, path: Path, instructions: Sequence[str] = (), hints: Mapping[str, str] = {}
) -> bytes:
    """The sheet as CSV or xlsx, by its name. Only a workbook holds the instructions and hints."""
    if path.suffix.lower() == ".csv":
        return render_table(sheet, "spreadsheet-csv")
    return render_workbook(sheet, instructions, hints)


def refuse_to_replace(path: Path, columns: Collection[str], to_fill: Collection[str]) -> None:
    """Only a sheet to which nobody has added a word or a column may be replaced."""
    if not path.is_file() or not path.stat().st_size:
        return
    others = [name for name in columns if name not in to_fill]
    with suppress(InputError):
        table = read_table(path, required=list(to_fill), optional=others)
        is_blank = (table.rows[list(to_fill)] == "").all(axis=None)
        if is_blank and set(table.titles).issubset(columns):
            return
    raise InputError(
        f"{path} may hold people's work, so it is not replaced. Give another --output."
    )
