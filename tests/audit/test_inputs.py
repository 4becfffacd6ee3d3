import numpy as np
import pandas as pd
import pytest

from mmd3_assets import audit_decisions
from mmd3_assets.errors import InputError
from tests.audit.generated import random_decisions, row

CLEAN = random_decisions(300, labels=("true", "false"))
RATES = audit_decisions(CLEAN).rates


@pytest.mark.parametrize(
    "respell",
    [
        lambda truth: truth,
        lambda truth: truth.astype("str").str.upper(),
        lambda truth: truth.astype("boolean"),
        lambda truth: truth.astype(int),
        lambda truth: truth.astype("float32"),
        lambda truth: truth.astype("category"),
        lambda truth: truth.map({True: "1.0", False: " No"}).astype("category"),
        lambda truth: [
            [True, "YES", 1][n % 3] if x else ["n", 0.0][n % 2] for n, x in truth.items()
        ],
    ],
)
def test_every_way_to_write_a_boolean_gives_the_same_rates(respell):
    for column in ("predicted", "reviewed"):
        decisions = CLEAN.assign(**{column: respell(CLEAN[column] == "true")})
        pd.testing.assert_frame_equal(audit_decisions(decisions).rates, RATES)


def test_numbered_classes_stay_numbers_even_beside_missing_values():
    decisions = random_decisions(labels=(0, 1, 2, 10))
    decisions.loc[:9, "predicted"] = np.nan
    result = audit_decisions(decisions)
    assert result.labels == ("0", "1", "2", "10")
    assert result.slices["rejected"].sum() == 10


def test_stray_case_and_spaces_do_not_split_labels_or_slices():
    clean = random_decisions(labels=("Lost parcel", "None"), slices=("en-US", "NA"))
    messy = clean.assign(predicted=clean["predicted"].str.upper().str.replace(" ", "\u00a0 "))
    messy.loc[:30, "audit_slice"] = " " + messy["audit_slice"].str.lower()
    result = audit_decisions(messy)
    assert result.labels == ("Lost parcel", "None")
    assert result.slices["audit_slice"].tolist() == ["en-US", "NA"]
    pd.testing.assert_frame_equal(result.rates, audit_decisions(clean).rates)


def test_rows_with_no_slice_are_counted_and_named_but_not_compared():
    decisions = CLEAN.copy()
    decisions.loc[[4, 7], "audit_slice"] = [None, " "]
    result = audit_decisions(decisions)
    assert result.ids_without_slice == ("d4", "d7")
    assert row(result.rates, "(no slice)", "accuracy")["n"] == 2
    assert "2 rows (d4, d7)" in result.notes[0]
    assert set(result.gaps["audit_slice"]) == {"en-IN"}


def test_a_named_column_wins_over_one_with_our_name():
    decisions = CLEAN.rename(columns={"predicted": "v2", "audit_slice": "cluster"})
    columns = {"predicted": "v2", "audit_slice": "cluster"}
    result = audit_decisions(decisions.assign(predicted="x"), columns=columns)
    pd.testing.assert_frame_equal(result.rates, RATES)


def test_the_index_serves_as_id_and_the_frame_is_left_alone():
    decisions = CLEAN.set_index("id").rename_axis(None)
    before = decisions.copy()
    assert set(audit_decisions(decisions).queue["id"]) <= set(decisions.index)
    pd.testing.assert_frame_equal(decisions, before)


def test_a_label_that_only_one_side_uses_is_pointed_out():
    decisions = CLEAN.copy()
    decisions.loc[0, "predicted"] = "ture"
    assert "Only the model uses: “ture”." in audit_decisions(decisions).notes


@pytest.mark.parametrize(
    ("decisions", "options", "message"),
    [
        (CLEAN.drop(columns="predicted"), {}, "predicted is missing"),
        (CLEAN.drop(columns="reviewed"), {}, "reviewed is missing, and no vote"),
        (CLEAN.iloc[:0], {}, "no rows"),
        (CLEAN.to_dict(), {}, "a pandas DataFrame is needed"),
        (CLEAN.replace({"id": {"d9": "d2"}}), {}, "row 9: id 'd2' is also in row 2"),
        (CLEAN.replace({"id": {"d9": ""}}), {}, "row 9: id is empty"),
        (CLEAN.assign(confidence=87), {}, "row 0: confidence must be from 0 to 1.*'87'"),
        (CLEAN.assign(confidence="high"), {}, "row 0: confidence 'high' is not a number"),
        (CLEAN.assign(audit_slice=None), {}, "audit_slice is empty in every row"),
        (CLEAN.assign(reviewed=None), {}, "reviewed is empty in every row"),
        (CLEAN.replace({"reviewed": {"true": "spam", "false": "ham"}}), {}, "none in common"),
        (random_decisions(1200).eval("audit_slice = id"), {}, "1,200 slices"),
        (CLEAN.drop(columns="confidence"), {"threshold": 0.5}, "no confidence column"),
        (CLEAN, {"reference": "en-GB"}, "'en-GB' is not one of its slices.*en-IN, en-US"),
        (CLEAN, {"margin": 5}, "margin cannot be 5"),
        (CLEAN, {"margn": 0.1}, "no option margn"),
    ],
)
def test_bad_input_is_refused_with_its_cause(decisions, options, message):
    with pytest.raises(InputError, match=message):
        audit_decisions(decisions, **options)


def test_a_stray_word_does_not_split_true_from_1():
    decisions = CLEAN.assign(predicted=(CLEAN["predicted"] == "true").astype(int))
    decisions.loc[0, "reviewed"] = "unsure"
    assert audit_decisions(decisions).labels == ("false", "true", "unsure")
