import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from mmd3_assets.gate.reasons import verdict_reason
from mmd3_assets.gate.result import Cause
from mmd3_assets.gate.tables import restored, stored, words_of
from mmd3_assets.settings.policies import GatePolicy
from tests.stats.builders import (
    assess,
    evidence_of,
    gate_tables,
    make_answers,
    make_items,
    only,
    results_of,
    unanswered,
)

US, IN, NG = make_items("en-US", 311), make_items("en-IN", 160), make_items("en-NG", 194)
MV = make_items("en-MV", 311, source="en-US")
GOOD = [make_answers(US, 280), make_answers(IN, 144)]


def gate(items, answers, *, demonstration=False, **policy):
    evidence = evidence_of(items, answers, demonstration=demonstration)
    decisions, verdicts = gate_tables(evidence, GatePolicy(**policy)).values()
    return decisions, only(verdicts)


def test_parity_passes_with_the_shared_target_gap_beside_it():
    decisions, model = gate([US, IN], GOOD)
    row = only(decisions)
    assert (model.verdict, row.shared_n, row.shared_gap) == ("pass", 160, pytest.approx(-0.1))
    assert "90.0% against 90.0%, on 160 games from 25 speaker pairs" in model.reason


def test_the_worst_slice_decides():
    decisions, model = gate([US, IN, NG], [*GOOD, make_answers(NG, 100)])
    assert decisions["verdict"].tolist() == ["pass", "block"]
    assert model.verdict == "block" and "(en-NG) scores 38.5 points below" in model.reason
    assert not model.regressed


def test_a_review_names_a_margin_that_passes_and_the_pairs_that_would_settle_it():
    answers = [make_answers(US, 232), make_answers(IN, 119)]
    row = only(gate([US, IN], answers, margin=0.05)[0])
    assert row.verdict == "review" and row.pairs_needed > 100
    assert f"about {row.pairs_needed:.0f} speaker pairs of Indian English" in row.reason
    assert gate([US, IN], answers, margin=row.passing_margin + 1e-9)[1].verdict == "pass"
    assert gate([US, IN], answers, margin=row.passing_margin - 1e-6)[1].verdict == "review"


def test_holm_keeps_a_chance_shortfall_among_many_slices_from_blocking():
    answers = [make_answers(US, 211), make_answers(IN, 94), make_answers(NG, 132)]
    assert gate([US, IN, NG], answers, varieties=["en-IN"], margin=0.05)[1].verdict == "block"
    both_tasks = answers + [one.assign(task="tws") for one in answers]
    assert gate([US, IN, NG], both_tasks, margin=0.05)[1].verdict == "review"


FEW_PAIRS = make_items("en-IN", 160, pairs=7)
THIN = make_items("en-IN", 29)
ONE_PAIR = make_items("en-IN", 160, pairs=1)
TRUNCATED, REWRITTEN = unanswered(GOOD[0], range(280, 311), "truncated"), make_answers(MV, 280)


@pytest.mark.parametrize(
    ("items", "answers", "policy", "cause", "of_reference"),
    [
        ([US, IN, NG], GOOD, {}, Cause.NO_ANSWERS, False),
        ([US, IN], GOOD[1:], {}, Cause.NO_ANSWERS, True),
        ([US, IN], GOOD, {"tasks": ["twp", "tws"]}, Cause.NO_ANSWERS, False),
        ([US, IN], GOOD, {"varieties": ["en-IN", "en-KE"]}, Cause.NO_SUCH_VARIETY, False),
        ([US, IN], GOOD, {"reference": "en-GB"}, Cause.NO_SUCH_VARIETY, True),
        ([US, IN], GOOD, {"tuned_on": ["own"]}, Cause.NO_ANSWERS, False),
        ([US], GOOD[:1], {}, Cause.ONE_VARIETY, False),
        ([US, IN], GOOD, {"design": "paired"}, Cause.NO_REWRITE, False),
        ([US, IN], GOOD, {"design": "paired", "varieties": ["en-IN"]}, Cause.NO_PAIRS, False),
        ([US, IN], [GOOD[0], GOOD[1].head(159)], {}, Cause.PARTIAL, False),
        ([US, IN], [GOOD[0], make_answers(IN, 0).head(100)], {}, Cause.PARTIAL, False),
        ([US, IN], [unanswered(GOOD[0], [0], "failed"), GOOD[1]], {}, Cause.PARTIAL, True),
        ([US, FEW_PAIRS], GOOD, {}, Cause.UNSUPPORTED, False),
        ([US, THIN], [GOOD[0], make_answers(THIN, 0)], {}, Cause.UNSUPPORTED, False),
        (
            [US, THIN],
            [GOOD[0], make_answers(THIN, 29)],
            {"reference": "en-IN"},
            Cause.UNSUPPORTED,
            True,
        ),
        ([US, ONE_PAIR], GOOD, {"support": {"clusters": 1}}, Cause.UNSUPPORTED, False),
        ([US, IN], GOOD, {"support": {"items": 200}}, Cause.UNSUPPORTED, False),
        ([US, IN], [make_answers(US, 30), make_answers(IN, 16)], {}, Cause.WEAK_REFERENCE, False),
        ([US, IN], [TRUNCATED, GOOD[1]], {}, Cause.UNANSWERED, False),
        ([US, MV], [GOOD[0], REWRITTEN], {"design": "paired"}, Cause.SYNTHETIC, False),
        ([US, IN, MV], [*GOOD, REWRITTEN], {"varieties": ["en-MV"]}, Cause.SYNTHETIC, False),
        (
            [US, IN, MV],
            [*GOOD, REWRITTEN],
            {"varieties": ["en-IN"], "reference": "en-MV"},
            Cause.SYNTHETIC,
            False,
        ),
    ],
)
def test_what_goes_to_review_and_why(items, answers, policy, cause, of_reference):
    evidence, policy = evidence_of(items, answers), GatePolicy(**policy)
    result = results_of(evidence, policy)["m"]
    causes = {(d.cause, d.of_reference) for d in result.decisions if d.verdict != "pass"}
    assert (result.verdict, causes) == ("review", {(cause, of_reference)})
    assert verdict_reason(result, words_of(evidence, policy)).endswith(".")


def test_a_rewrite_can_block_and_can_pass_beside_a_native_variety():
    assert gate([US, MV], [GOOD[0], make_answers(MV, 150)], design="paired")[1].verdict == "block"
    answers = [*GOOD, make_answers(MV, 280)]
    assert gate([US, IN, MV], answers, varieties=["en-IN", "en-MV"])[1].verdict == "pass"


@pytest.mark.parametrize("right", [144, 10])
def test_sample_data_neither_passes_nor_blocks(right):
    evidence = evidence_of([US, IN], [GOOD[0], make_answers(IN, right)], demonstration=True)
    found = assess(evidence, GatePolicy())
    for frame in (found.gaps, found.decisions):
        assert set(frame["verdict"]) == {"review"}
    assert "no evidence" in only(found.decisions).reason


def test_without_en_us_the_largest_variety_is_a_guess_that_cannot_hide_its_own_shortfall():
    def result(items, answers):
        return results_of(evidence_of(items, answers), GatePolicy())["m"]

    level = result([IN, NG], [GOOD[1], make_answers(NG, 175)])
    assert (level.verdict, level.reference) == ("pass", ("en-NG", True))
    (ahead,) = result([IN, NG], [GOOD[1], make_answers(NG, 110)]).decisions
    assert (ahead.verdict, ahead.cause) == ("review", Cause.GUESSED)
    assert result([US, IN], GOOD).reference == ("en-US", False)


def test_the_policy_picks_metric_design_and_split():
    us, india = make_items("en-US", 311, train=50), make_items("en-IN", 160, train=40)
    everything = [make_answers(us, 361, split="all"), make_answers(india, 160, split="all")]

    def row(answers=everything, **policy):
        return only(gate([us, india], answers, **policy)[0])

    assert (row().n, row().verdict) == (200, "block")
    assert (row(split="test").n, row(split="test").verdict) == (160, "pass")
    assert row([everything[0], GOOD[1]]).split == "test"
    assert "partial" in row(GOOD, split="all").reason
    assert row(metric="similarity").gap == pytest.approx(-0.15)
    assert row(design="shared_targets").gap == pytest.approx(row().shared_gap)


def test_every_form_is_judged_unless_the_policy_names_the_one_that_ships():
    untuned = [GOOD[0], make_answers(IN, 80)]
    own = [one.assign(tuned_on=one["subset"]) for one in GOOD]
    pooled = [one.assign(tuned_on="en-US+en-IN") for one in GOOD]
    decisions, model = gate([US, IN], untuned + own + pooled)
    assert dict(zip(decisions["form"], decisions["verdict"], strict=True)) == {
        "untuned": "block",
        "own": "pass",
        "en-US+en-IN": "pass",
    }
    assert model.verdict == "block"
    assert gate([US, IN], untuned + own + pooled, tuned_on=["en-US+en-IN"])[1].verdict == "pass"


def test_an_adapter_that_answered_every_variety_needs_no_other_adapter():
    decisions, model = gate([US, IN], [one.assign(tuned_on="en-IN") for one in GOOD])
    assert (only(decisions).form, model.verdict) == ("en-IN", "pass")


@given(st.integers(32, 311), st.integers(0, 160), st.integers(1, 60))
def test_losing_answers_never_turns_a_verdict_into_a_pass(us_right, india_right, lost):
    answers = [make_answers(US, us_right), make_answers(IN, india_right)]
    before = gate([US, IN], answers)[1].verdict
    answers[0] = unanswered(answers[0], range(min(lost, us_right)), "refused")
    assert before == "pass" or gate([US, IN], answers)[1].verdict != "pass"


@pytest.mark.filterwarnings("error")
@given(st.integers(0, 10**6))
def test_any_scatter_of_answers_is_assessed_and_survives_parquet(seed):
    random = np.random.default_rng(seed)
    pairs = int(random.choice([0, 1, 9]))
    items = [
        make_items(name, int(random.choice([0, 1, 40])), pairs=pairs, train=3, source=source)
        for name, source in (("en-US", ""), ("en-IN", ""), ("en-MV", "en-US"))
    ]
    answers = []
    for _ in range(random.integers(8)):
        some = make_answers(items[random.integers(3)], random.integers(45), split="all")
        some = some.assign(
            model=random.choice(["a", "b"]), tuned_on=random.choice(["", "", "en-US"])
        )
        some = unanswered(some, range(random.integers(3)), random.choice(["failed", "refused"]))
        answers.append(some.tail(random.choice([1, 99, 99])))
    metric, design = (
        random.choice(["accuracy", "similarity"]),
        random.choice(["all", "shared_targets"]),
    )
    found = assess(
        evidence_of(items, answers), GatePolicy(metric=metric, design=design, baseline="a")
    )
    assert repr(restored(stored(found.results))) == repr(found.results)
    for frame in (table for name, table in vars(found).items() if name != "results"):
        pd.testing.assert_frame_equal(pd.read_parquet(io.BytesIO(frame.to_parquet())), frame)
    decided = pd.concat([found.gaps, found.decisions]).query("verdict != 'review'")
    assert (decided["n"] >= 30).all() and decided["low"].notna().all()
    assert not found.decisions["reason"].str.contains(r"\b(?:nan|inf)\b").any()


def test_the_gaps_table_and_the_default_gate_agree():
    answers = [make_answers(US, 211), make_answers(IN, 94), make_answers(NG, 80)]
    found = assess(evidence_of([US, IN, NG], answers), GatePolicy())
    columns = ["subset", "gap", "low", "verdict", "passing_margin", "pairs_needed"]
    gaps = found.gaps.query("design == 'all' and metric == 'accuracy'")
    pd.testing.assert_frame_equal(gaps[columns], found.decisions[columns])


@pytest.mark.parametrize("setting", [{"margin": 10}, {"margin": 0}, {"margins": 0.1}])
def test_a_bad_policy_is_refused(setting):
    with pytest.raises(ValidationError):
        GatePolicy(**setting)
