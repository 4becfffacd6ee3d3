import json
import shutil

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmd3_assets.corpora.catalogue import current, resolve_corpus
from mmd3_assets.corpora.labelled.options import parse_options, right_options
from mmd3_assets.errors import InputError
from mmd3_assets.reviews.labels import tidy
from mmd3_assets.settings.root import Settings
from mmd3_assets.settings_file import load_settings
from tests.corpora.labelled.builders import corpus_of, tickets

WRITERS = {
    "csv": lambda rows, path: rows.to_csv(path, index=False, sep=";", encoding="utf-16"),
    "jsonl": lambda rows, path: rows.to_json(path, orient="records", lines=True),
    "parquet": lambda rows, path: rows.to_parquet(path),
    "xlsx": lambda rows, path: rows.to_excel(path, index=False, startrow=2),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_gives_the_same_items(tmp_path, suffix):
    path = tmp_path / f"Tickets.{suffix}"
    WRITERS[suffix](tickets().rename(columns=str.upper), path)
    corpus = resolve_corpus(str(path))
    assert (corpus.native, corpus.task, corpus.policy.design) == (
        ("en-US", "en-IN"),
        "classify",
        "paired",
    )
    assert (
        corpus.read()[["clip_id", "target"]].values.tolist()
        == tickets()[["id", "label"]].values.tolist()
    )


def test_three_columns_are_enough(tmp_path):
    corpus = corpus_of(tmp_path, tickets(2)[["text", "label", "variety"]])
    assert corpus.read()["clip_id"].tolist() == ["2", "3", "4", "5"]
    assert (set(corpus.read()["split"]), corpus.policy.design, corpus.policy.margin) == (
        {"test"},
        "all",
        0.05,
    )


def test_spellings_of_labels_varieties_and_splits_are_folded(tmp_path):
    rows = tickets(3).assign(split=["Dev", "TEST", "training"] * 2)
    rows.loc[0, ["label", "variety"]] = [" Billing.", "EN_us"]
    read = corpus_of(tmp_path, rows).read()
    assert read.loc[0, ["target", "subset"]].tolist() == ["billing", "en-US"]
    assert read["split"].tolist()[:3] == ["valid", "test", "train"]


def test_columns_are_mapped_rows_chosen_and_labels_named(tmp_path):
    rows = tickets(4).assign(category=[0, 1] * 4, channel=["Chat", "chat", "mail", "post"] * 2)
    corpus = corpus_of(
        tmp_path,
        rows,
        columns={"label": "category", "pair_id": ""},
        where={"channel": ["chat", "post"]},
        labels={"0": "ham", "1": "spam"},
        names={"en_in": "Our Indian users"},
    )
    read = corpus.read()
    assert read["target"].tolist() == ["ham", "spam", "spam"] * 2
    assert (set(read["category"]), corpus.has_pairs) == ({""}, False)
    assert corpus.variety_name("en-IN") == "Our Indian users (en-IN)"


def test_a_repeated_text_is_one_cluster_on_both_sides_of_its_pairs(tmp_path):
    rows = tickets(4)
    rows.loc[2, "text"] = rows.loc[0, "text"].upper()
    clusters = corpus_of(tmp_path, rows).read()["cluster"]
    assert (clusters != "").tolist() == [True, False, True, False] * 2
    assert clusters[4] == clusters[6]
    named = corpus_of(tmp_path, tickets(2).assign(cluster=["ann", "bo", "", ""]))
    assert named.read()["cluster"].tolist() == ["ann", "bo"] * 2


@pytest.mark.parametrize(
    ("change", "declared", "message"),
    [
        ({"variety": ["en-US", "", "en-IN", ""]}, {}, r"own.csv, row 3: variety is empty"),
        ({"text": "x" * 200_001}, {}, "row 2: text is longer than the limit"),
        ({"split": "dev"}, {}, "no row is in the test split, only in 'dev'"),
        ({}, {"where": {"label": "bills"}}, "no row has 'bills' in label, only 'billing'"),
        ({}, {"columns": {"text": "body"}}, "the column body is missing. The file has: 'id'"),
        ({}, {"reference": "en-GB"}, "'en-GB', which is not one of en-US, en-IN"),
        ({}, {"task": "choose"}, "no row has choices"),
        ({"pair_id": ""}, {"synthetic": ["en-IN"]}, "needs a pair_id"),
        ({"choices": "a|b|c", "label": "1"}, {}, "from 0 or from 1"),
    ],
)
def test_bad_files_are_refused_with_the_cause(tmp_path, change, declared, message):
    with pytest.raises(InputError, match=message):
        corpus_of(tmp_path, tickets(2).assign(**change), **declared)


def test_too_many_labels_point_to_short_answers(tmp_path):
    rows = tickets(501).assign(label=range(1002))
    with pytest.raises(InputError, match=r'1,002 different values.*task = "answer"'):
        corpus_of(tmp_path, rows)
    assert corpus_of(tmp_path, rows, task="answer").task == "answer"


def test_a_file_is_taken_for_the_kind_of_which_it_lacks_least(tmp_path):
    path = tmp_path / "file.csv"
    tickets().rename(columns={"label": "intent"}).to_csv(path, index=False)
    with pytest.raises(InputError, match="--column label=COLUMN"):
        resolve_corpus(str(path))
    pd.DataFrame({"id": [1], "variety": "en-US", "conversation": "A: hi"}).to_csv(path)
    with pytest.raises(InputError, match="the column target is missing"):
        resolve_corpus(str(path))


def test_a_copy_of_the_sample_is_no_evidence_either(tmp_path):
    sample = resolve_corpus("sample-tickets")
    assert sample.demonstration
    assert resolve_corpus(shutil.copy(sample.declared.file, str(tmp_path))).demonstration


def test_a_home_finds_the_sample_again_in_another_installation(tmp_path):
    sample = resolve_corpus("sample-tickets")
    elsewhere = sample.declared.model_copy(update={"file": str(tmp_path / "gone.csv")})
    assert current(sample.model_copy(update={"declared": elsewhere}), Settings()) == sample


def test_a_declared_name_wins_over_a_folder_and_cannot_be_a_built_in_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine").mkdir()
    (tmp_path / "mmd3.toml").write_text('corpus = "mine"\n[corpora.mine]\nfile = "mine/a.csv"')
    assert load_settings().corpus == load_settings(corpus="mine").corpus == "mine"
    (tmp_path / "mmd3.toml").write_text('[corpora.ReDial]\nfile = "a.csv"')
    with pytest.raises(InputError, match="ReDial is taken"):
        load_settings()


@pytest.mark.parametrize(
    "cell",
    [
        '["red", "light blue"]',
        "['red', 'light blue']",
        '["red", "light\nblue"]',
        '{"B": "light blue", "A": "red"}',
        '{"text": ["red", "light blue"], "label": ["A", "B"]}',
        "red | light blue",
        "red; light blue;",
        "A. red\nB. light blue",
    ],
)
def test_choices_as_people_write_them(cell):
    assert parse_options(cell) == ["red", "light blue"]


@pytest.mark.parametrize(
    "cell", ["", "red", "x||z", "['a' 'b']", '["a", ""]', "[" * 5000 + "]" * 5000]
)
def test_what_is_no_list_of_choices(cell):
    assert parse_options(cell) == []


@given(
    st.lists(st.text("abc |;,'\"[]1", min_size=1).map(tidy).filter(bool), min_size=2, max_size=5)
)
def test_a_json_list_of_choices_is_kept_whole(options):
    assert parse_options(json.dumps(options)) == options


@pytest.mark.parametrize(
    "labels", [["X", "z"], ["A. x", "C. z"], ["a", "(C)"], ["0", "2"], ["1", "3.0"]]
)
def test_a_label_names_its_option_by_text_letter_or_place(labels):
    assert right_options(labels, [["x", "y", "z"]] * 2).targets == ["x", "z"]


def test_one_reading_of_labels_holds_for_the_whole_file():
    assert right_options(["0", "1"], [["5", "6"], ["1", "9"]]).targets == ["5", "9"]


def test_rows_can_be_chosen_by_a_column_that_stands_for_the_variety(tmp_path):
    rows = tickets(2, ("en-US", "en-IN", "fr")).rename(columns={"variety": "Locale"})
    corpus = corpus_of(tmp_path, rows, where={"locale": ["en-US", "en-IN"]})
    assert corpus.native == ("en-US", "en-IN")
