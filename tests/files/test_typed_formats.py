import io
import json
from datetime import datetime

import pandas as pd
import pytest
from openpyxl import Workbook

from mmd3_assets.errors import InputError

RECORDS = [
    {"ID": 7.0, "label": True, "text": "NA", "unused": [1]},
    {"ID": 2.5, "label": False, "text": None, "unused": [2]},
    {"ID": 1e15, "label": None, "text": "é", "unused": []},
]
FRAME = pd.DataFrame(RECORDS)
HEADER = ["id", "label"]


def workbook(edit=None, **sheets):
    book = Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    if edit:
        edit(book)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


FORMS = {
    "lines": "\n".join(map(json.dumps, RECORDS)),
    "spaced lines": "\n\n".join(map(json.dumps, RECORDS)),
    "indented objects": "\n".join(json.dumps(record, indent=1) for record in RECORDS),
    "array": json.dumps(RECORDS, indent=2).encode("utf-16"),
    "wrapped": json.dumps({"version": 1, "data": RECORDS}),
    "columns": FRAME.to_json(),
    "parquet": FRAME.astype({"text": "category"}).to_parquet(),
    "xlsx": workbook(
        notes=[["About the id column"]],
        data=[["Title"], [], [None, *FRAME], *([None, *list(r.values())[:3]] for r in RECORDS)],
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_typed_cells_become_the_expected_text_whatever_the_file_is_named(read, form):
    assert read(FORMS[form]).rows.to_numpy().tolist() == [
        ["7", "true", "NA"],
        ["2.5", "false", ""],
        ["1000000000000000", "", "é"],
    ]


def test_json_lines_keep_line_numbers_and_keys_that_appear_late(read):
    lines = ['{"id": 1, "label": "a"}'] * 2500 + ["", '{"id": 2, "label": ["é"], "text": "x"}']
    rows = read("\n".join(lines)).rows
    assert rows.loc[1].tolist() == ["1", "a", ""]
    assert rows.loc[2502].tolist() == ["2", '["é"]', "x"]


@pytest.mark.parametrize("first", [None, "x", 1.5])
@pytest.mark.parametrize("value", ["2024-05-01T10:00:00Z", 10**20 + 1, 2**60 + 1, {"a": 1}])
def test_json_values_are_not_changed_by_their_neighbours(read, first, value):
    rows = read("\n".join(json.dumps({"id": 1, "label": label}) for label in (first, value))).rows
    assert rows.loc[2, "label"] == json.dumps(value).strip('"')


def test_a_sheet_reads_as_it_looks(read):
    def edit(book):
        book["old"].sheet_state = "hidden"
        book["new"].merge_cells("B2:B3")

    new = [HEADER, [datetime(2024, 5, 1), "a"], [0.1 + 0.2], [], ["=) thanks", "b"]]
    rows = read(workbook(edit, old=[HEADER, [1, "z"]], new=new)).rows
    assert rows.to_numpy().tolist() == [["2024-05-01", "a"], ["0.3", "a"], ["=) thanks", "b"]]
    assert rows.index.tolist() == [2, 3, 5]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"id": 1, "label": "a"}\n{"id": 2, "la', "row 2: .*cut off"),
        ('{"id": 1, "label": "a"}\n{id: 2}\n', "row 2: not valid JSON"),
        ('{"id": 1, "label": "a"}\n[1]\n', "row 2: a row must be an object"),
        ('{"id": 1}\n', "label is missing"),
        ("[" * 100_000, "too deeply nested"),
        (FORMS["parquet"][:-20], "Parquet file is cut off"),
        (FORMS["xlsx"][:-200], "not an xlsx workbook, or is cut off"),
        (workbook(), "it is empty"),
        (workbook(a=[["id", "x"], [1, 2]]), "label is missing"),
        (workbook(a=[HEADER, [1, 2]], b=[HEADER, [3, 4]]), "sheets 'a', 'b' all have"),
    ],
    ids=lambda value: value if len(value) < 40 and isinstance(value, str) else "",
)
def test_faults_are_named(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)
