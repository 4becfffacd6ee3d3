"""The files that are handed to people to fill in: sheets of pairs, of grades and of errors."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from mmd3_assets.files.writing import render_table, render_workbook

SUFFIXES = (".xlsx", ".csv")


def rendered(
    sheet: pd.DataFrame, path: Path, instructions: Sequence[str] = (), hints: Mapping[str, str] = {}
) -> bytes:
    """The sheet as CSV or xlsx, by its name. Only a workbook holds the instructions and hints."""
    if path.suffix.lower() == ".csv":
        return render_table(sheet, "spreadsheet-csv")
    return render_workbook(sheet, instructions, hints)
