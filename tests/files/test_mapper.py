"""The mapper gives back the rows that were written, or names the one cell that was spoilt."""

import random

import pandas as pd
import pytest

from mmd3_assets.errors import InputError
from mmd3_assets.files.fields import Field, one_of, parse_flags, parse_numbers
from mmd3_assets.files.mapper import Where, read_rows

FIELDS = [
    Field("id", ("clip_id",), numbered=True, filled=True, unique=True),
    Field("text", ("body", "message"), required=True, most_characters=20),
    Field("amount", parser=parse_numbers),
    Field("is_done", parser=parse_flags),
    Field("status", default="ok", parser=one_of(["ok", "cut off"])),
]
# By field: what may be typed, and the value that it stands for.
CELLS = {
    "text": {"NA": "NA", " 007 ": "007", 'a, "b"\nc': 'a, "b"\nc', "₹ 5": "₹ 5", "": ""},
    "amount": {"0.5": 0.5, "25%": 0.25, "-3": -3.0},
    "is_done": {"YES": True, "x": True, "1.0": True, "false": False, "": False},
    "status": {"OK": "ok", "": "ok", "Cut-off": "cut off"},
}
FAULTS = [
    ("id", "", "id is empty"),
    ("id", "r0", "id 'r0' is also in row"),
    ("text", "x" * 21, "text is longer than the limit of 20"),
    ("amount", "ten", "amount 'ten' is not a number"),
    ("is_done", "maybe", "is_done 'maybe' must be"),
    ("status", "lost", "status 'lost' is not one of ok, cut off"),
]
FIRST_ROWS = {"csv": 2, "jsonl": 1, "parquet": 1, "frame": 0}


def typed_by_someone(chance):
    """Its first and last rows are of the channel "chat"."""
    count = chance.randint(2, 12)
    columns = {name: chance.choices(list(cells), k=count) for name, cells in CELLS.items()}
    channels = ["chat", *chance.choices(["Chat", "mail"], k=count - 2), "CHAT"]
    return pd.DataFrame(columns).assign(id=[f"r{n}" for n in range(count)], channel=channels)


def mapped(frame, form, chance, folder):
    """With its columns in any order, each under a name, an alias or a title of the user's."""
    titles = {field.name: f"my {field.name}" for field in FIELDS if chance.random() < 0.3}
    header = {f.name: chance.choice([f.name, f.name.upper(), *f.aliases]) for f in FIELDS} | titles
    origin = frame[chance.sample(list(frame), len(frame.columns))].rename(columns=header)
    path = folder / f"table.{form}"
    if form == "csv":
        origin.to_csv(path, index=False, sep=chance.choice(",;\t"))
    elif form == "jsonl":
        origin.to_json(path, orient="records", lines=True)
    elif form == "parquet":
        origin.to_parquet(path)
    where = [Where("Channel", ["chat"])]
    return read_rows(origin if form == "frame" else path, FIELDS, titles=titles, where=where).rows


@pytest.mark.parametrize("form", FIRST_ROWS)
def test_any_table_gives_its_values_under_its_row_numbers(tmp_path, form):
    for chance in map(random.Random, range(12)):
        frame = typed_by_someone(chance)
        rows, kept = mapped(frame, form, chance, tmp_path), frame[frame["channel"] != "mail"]
        expected = {name: [cells[text] for text in kept[name]] for name, cells in CELLS.items()}
        assert rows.to_dict("list") == expected | {"id": kept["id"].tolist()}
        assert rows.index.tolist() == (kept.index + FIRST_ROWS[form]).tolist()


@pytest.mark.parametrize("form", FIRST_ROWS)
@pytest.mark.parametrize(("name", "cell", "cause"), FAULTS)
def test_a_spoilt_cell_is_named_unless_its_row_is_left_out(tmp_path, form, name, cell, cause):
    chance = random.Random(form + cause)
    frame = typed_by_someone(chance)
    place = chance.randrange(1, len(frame))
    frame.loc[place, [name, "channel"]] = cell, "chat"
    file = "The DataFrame" if form == "frame" else f"table.{form}"
    with pytest.raises(InputError, match=f"{file}, row {place + FIRST_ROWS[form]}: {cause}"):
        mapped(frame, form, chance, tmp_path)
    frame.loc[place, "channel"] = "mail"
    assert place + FIRST_ROWS[form] not in mapped(frame, form, chance, tmp_path).index


def test_absent_columns_are_numbered_given_their_default_or_left_out(tmp_path):
    frame = pd.DataFrame({"text": ["a", "b"]}, index=["p", "q"])
    frame.to_csv(tmp_path / "table.csv", index=False)
    for origin, ids in ((frame, ["p", "q"]), (tmp_path / "table.csv", ["2", "3"])):
        rows = read_rows(origin, FIELDS).rows
        assert rows.to_dict("list") == {"text": ["a", "b"], "id": ids, "status": ["ok", "ok"]}


def test_a_column_serves_one_field_but_a_filter_takes_none():
    frame = pd.DataFrame({"Amount": ["a", "b"], "body": ["c", "d"]})
    assert "amount" not in read_rows(frame, FIELDS, titles={"text": "AMOUNT"}).rows
    options = {"titles": {"amount": ""}, "where": [Where("body", ["d"])]}
    assert read_rows(frame, FIELDS, **options).rows["text"].tolist() == ["d"]
    assert read_rows(frame.assign(message="e"), FIELDS, **options).rows["text"].tolist() == ["e"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"titles": {"text": ""}}, "text needs a column"),
        ({"titles": {"text": "words"}}, "the column words is missing. It has: 'text'"),
        ({"where": [Where("text", ["a", "z"])]}, "no row has 'z' in text, only 'a', 'b'"),
        ({}, r"text has 2 different values, and the limit is 1\..* Group them\.$"),
    ],
)
def test_faults_of_a_whole_column_are_named(options, cause):
    fields = [Field("text", required=True, most_values=1, remedy="Group them.")]
    with pytest.raises(InputError, match=cause):
        read_rows(pd.DataFrame({"text": ["a", "b"]}), fields, **options)
