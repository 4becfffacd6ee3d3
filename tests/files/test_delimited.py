import csv
import gzip
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mmd3_assets.errors import InputError
from mmd3_assets.files import cells
from mmd3_assets.files.reading import read_table

CLEAN = 'id,label,text\n007,NA,"café, or\ntea"\n2,null,\n3,b,"say ""hi"""\n'
ROWS = [["007", "NA", "café, or\ntea"], ["2", "null", ""], ["3", "b", 'say "hi"']]
reuses_file = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def written(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([["id", "label", "text"], *rows])
    return text.getvalue()


SAVED = {
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-32")},
    **{f"delimiter {d!r}": written(ROWS, delimiter=d) for d in ";\t|"},
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2).replace("null,\n", "null,\r"),
    "no last line end": CLEAN.rstrip(),
    "all quoted": written(ROWS, quoting=csv.QUOTE_ALL),
    "sep line": "sep=:\n" + written(ROWS, delimiter=":"),
    "header spelling": CLEAN.replace("id,label,text", " ID ,Label,TEXT"),
    "quoted title": '"Labels", as of "May, 3"\n"A note\non two lines"\n' + CLEAN,
    "title rows": "Labels, May; by id\n\n" + CLEAN,
    "empty rows": CLEAN.replace("2,null", "\n,,\n  \n2,null") + ",,\n\n",
    "empty columns": ',id,,label,text,\n,007,,NA,"café, or\ntea",\n,2,,null,,\n,3,,b,say "hi",\n',
    "trailing delimiter": CLEAN.replace("null,", "null,,,"),
    "trimmed row": CLEAN.replace("null,", "null"),
    "spaces": 'id, label, text\n007, NA\u00a0, "café, or\ntea" \n2, null,\n3, b, "say ""hi"""\n',
    "joined files": CLEAN.replace("2,null", "\ufeffid,label,text\n2,null"),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_saved_form_gives_the_same_rows(read, form):
    rows = read(SAVED[form]).rows
    assert rows.to_numpy().tolist() == ROWS
    assert list(rows.columns) == ["id", "label", "text"]
    assert (rows.dtypes == "str").all()


@pytest.mark.parametrize("last", ["3,c,z\n", "3,c,z,,\n"], ids=["regular", "ragged"])
def test_rows_are_numbered_as_a_spreadsheet_shows_them(read, last):
    table = read('Title\nid,label,text\n1,a,"x\ny"\n\n' + last)
    assert table.rows.index.tolist() == [3, 5]
    assert str(table.error(5, "bad.")).endswith("table.csv, row 5: bad.")


def test_a_file_that_quotes_nothing_keeps_its_quotes(read):
    rows = read('id\tlabel\ttext\n1\ta\t"Hi" she said\n2\tb\ta 5" nail\n').rows
    assert rows["text"].tolist() == ['"Hi" she said', 'a 5" nail']


def test_a_long_cell_may_be_full_of_another_separator(read):
    assert read(f"id\tlabel\n1\t{'a,' * 25_000}\n").rows["label"].str.len().tolist() == [50_000]


def test_aliases_yield_to_the_real_name(read):
    table = read("key,ID,Gold_Label\nk,1,a\n", aliases={"id": ["key"], "label": ["gold label"]})
    assert table.rows.to_dict("records") == [{"id": "1", "label": "a"}]
    assert table.titles == ["key", "ID", "Gold_Label"]


@reuses_file
@given(st.text(st.characters(exclude_characters="\0\r\ufeff", codec="utf-8"), max_size=40))
def test_utf8_is_never_taken_for_anything_else(read, text):
    assert read(written([["1", f"a{text}a", ""]])).rows["label"].tolist() == [f"a{text}a"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ("id,label\n,\n", "no rows"),
        ("id,label", "no rows"),
        ("id;lable\n1;a\n", "row 1: the column label is missing. The file has: 'id', 'lable'"),
        ("id,label,Label\n1,a,b\n", r"row 1: label is given more than once, in columns 2 .*, 3"),
        ('id,label\n1,"a\nb"\n2,"cut', "row 3: a quote opens here"),
        ('id,label\n1,"open\n2,b\n3,"c"\n', "row 2: a quote opens here"),
        ("id,label,text\n1,a,x\n2,b", "row 3: it has 2 cells .* cut off"),
        ("id,label,text\n1\n2,b,x\n", "row 2: it has 1 cell and the header has 3"),
        ("id,label\n1,a,b\n2,c\n", "row 2: it has 3 cells and the header has 2"),
        ("id,label,\n1,a,\n2,b,c\n", "row 3: it has 3 cells and the header has 2"),
        ("id,label\n1,a".encode("utf-16")[:-1], "row 2: .*not text in UTF-16"),
        ("id,label\n1,a\n2,café".encode()[:-1], "row 3: .*not text"),
        (b"id,label\n1,\0\0\0", "not text"),
        (b"\xd0\xcf\x11\xe0", "old .xls"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "gzip file is cut off"),
    ],
)
def test_faults_are_named(read, content, message):
    with pytest.raises(InputError, match=rf"table\.csv.*{message}"):
        read(content)


@pytest.mark.parametrize(("name", "message"), [("absent", "no such file"), ("", "is a folder")])
def test_a_path_that_is_no_file(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / name, required=["id"])


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_ROWS"])
def test_limits(read, monkeypatch, limit):
    monkeypatch.setattr(cells, limit, 2)
    with pytest.raises(InputError, match="more than the limit"):
        read(CLEAN)


def test_line_breaks_in_cells_survive_across_the_parsers_blocks(read):
    text = "line\n" * 400 + "end"
    rows = read(written([[str(n), "a", text] for n in range(2500)])).rows
    assert len(rows) == 2500
    assert (rows["text"] == text).all()


CELL = st.text('ab ,;\t"\né|', max_size=6)


@reuses_file
@given(st.lists(st.tuples(st.just("1"), CELL, CELL), min_size=1), st.sampled_from(",;\t|"))
def test_whatever_the_csv_module_writes_is_read(read, rows, delimiter):
    found = read(written(rows, delimiter=delimiter)).rows.to_numpy().tolist()
    assert found == [[cell.strip() for cell in row] for row in rows]


@reuses_file
@given(st.sampled_from([b"", b"id,label\n", b'{"id":', b"PAR1", b"PK\3\4"]), st.binary(max_size=30))
def test_any_bytes_give_rows_or_a_message(read, start, rest):
    try:
        assert len(read(start + rest).rows)
    except InputError as error:
        assert "table.csv" in str(error)


def test_a_header_past_the_limit_is_named_as_the_cause(tmp_path):
    path = tmp_path / "wide.csv"
    path.write_text(",".join(["id", "text", *(f"c{n}" for n in range(20_000))]) + "\n1,a\n")
    with pytest.raises(InputError, match=r"wide.csv.*header.*20,000"):
        read_table(path, required=["id", "text"])
