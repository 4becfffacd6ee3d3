"""Tables and text on their way out. Users' text stays text wherever it is opened."""

import io
import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import pandas as pd
import pyarrow as pa

from mmd3_assets.errors import InputError, is_disk_fault
from mmd3_assets.files.cells import TEXT, cell_text, guard_formulas
from mmd3_assets.storage.atomic import write_atomically, write_directly

TableFormat = Literal["csv", "jsonl", "parquet", "xlsx", "guarded-csv", "spreadsheet-csv"]

MAX_SHEET_ROWS = 1_048_575
MAX_CELL_CHARACTERS = 32_767

# With text that looks like the escape for one of them.
_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def render_table(frame: pd.DataFrame, format: TableFormat) -> bytes:
    """The table as a file. csv, jsonl and parquet are exact, and the others safe in a sheet."""
    match format:
        case "csv":
            return _csv(frame).encode()
        case "guarded-csv":  # Scripts read it too, so it has no byte-order mark.
            return _csv(_guarded(frame)).encode()
        case "spreadsheet-csv":
            return _csv(_guarded(frame)).encode("utf-8-sig")  # Excel needs the mark.
        case "jsonl":
            return _json_lines(frame)
        case "parquet":
            return frame.to_parquet(index=False)
        case "xlsx":
            return render_workbook(frame)
    raise InputError(f"{format!r} is not a table format. Choose csv, jsonl, parquet or xlsx.")


def write_file(path: Path | str, content: bytes | str | Iterable[bytes]) -> None:
    """Write all of a file or none of it, making its folder if needed."""
    target = Path(path)
    if isinstance(content, str):
        content = content.encode()
    try:
        if target.exists() and not target.is_file():
            write_directly(target, content)  # A pipe or a device must not be replaced by a file.
        else:
            write_atomically(target.resolve(), content)
    except OSError as error:
        if is_disk_fault(error):
            raise
        in_the_way = isinstance(error, FileExistsError | NotADirectoryError)
        cause = "a part of that path is a file" if in_the_way else error.strerror
        raise InputError(f"Cannot write {path}: {cause}. Choose another place.") from error


def _csv(frame: pd.DataFrame) -> str:
    text = frame.to_csv(index=False, lineterminator="\n")
    # The csv module quotes a carriage return only when its line end has one.
    return frame.to_csv(index=False, lineterminator="\r\n") if "\r" in text else text


def _guarded(frame: pd.DataFrame) -> pd.DataFrame:
    def guard(texts: pd.Series) -> list[str | None]:
        return guard_formulas(pa.array(texts.astype("str"), TEXT)).to_pylist()

    texts = {name: guard(frame[name]) for name in frame.columns if frame[name].dtype.kind == "O"}
    return frame.assign(**texts).set_axis(guard(frame.columns.to_series()), axis="columns")


def _plain_rows(frame: pd.DataFrame) -> list[list[Any]]:
    """Python values, with None for every kind of missing one."""
    return frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


def _json_lines(frame: pd.DataFrame) -> bytes:
    # pandas' own writer rounds floats.
    rows = _plain_rows(frame.replace([math.inf, -math.inf], math.nan))
    encode = json.JSONEncoder(ensure_ascii=False, default=_json_value).encode
    text = "".join(encode(dict(zip(frame.columns, row, strict=True))) + "\n" for row in rows)
    # Some readers end a line at these, and a terminal obeys some.
    return re.sub("[\x7f-\x9f\u2028\u2029]", lambda c: f"\\u{ord(c[0]):04x}", text).encode()


def _json_value(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def render_workbook(
    frame: pd.DataFrame, instructions: Sequence[str] = (), hints: Mapping[str, str] = {}
) -> bytes:
    """An xlsx file. `hints` has, for each column to fill in, what its selected cell shows."""
    from openpyxl import Workbook, cell, styles, utils
    from openpyxl.worksheet.datavalidation import DataValidation

    def written(value: object) -> object:
        if isinstance(value, int | float | None):
            return value
        text = cell_text(value)
        if text.lstrip().startswith("'"):  # The reader takes a guard off.
            text = guard_formulas(pa.array([text]))[0].as_py()
        made = cell.WriteOnlyCell(sheet, _NOT_IN_XML.sub(lambda c: f"_x{ord(c[0]):04X}_", text))
        made.data_type = "s"
        made.number_format = "@"  # It stays text when someone edits it.
        made.alignment = styles.Alignment(wrap_text=True, vertical="top")
        return made

    rows = [list(map(str, frame.columns)), *_plain_rows(frame)]
    widths = [max(len(cell_text(value)) for value in column) for column in zip(*rows, strict=True)]
    if len(frame) > MAX_SHEET_ROWS or max(widths, default=0) > MAX_CELL_CHARACTERS:
        limits = f"{MAX_SHEET_ROWS:,} rows, and a cell {MAX_CELL_CHARACTERS:,} characters"
        raise InputError(f"An xlsx sheet holds {limits}. Write CSV instead.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet("rows")
    sheet.freeze_panes = "A2"
    for at, width in enumerate(widths, start=1):
        letter = utils.get_column_letter(at)
        hint = hints.get(rows[0][at - 1])
        if hint:
            cells = f"{letter}2:{letter}{max(len(rows), 2)}"
            shown = DataValidation(prompt=hint, showInputMessage=True, sqref=cells)
            sheet.data_validations.append(shown)
        sheet.column_dimensions[letter].width = 50 if hint else min(max(width + 2, 12), 80)
    for row in rows:
        sheet.append(list(map(written, row)))
    if instructions:
        sheet = book.create_sheet("Instructions")
        sheet.column_dimensions["A"].width = 110
        for line in instructions:
            sheet.append([written(line)])
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()
