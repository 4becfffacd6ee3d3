import csv
import io
import json
import math

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from openpyxl import load_workbook

from mmd3_assets.errors import InputError
from mmd3_assets.files.markup import latex_table, markdown_table, markdown_text
from mmd3_assets.files.writing import render_table, write_file

FORMULAS = ["=1+1", "+1", "-a", "@x", "'=a", "'tis", "#N/A", "a\x07b", "_x000D_"]


def test_exports_are_exact():
    frame = pd.DataFrame(
        {"text": ["=é\u2028", "a\rb"], "rate": [1 / 3, math.nan], "n": [2**60 + 1, 0], "ok": True}
    )
    lines = render_table(frame, "jsonl").decode().splitlines()
    assert json.loads(lines[0]) == {"text": "=é\u2028", "rate": 1 / 3, "n": 2**60 + 1, "ok": True}
    assert json.loads(lines[1])["rate"] is None
    assert pd.read_parquet(io.BytesIO(render_table(frame, "parquet"))).equals(frame)
    as_csv = io.BytesIO(render_table(frame, "csv"))
    assert pd.read_csv(as_csv).equals(frame)


def test_a_spreadsheet_finds_no_formula():
    frame = pd.DataFrame({"=title": [*FORMULAS, " =x"], "gap": -0.5})
    rows = list(csv.reader(io.StringIO(render_table(frame, "spreadsheet-csv").decode("utf-8-sig"))))
    assert not any(row[0].lstrip().startswith(tuple("=+-@")) for row in rows)
    assert rows[1] == ["'=1+1", "-0.5"]
    sheet = load_workbook(io.BytesIO(render_table(frame, "xlsx"))).active
    assert {cell.data_type for cell in sheet["A"]} == {"s"}
    assert [cell.value for cell in sheet[2]] == ["=1+1", -0.5]


@pytest.mark.parametrize("form", ["spreadsheet-csv", "xlsx"])
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=10)
@given(texts=st.lists(st.text("='-@ a\n\",é", max_size=5).map(str.strip)))
def test_reading_a_sheet_back_restores_its_text(read, form, texts):
    frame = pd.DataFrame({"id": "007", "label": FORMULAS + texts})
    assert read(render_table(frame, form)).rows["label"].tolist() == FORMULAS + texts


def test_text_too_long_for_xlsx_is_refused_rather_than_cut():
    with pytest.raises(InputError, match="Write CSV instead"):
        render_table(pd.DataFrame({"text": ["a" * 40_000]}), "xlsx")


PIECES = [*"\\`*_[]()<>|~&#!-+=. a", "1.", "&amp;", "<b>", "![a](b)", "---"]


@given(st.lists(st.sampled_from(PIECES), min_size=1).map("".join).map(str.strip).filter(bool))
def test_markdown_shows_text_as_it_is(text):
    _, inline, _ = MarkdownIt().enable("strikethrough").parse(markdown_text(text))
    assert [(token.type, token.content) for token in inline.children] == [("text", text)]


def test_markdown_table():
    frame = pd.DataFrame({"text": ["a|b\nc", "x"], "rate": [0.25, math.nan]})
    assert markdown_table(frame).splitlines() == [
        "| text |   rate |",
        "|----------|-------:|",
        "| a\\|b ↵ c |  0.250 |",
        "| x |        |",
    ]


@pytest.mark.parametrize("write", [markdown_table, latex_table])
def test_no_terminal_escape_gets_into_a_table(write):
    text = "a\x1b]0;title\x07\x9b2J\u202eb"
    written = write(pd.DataFrame({text: [text]}))
    assert written.replace("\n", "").isprintable()
    assert written.count("2J?b") == 2


def test_write_file_makes_folders_and_names_what_is_in_the_way(tmp_path):
    path = tmp_path / "new" / "out.csv"
    write_file(path, "é")
    assert path.read_bytes() == "é".encode()
    with pytest.raises(InputError, match=r"Cannot write .*a part of that path is a file"):
        write_file(path / "inner.csv", b"")
    with pytest.raises(InputError, match=r"Cannot write .*directory"):
        write_file(tmp_path, b"")
