"""Tables and text on their way out. Users' text stays text wherever it is opened."""

import io
import json
import math
import re
from pathlib import Path
from typing import Any, Literal

import pandas as pd
import pyarrow as pa

from mmd3_assets.errors import InputError
from mmd3_assets.files.cells import TEXT, cell_text, guard_formulas
from mmd3_assets.storage.atomic import write_atomically

TableFormat = Literal["csv", "jsonl", "parquet", "xlsx", "spreadsheet-csv"]

MAX_SHEET_ROWS = 1_048_575
MAX_CELL_CHARACTERS = 32_767

# Characters that XML cannot hold, and text that looks like the escape for one.
_XLSX_ESCAPES = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
# Markup anywhere, then what starts a link, then what starts a list or underlines a heading.
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|~&#$!@]|:(?=//)|(?<=www)\.|^[-+=]|(?<=\d)[.)](?= |$)")


def render_table(frame: pd.DataFrame, format: TableFormat) -> bytes:
    """csv, jsonl and parquet are exact. spreadsheet-csv and xlsx are safe to open and fill in."""
    match format:
        case "csv":
            return _csv(frame).encode()
        case "spreadsheet-csv":
            return _csv(_guarded(frame)).encode("utf-8-sig")  # Excel needs the mark.
        case "jsonl":
            return _json_lines(frame)
        case "parquet":
            return frame.to_parquet(index=False)
        case "xlsx":
            return _workbook(frame)
    raise InputError(f"{format!r} is not a table format. Choose csv, jsonl, parquet or xlsx.")


def markdown_text(text: str) -> str:
    """Text on one line, in which nothing becomes markup, a link or an image."""
    return _MARKDOWN.sub(r"\\\g<0>", " ↵ ".join(text.strip().splitlines()))


def markdown_table(frame: pd.DataFrame) -> str:
    rows = [
        [markdown_text(str(name)) for name in frame.columns],
        ["---:" if dtype.kind in "iuf" else "---" for dtype in frame.dtypes],
        *([_markdown_cell(value) for value in row] for row in _plain_rows(frame)),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def write_file(path: Path | str, content: bytes | str) -> None:
    """Write all of a file or none of it, making its folder if needed."""
    content = content.encode() if isinstance(content, str) else content
    target = Path(path)
    try:
        if target.exists() and not target.is_file():
            target.write_bytes(content)  # A pipe or a device must not be replaced by a file.
        else:
            write_atomically(target.resolve(), content)
    except OSError as error:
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

    safe = frame.copy()
    for name in frame.columns:
        if frame[name].dtype.kind == "O":
            safe[name] = guard(frame[name])
    return safe.set_axis(guard(frame.columns.to_series()), axis="columns")


def _plain_rows(frame: pd.DataFrame) -> list[list[Any]]:
    """Python values, with None for every kind of missing one."""
    return frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


def _json_lines(frame: pd.DataFrame) -> bytes:
    # pandas' own writer rounds floats.
    names = list(map(str, frame.columns))
    finite = frame.replace([math.inf, -math.inf], math.nan)
    encode = json.JSONEncoder(ensure_ascii=False, default=_json_value).encode
    lines = (encode(dict(zip(names, row, strict=True))) + "\n" for row in _plain_rows(finite))
    # Some readers end a line at these three characters too.
    return re.sub("[\x85\u2028\u2029]", lambda c: f"\\u{ord(c[0]):04x}", "".join(lines)).encode()


def _json_value(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _markdown_cell(value: object) -> str:
    if isinstance(value, float) and not value.is_integer():
        return f"{value:.3f}"
    return markdown_text(cell_text(value))


def _workbook(frame: pd.DataFrame) -> bytes:
    from openpyxl import Workbook
    from openpyxl.utils import get_column_letter

    if len(frame) > MAX_SHEET_ROWS:
        raise InputError(f"{len(frame):,} rows do not fit in an xlsx sheet. Write CSV instead.")
    rows = [list(map(str, frame.columns)), *_plain_rows(frame)]
    widths = [max(len(cell_text(value)) for value in column) for column in zip(*rows, strict=True)]
    if max(widths, default=0) > MAX_CELL_CHARACTERS:
        raise InputError(
            f"An xlsx cell holds {MAX_CELL_CHARACTERS:,} characters, and one text has "
            f"{max(widths):,}. Write CSV instead."
        )
    book = Workbook(write_only=True)
    sheet = book.create_sheet("rows")
    sheet.freeze_panes = "A2"
    for number, width in enumerate(widths, start=1):
        sheet.column_dimensions[get_column_letter(number)].width = min(max(width + 2, 12), 80)
    for row in rows:
        sheet.append([_sheet_cell(sheet, value) for value in row])
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def _sheet_cell(sheet: Any, value: object) -> object:
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Alignment

    if value is None or isinstance(value, int | float):
        return value
    text = cell_text(value)
    if text.lstrip().startswith("'"):  # The reader takes a guard off, whatever the format.
        text = guard_formulas(pa.array([text]))[0].as_py()
    cell = WriteOnlyCell(sheet, _XLSX_ESCAPES.sub(lambda c: f"_x{ord(c[0]):04X}_", text))
    cell.data_type = "s"
    cell.number_format = "@"  # So that it stays text when someone edits it.
    cell.alignment = Alignment(wrap_text=True, vertical="top")
    return cell
