import pytest

from tests.corpora.labelled.builders import corpus_of, failures, tickets


def test_clean_rows_pass_every_check(tmp_path):
    assert failures(corpus_of(tmp_path, tickets())) == {}


@pytest.mark.parametrize(
    ("change", "check", "blocks", "words"),
    [
        ({"label": ""}, "schema", True, "1 row with no label: row 45"),
        ({"text": "", "pair_id": ""}, "schema", True, "no text: row 45"),
        ({"label": '["a", "b"]'}, "schema", True, "a list in place of one label: row 45"),
        ({"id": "en-IN/0"}, "schema", True, "same id: row 42 ('en-IN/0'), row 45"),
        ({"pair_id": "p1"}, "schema", True, "same pair_id in one variety: row 43 ('p1'), row 45"),
        ({"split": "tset"}, "schema", True, "row 45 ('tset')"),
        ({"label": "biling"}, "known_labels", False, "no other variety has: row 45 ('biling')"),
        ({"pair_id": "q"}, "pairs_complete", False, "no side in en-US"),
        ({"label": "billing"}, "pairs_agree", True, "than its side in en-US: row 45 ('p3')"),
        ({"split": "train"}, "splits_disjoint", True, "other side in another split: row 45"),
        (
            {"split": "train", "pair_id": "", "text": tickets()["text"][0]},
            "splits_disjoint",
            False,
            "a text that is also in another split: row 45",
        ),
    ],
)
def test_a_fault_names_its_file_and_row(tmp_path, change, check, blocks, words):
    rows = tickets().assign(split="test")
    rows.loc[43, list(change)] = list(change.values())
    finding = failures(corpus_of(tmp_path, rows))["en-IN", check]
    assert finding.message.startswith("own.csv has ")
    assert words in finding.message
    assert (finding.blocking, "row 45" in finding.offenders) == (blocks, True)


def test_a_label_that_was_not_declared_blocks(tmp_path):
    found = failures(corpus_of(tmp_path, tickets(), labels=["billing"]))["en-US", "known_labels"]
    assert (found.blocking, len(found.offenders)) == (True, 20)


def test_two_codings_of_the_labels_block(tmp_path):
    rows = tickets().drop(columns="pair_id")
    rows.loc[40:, "label"] = ["0", "1"] * 20
    assert failures(corpus_of(tmp_path, rows))["en-IN", "known_labels"].blocking


def test_an_empty_side_is_set_aside_and_its_partner_named(tmp_path):
    rows = tickets()
    rows.loc[43, "text"] = ""
    ((place, finding),) = failures(corpus_of(tmp_path, rows)).items()
    assert (place, finding.offenders, finding.blocking) == (
        ("en-US", "pairs_complete"),
        ["row 5"],
        False,
    )


def test_a_variety_without_any_text_blocks(tmp_path):
    rows = tickets()
    rows.loc[40:, "text"] = ""
    assert "40 rows with no text" in failures(corpus_of(tmp_path, rows))["en-IN", "schema"].message


def test_too_few_items_or_clusters_are_unsupported(tmp_path):
    assert (
        "needs 30 items"
        in failures(corpus_of(tmp_path, tickets(29)))["en-IN", "slice_support"].message
    )
    few = corpus_of(tmp_path, tickets().assign(cluster=["a", "b"] * 40))
    assert "from 2 clusters" in failures(few)["en-IN", "slice_support"].message


def test_options_may_be_reworded_but_the_label_must_stay_the_same_one(tmp_path):
    rows = tickets().assign(choices="lift|stairs", label="A")
    rows.loc[40, "choices"] = "elevator|steps"
    rows.loc[41, ["choices", "label"]] = ["stairs|lift", "B"]
    rows.loc[42, "choices"] = "stairs|lift"
    rows.loc[43, "label"] = "C"
    rows.loc[44, "choices"] = "lift"
    found = failures(corpus_of(tmp_path, rows))
    assert found["en-IN", "pairs_agree"].offenders[0] == "row 44"
    assert found["en-IN", "known_labels"].offenders == ["row 45"]
    assert found["en-IN", "schema"].offenders == ["row 46"]
