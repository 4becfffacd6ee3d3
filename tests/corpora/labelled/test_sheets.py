import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmd3_assets.corpora.labelled import drawing
from mmd3_assets.corpora.labelled.additions import Additions, with_additions
from mmd3_assets.errors import InputError
from mmd3_assets.settings.root import Settings
from tests.corpora.labelled.builders import corpus_of
from tests.corpora.labelled.speakers import filled, requests


def sheet_of(corpus, size=12):
    rows = drawing.drawable(corpus.read(), pd.Series([], dtype="str"))
    return drawing.draw(rows, size, "en-IN", 0, by_label=True).reset_index(drop=True)


def pairs_in(corpus, folder, *sheets, **saving):
    paths = [folder / f"{number}.csv" for number in range(len(sheets))]
    for sheet, path in zip(sheets, paths, strict=True):
        sheet.to_csv(path, index=False, **saving)
    rows = with_additions(corpus, None, Settings(), Additions(pairs=paths)).rows()
    written = rows.query("subset == 'en-IN' and set_aside == ''")
    pairs = written.merge(rows.query("subset == 'original'"), on="pair_id", suffixes=("", "_was"))
    return pairs[["text_was", "text", "target", "cluster"]].sort_values("text").values.tolist()


@pytest.fixture
def corpus(tmp_path):
    return corpus_of(tmp_path, requests(30))


def test_a_sheet_is_read_however_it_comes_back(corpus, tmp_path):
    sheet = filled(sheet_of(corpus))
    expected = pairs_in(corpus, tmp_path, sheet)
    assert len(expected) == 12
    assert all(text == f"{was} please" and label in was for was, text, label, _ in expected)
    moved = sheet[::-1][list(sheet)[::-1]].assign(notes="seen", original=sheet["original"] + " ")
    assert pairs_in(corpus, tmp_path, moved, sep=";", encoding="utf-8-sig") == expected
    halves = [sheet.assign(text=sheet["text"].where(sheet.index % 2 == at, "")) for at in (0, 1)]
    assert pairs_in(corpus, tmp_path, *halves, sheet) == expected


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("original", "another text", r"0.csv, row 5: original was"),
        ("pair_id", "p0123", r"0.csv, row 5: the pair_id 'p0123'"),
        ("pair_id", "", r"0.csv, row 5: pair_id is empty"),
        ("variety", "Original", r"0.csv, row 5: .* has the variety"),
        ("text", "mine", r"1.csv, row 5: .* two texts. The other is in .*0.csv, row 5"),
    ],
)
def test_a_fault_is_named_by_file_and_row(corpus, tmp_path, column, value, message):
    sheet = filled(sheet_of(corpus))
    broken = sheet.copy()
    broken.loc[3, column] = value
    with pytest.raises(InputError, match=message):
        pairs_in(corpus, tmp_path, broken, sheet)


def test_a_sheet_in_a_spreadsheets_own_encoding_is_refused(corpus, tmp_path):
    sheet = filled(sheet_of(corpus), ending="café")
    with pytest.raises(InputError, match=r"row 2: .*CSV UTF-8"):
        pairs_in(corpus, tmp_path, sheet, encoding="cp1252")


def test_one_text_for_most_originals_is_refused_and_for_a_few_is_not(corpus, tmp_path):
    sheet = filled(sheet_of(corpus))
    few, most = (sheet["text"].where(sheet.index < first, "Help me") for first in (6, 5))
    assert len(pairs_in(corpus, tmp_path, sheet.assign(text=few))) == 12
    with pytest.raises(InputError, match=r"0.csv, row 7: the text 'Help me'"):
        pairs_in(corpus, tmp_path, sheet.assign(text=most))
    with pytest.raises(InputError, match=r"0.csv, row 8: the text 'Help me'"):
        pairs_in(corpus, tmp_path, sheet.assign(text=few, writer=["Ada"] * 6 + ["Ben"] * 6))


def test_an_empty_sheet_is_refused(corpus, tmp_path):
    with pytest.raises(InputError, match="no row of en-IN"):
        pairs_in(corpus, tmp_path, sheet_of(corpus))


def test_only_the_users_turns_of_a_chat_are_shown_and_replaced(tmp_path):
    def chat(*said):
        roles = ("system", "user", "assistant", "user")
        return json.dumps([{"role": r, "content": c} for r, c in zip(roles, said, strict=True)])

    corpus = corpus_of(tmp_path, pd.DataFrame({"text": [chat(*"abcd")], "label": "billing"}))
    sheet = sheet_of(corpus).assign(writer="Ada")
    assert sheet["original"].tolist() == ["b\n---\nd"]
    ((_, text, *_),) = pairs_in(corpus, tmp_path, sheet.assign(text="B\n---\nD"))
    assert text == chat(*"aBcD")
    with pytest.raises(InputError, match="row 2: text needs 2 parts"):
        pairs_in(corpus, tmp_path, sheet.assign(text="B and D"))


@given(st.lists(st.integers(1, 40), min_size=1, max_size=6), st.integers(0, 99))
def test_every_start_of_a_sheet_has_each_labels_share(sizes, seed):
    labels = np.repeat(np.arange(len(sizes)), sizes).astype(str)
    ids = [f"{label} {number}" for number, label in enumerate(labels)]
    rows = pd.DataFrame({"sheet_id": ids, "original": labels, "target": labels, "category": ""})
    sheet = drawing.draw(rows, len(rows), "en-IN", seed, by_label=True)
    assert sorted(sheet["pair_id"]) == sorted(ids)
    for label, size in enumerate(sizes):
        share = size / len(rows)
        excess = (sheet["original"] == str(label)).cumsum() - share * np.arange(1, len(rows) + 1)
        assert excess.abs().max() <= 1 + share * len(sizes)
