import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmd3_assets.report.comparison import ModelComparison
from mmd3_assets.report.corpus.part import results_on
from mmd3_assets.settings.policies import GatePolicy
from mmd3_assets.stats.designs import contrast
from mmd3_assets.stats.evidence import CellKey
from mmd3_assets.stats.rivals import Entrant, rivals_table
from mmd3_assets.tasks.metric import ACCURACY
from tests.report.generated import report_data
from tests.stats.builders import evidence_of, make_answers, make_items, only, unanswered

ITEMS = [
    make_items("en-US", 300),
    make_items("en-IN", 200),
    make_items("en-MV", 300, source="en-US"),
]


def drawn(random, models, rate=0.7):
    """Models of equal skill, on items of unequal difficulty."""
    hardness = [random.normal(0, 0.15, len(items)) for items in ITEMS]
    return [
        make_answers(items, random.random(len(items)) < rate + own, model=model)
        for model in models
        for items, own in zip(ITEMS, hardness, strict=True)
    ]


@given(st.integers(0, 10**6))
def test_a_difference_is_that_of_the_scores_or_gaps_and_turns_with_the_order(seed):
    evidence = evidence_of(ITEMS, drawn(np.random.default_rng(seed), "ab"))
    forth, back = (
        rivals_table(evidence, GatePolicy(), list(map(Entrant, o))) for o in ("ab", "ba")
    )
    np.testing.assert_allclose(
        forth[["difference", "low"]], -back[["difference", "high"]], atol=1e-9
    )

    def scores(model, subset):
        return evidence.cells[CellKey(model, "", subset, "twp")].outcomes(ACCURACY, "test")

    paired = contrast("paired", scores("a", "en-IN"), scores("b", "en-IN")).gap
    row = only(forth, subset="en-IN", kind="score")
    assert (row.low, row.high) == pytest.approx(np.ravel(paired.interval()))
    for subset in ("en-IN", "en-MV"):
        a, b = (contrast("all", scores(m, subset), scores(m, "en-US")).gap.value for m in "ab")
        assert only(forth, subset=subset, kind="gap").difference == pytest.approx((a - b).item())


def test_the_interval_of_a_difference_in_gap_holds_the_truth():
    random, rows = np.random.default_rng(5), []
    for _ in range(12):
        names = [f"m{number:02}" for number in range(20)]
        found = rivals_table(
            evidence_of(ITEMS, drawn(random, names)), GatePolicy(), list(map(Entrant, names))
        )
        rows += found.query("kind == 'gap'").eval("low <= 0 <= high").tolist()
    assert 0.93 < np.mean(rows) < 0.98


def test_no_model_is_ahead_by_chance_or_on_missing_answers():
    def compared(cells):
        return ModelComparison.of(results_on(report_data(evidence_of(ITEMS, cells))))

    equal = [compared(drawn(np.random.default_rng(seed), "abcdefgh")) for seed in range(12)]
    assert sum((one.rows["low"] > 0).any() for one in equal) >= 10
    assert sum(one.rows["ahead"].any() for one in equal) <= 3
    assert all(len(one.fairest) > 1 for one in equal)
    whole = [make_answers(items, 150, model=model) for model in "ab" for items in ITEMS]
    lacking = compared([*whole[:4], unanswered(whole[4], range(100), "failed"), whole[5]])
    assert lacking.rows["difference"].max() == 0.5 and not lacking.rows["ahead"].any()


def test_equal_answers_allow_for_one_pair_that_turns_round():
    cells = [make_answers(items, 150, model=model) for model in "ab" for items in ITEMS]
    found = rivals_table(evidence_of(ITEMS, cells), GatePolicy(), list(map(Entrant, "ab")))
    assert only(found, subset="en-MV", kind="gap").high > 1.96 * 2 / 300


def test_a_model_with_missing_answers_is_not_fairest_for_being_the_only_one_left():
    guesser = [make_answers(items, 5, model="a") for items in ITEMS]
    partial = [unanswered(make_answers(items, 5, model="b"), [9], "failed") for items in ITEMS]
    release = results_on(report_data(evidence_of(ITEMS, guesser + partial)))
    assert ModelComparison.of(release).fairest == []
