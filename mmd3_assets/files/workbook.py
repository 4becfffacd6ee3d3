"""xlsx: the one visible sheet that has the wanted columns."""

import html
import io
import re
import warnings
import zipfile
import zlib
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries

from mmd3_assets.files.cells import (
    HEADER_SEARCH_ROWS,
    Cells,
    FileProblem,
    WantedColumns,
    cell_text,
    check_size,
    text_of_values,
)
from mmd3_assets.files.wording import listed, shown

_MERGED = re.compile(rb'<mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
# Libraries store text that starts with = as a formula with no result, not even an empty text.
_UNSOLVED = re.compile(rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f>([^<]*)</f>(?:<v ?/>|<v></v>)?</c>')
_ESCAPED = re.compile(r"_x(00[01][0-9A-F]|005F|FFF[EF])_")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, OSError, SyntaxError, ValueError)


class _SheetTop(NamedTuple):
    sheet: Any
    header: list[str]
    header_row: int
    has_data: bool


def read_workbook(content: bytes, wanted: WantedColumns) -> Cells:
    try:
        with warnings.catch_warnings(action="ignore"):  # They are about styles.
            reader = ExcelReader(io.BytesIO(content), read_only=True, data_only=True)
            return _read_sheet(reader, wanted)
    except _DAMAGE as error:
        remedy = "Save it as xlsx or CSV; unpack a zip first."
        raise FileProblem(f"it is not an xlsx workbook, or is cut off. {remedy}") from error


def _read_sheet(reader: Any, wanted: WantedColumns) -> Cells:
    check_size(sum(member.file_size for member in reader.archive.infolist()))
    reader.read()
    sheet, header, above, _ = _choose_sheet(reader.wb, wanted)
    positions = wanted.positions(header, above)
    values: dict[int, list[Any]] = {place + 1: [] for place in positions.values()}
    for row in sheet.iter_rows(max_col=len(header), values_only=True):
        for column, cells in values.items():
            cells.append(_plain(row[column - 1]))
    # A sheet that is read as a stream shows neither formulas nor merged cells.
    parts = {entry.name: part.target for entry, part in reader.parser.find_sheets()}
    xml = reader.archive.read(parts[sheet.title])
    for place, formula in _UNSOLVED.findall(xml):
        number, column = coordinate_to_tuple(place.decode())
        if column in values:
            values[column][number - 1] = "=" + html.unescape(formula.decode())
    for merged in _MERGED.findall(xml):
        column, first, _, last = range_boundaries(merged.decode())
        beneath = values.get(column, [])[first:last]
        if first > above and beneath:
            values[column][first:last] = [values[column][first - 1]] * len(beneath)
    columns = {name: text_of_values(values[at + 1][above:]) for name, at in positions.items()}
    row_numbers = np.arange(max(map(len, columns.values()), default=0)) + above + 1
    return Cells(columns, row_numbers, header, may_be_guarded=True)


def _choose_sheet(book: Any, wanted: WantedColumns) -> _SheetTop:
    tops = []
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # Some writers state a wrong size, which would hide rows.
        first_rows = islice(sheet.iter_rows(values_only=True), HEADER_SEARCH_ROWS + 1)
        rows = [[cell_text(value) for value in row] for row in first_rows]
        if sheet.sheet_state == "visible" and any(map(any, rows)):
            index = rows.index(max(rows, key=wanted.likeness))
            has_data = any(map(any, rows[index + 1 :]))
            tops.append(_SheetTop(sheet, rows[index], index + 1, has_data))
    if not tops:
        raise FileProblem("it is empty.")
    fitting = [
        shown(top.sheet.title) for top in tops if top.has_data and wanted.is_met_by(top.header)
    ]
    if len(fitting) > 1:
        remedy = "Hide all but one, or join them in one sheet."
        raise FileProblem(f"the sheets {listed(fitting)} all have the needed columns. {remedy}")
    return max(tops, key=lambda top: (wanted.likeness(top.header)[0], top.has_data))


def _plain(value: Any) -> Any:
    if isinstance(value, float) and not value.is_integer():
        return float(f"{value:.15g}")  # What a spreadsheet shows: 0.3, not 0.30000000000000004.
    if isinstance(value, str) and "_x" in value:
        return _ESCAPED.sub(lambda code: chr(int(code[1], 16)), value)
    return value
