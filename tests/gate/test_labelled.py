"""The gate on real pairs, on a model that reads nothing, and on another mix of labels."""

import numpy as np
import pandas as pd
import pytest

from mmd3_assets.corpora.labelled.rows import ITEMS
from mmd3_assets.files.frames import table
from mmd3_assets.gate.result import Cause
from mmd3_assets.stats.evidence import Evidence
from mmd3_assets.vocabulary import TOO_LONG
from tests.corpora.labelled.builders import corpus_of, tickets
from tests.stats.builders import assess, make_answers, only


@pytest.fixture
def judged(tmp_path):
    def judge(rows, wrong, *, failed=(), reason="", **declared):
        corpus = corpus_of(tmp_path, rows, **declared)
        read = corpus.read()
        sources = read["subset"].map(lambda subset: corpus.derived.get(subset, ""))
        items = table(read.assign(source=sources, method="", task=corpus.task), ITEMS)
        answers = make_answers(
            items, ~items.index.isin([*wrong, *failed]), task=corpus.task, split="all"
        )
        answers.loc[list(failed), ["status", "reason"]] = ["failed", reason]
        return assess(Evidence(corpus, items, answers, None, {}), corpus.policy)

    return judge


def test_real_pairs_pass_where_the_same_answers_unpaired_cannot(judged):
    wrong = [*range(60), *range(300, 358), 398, 399]
    gap = only(judged(tickets(300), wrong).gaps)
    assert (gap["design"], gap["comparison"], gap["n"], gap["verdict"]) == (
        "paired",
        "variety",
        300,
        "pass",
    )
    assert only(judged(tickets(300).drop(columns="pair_id"), wrong).gaps)["verdict"] == "review"


def test_pairs_are_joined_by_pair_id_and_not_by_order_or_id(judged):
    rows = tickets(300).assign(id=[*range(300), *reversed(range(300))])
    decision = only(judged(rows, [*range(90), *range(300, 390)]).decisions)
    assert decision["verdict"] == "pass"
    assert decision["low"] > -0.02


def test_lost_pairs_block_and_a_lone_side_is_counted(judged):
    decision = only(judged(tickets(300).drop(index=599), range(300, 340)).decisions)
    assert (decision["verdict"], decision["n"]) == ("block", 299)
    assert "Indian English (en-IN) scores 13.4 points below US English" in decision["reason"]
    assert decision["reason"].endswith("other side: 1 item.")


def test_a_few_pairs_cannot_pass_for_many_items_that_have_none(judged):
    rows = tickets(400)
    rows.loc[600:, "pair_id"] = ""
    found = judged(rows, range(600, 700))
    assert dict(found.decisions[["design", "verdict"]].values) == {
        "paired": "review",
        "all": "block",
    }
    assert found.results["m"].verdict == "block"


def test_a_few_items_without_a_pair_hold_a_pass_only_if_they_go_wrong(judged):
    rows = tickets(1000)
    rows.loc[1905:, "pair_id"] = ""
    assert only(judged(rows, []).decisions)["verdict"] == "pass"
    decision = only(judged(rows, range(1905, 2000)).decisions)
    assert decision["verdict"] == "review"
    assert decision["cause"] == Cause.UNPAIRED


def test_unpaired_items_count_in_the_split_that_is_judged(judged):
    rows = tickets(1000).assign(split=np.resize(["test"] * 300 + ["train"] * 700, 2000))
    rows.loc[rows["split"] == "train", "pair_id"] = ""
    assert judged(rows, range(1300, 1650)).results["m"].verdict == "block"


def test_a_synthetic_variety_is_judged_beside_real_ones(judged):
    rows = tickets(300, ("en-US", "en-IN", "mv"))
    assert judged(rows, [], synthetic=["mv"]).results["m"].verdict == "pass"
    assert judged(rows, range(600, 750), synthetic=["mv"]).results["m"].verdict == "block"


@pytest.mark.parametrize("paired", [True, False])
def test_a_model_that_always_says_the_same_cannot_pass(judged, paired):
    rows = tickets(3000).assign(label=np.resize(["a"] * 9 + ["b"], 6000))
    rows = rows if paired else rows.drop(columns="pair_id")
    decision = only(judged(rows, rows.index[rows["label"] == "b"]).decisions)
    assert decision["verdict"] == "review"
    assert "not proven better than the 90.0%" in decision["reason"]


def test_a_coin_cannot_pass(judged):
    assert (
        only(judged(tickets(1000), [*range(490), *range(1000, 1490)]).decisions)["verdict"]
        == "review"
    )


def test_another_mix_of_labels_neither_blocks_nor_passes(judged):
    labels = ["easy"] * 600 + ["hard"] * 400 + ["easy"] * 100 + ["hard"] * 900
    rows = tickets(1000).drop(columns="pair_id").assign(label=labels)
    wrong = rows.index[(rows["label"] == "hard") & (rows.index % 4 == 0)]
    decision = only(judged(rows, wrong).decisions)
    assert (decision["gap"], decision["mix"], decision["error"]) == pytest.approx(
        (-0.125, -0.125, 0)
    )
    assert decision["verdict"] == "review"
    assert "At an equal mix of labels" in decision["reason"]


def test_an_easier_mix_cannot_hide_more_errors(judged):
    labels = ["easy"] * 500 + ["hard"] * 500 + ["easy"] * 900 + ["hard"] * 100
    rows = tickets(1000).drop(columns="pair_id").assign(label=labels)
    decision = only(
        judged(rows, [*range(500, 750), *range(1000, 1135), *range(1900, 1965)]).decisions
    )
    assert (decision["gap"], decision["error"]) == pytest.approx((0.05, -0.15))
    assert decision["verdict"] == "block"


def test_a_text_that_is_too_long_counts_against_a_pass_and_a_failure_rules_it_out(judged):
    def verdict(failed, reason):
        return only(judged(tickets(300), [], failed=failed, reason=reason).decisions)["verdict"]

    assert verdict([0, 300], TOO_LONG) == "pass"
    assert verdict([*range(30), *range(300, 330)], TOO_LONG) == "review"
    assert verdict([0, 300], "The server broke.") == "review"


def test_a_guessed_reference_cannot_hide_its_own_shortfall(judged):
    rows, wrong = tickets(300, ("aave", "sae")), range(60)
    guessed = judged(rows, wrong)
    assert only(guessed.decisions)["verdict"] == "review"
    assert guessed.results["m"].reference == ("aave", True)
    assert only(judged(rows, wrong, reference="sae").decisions)["verdict"] == "block"
    assert only(judged(rows, wrong, reference="aave").decisions)["verdict"] == "pass"


def test_synthetic_pairs_can_block_and_never_pass(judged):
    def decision(wrong):
        return only(judged(tickets(300), wrong, synthetic=["en-IN"]).decisions)

    assert "synthetic rewrites alone cannot pass" in decision([])["reason"]
    assert (decision([])["verdict"], decision(range(300, 360))["verdict"]) == ("review", "block")


def test_a_category_carries_its_own_part_of_the_gap(judged):
    rows = tickets(200).assign(category=np.resize(["chat"] * 100 + ["mail"] * 100, 400))
    found = judged(rows, range(200, 230)).confounds.query("confound == 'category'")
    assert pd.Series(found["gap"].values, found["level"]).to_dict() == {"chat": -0.3, "mail": 0}
