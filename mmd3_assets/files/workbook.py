"""xlsx: the one visible sheet that has the wanted columns."""

import io
import re
import warnings
import zipfile
import zlib
from itertools import islice
from typing import Any

import numpy as np
from openpyxl import load_workbook
from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries

from mmd3_assets.files.cells import Cells, cell_text, text_of_values
from mmd3_assets.files.header import HEADER_SEARCH_ROWS, Wanted
from mmd3_assets.files.problems import FileProblem, check_size
from mmd3_assets.files.wording import listed, shown

_MERGED = re.compile(rb'<mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
# A formula with no stored result. One whose result is empty text has t="str".
_UNCALCULATED = re.compile(
    rb'<c r="([A-Z]+\d+)"(?![^>]*t="str")[^>]*><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'
)
_ESCAPED = re.compile(r"_x(00[01][0-9A-F]|005F|FFF[EF])_")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, OSError, SyntaxError, ValueError)


def read_workbook(content: bytes, wanted: Wanted) -> Cells:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # openpyxl remarks on styles, which are not read.
            check_size(sum(member.file_size for member in archive.infolist()))
            return _read_sheet(content, archive, wanted)
    except _DAMAGE as error:
        raise FileProblem(
            "it is not an xlsx workbook, or is cut off. Save it as xlsx or CSV; unpack a zip first."
        ) from error


def _read_sheet(content: bytes, archive: zipfile.ZipFile, wanted: Wanted) -> Cells:
    book = load_workbook(io.BytesIO(content), read_only=True, data_only=True, keep_links=False)
    sheet, header, header_row = _choose_sheet(book, wanted)
    positions = wanted.positions(header, header_row)
    values: dict[int, list[Any]] = {place + 1: [] for place in positions.values()}
    for row in sheet.iter_rows(max_col=len(header), values_only=True):
        for column, cells in values.items():
            cells.append(row[column - 1])
    xml = archive.read(sheet._worksheet_path)  # Read-only sheets do not expose merged cells.
    _restore_formula_text(values, xml, content, sheet.title)
    _fill_merged(values, xml, header_row)
    columns = {
        name: text_of_values([_plain(value) for value in values[place + 1][header_row:]])
        for name, place in positions.items()
    }
    return Cells(columns, np.arange(max(map(len, columns.values()), default=0)) + header_row + 1)


def _choose_sheet(book: Any, wanted: Wanted) -> tuple[Any, list[str], int]:
    candidates = []
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # Some writers state a wrong size, which would hide rows.
        top = islice(sheet.iter_rows(values_only=True), HEADER_SEARCH_ROWS + 1)
        rows = [[cell_text(value) for value in row] for row in top]
        if sheet.sheet_state == "visible" and any(map(any, rows)):
            index = wanted.header_index(rows)
            has_data = any(map(any, rows[index + 1 :]))
            candidates.append((has_data, sheet, rows[index], index + 1))
    if not candidates:
        raise FileProblem("it is empty.")
    fitting = [shown(s.title) for data, s, row, _ in candidates if data and wanted.is_met_by(row)]
    if len(fitting) > 1:
        raise FileProblem(
            f"the sheets {listed(fitting)} all have the needed columns. "
            "Hide all but one, or join them in one sheet."
        )
    return max(candidates, key=lambda found: (wanted.likeness(found[2])[0], found[0]))[1:]


def _restore_formula_text(
    values: dict[int, list[Any]], xml: bytes, content: bytes, title: str
) -> None:
    """Libraries store text that starts with = as a formula, which would read as an empty cell."""
    places = {coordinate_to_tuple(found.decode()) for found in _UNCALCULATED.findall(xml)}
    if not any(column in values for _, column in places):
        return
    sheet = load_workbook(io.BytesIO(content), read_only=True, keep_links=False)[title]
    sheet.reset_dimensions()
    for number, row in enumerate(sheet.iter_rows(values_only=True), start=1):
        for column, cells in values.items():
            if (number, column) in places:
                cells[number - 1] = row[column - 1]


def _fill_merged(values: dict[int, list[Any]], xml: bytes, header_row: int) -> None:
    """A cell merged downwards shows its value beside each of those rows."""
    for found in _MERGED.findall(xml):
        column, first, _, last = range_boundaries(found.decode())
        cells = values.get(column, [])
        if first > header_row:
            for index in range(first, min(last, len(cells))):
                cells[index] = cells[first - 1]


def _plain(value: Any) -> Any:
    if isinstance(value, float) and not value.is_integer():
        return float(f"{value:.15g}")  # What a spreadsheet shows: 0.3, not 0.30000000000000004.
    if isinstance(value, str) and "_x" in value:
        return _ESCAPED.sub(lambda code: chr(int(code[1], 16)), value)
    return value
