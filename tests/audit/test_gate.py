import numpy as np
import pytest
from statsmodels.stats.proportion import confint_proportions_2indep

from mmd3_assets import audit_decisions
from mmd3_assets.errors import InputError
from mmd3_assets.gate.result import Cause
from tests.audit.generated import RECORDED, binary, counted, random_decisions, row, votes

EQUAL = counted({"en-US": binary(), "en-IN": binary()})
CONFUSION = {"a>a": 19, "a>b": 1, "b>b": 18, "b>c": 2, "c>c": 10, "c>a": 10}


def mixed(**times):
    """The same errors on each label, with `times` as many rows of each."""
    return {cell: count * times[cell[0]] for cell, count in CONFUSION.items()}


def test_equal_slices_pass():
    assert audit_decisions(EQUAL, **RECORDED).verdict == "pass"


@pytest.mark.parametrize("missing", RECORDED)
def test_the_gate_cannot_pass_without_source_and_consent(missing):
    result = audit_decisions(EQUAL, **RECORDED | {missing: " "})
    assert result.verdict == "review"
    assert missing.replace("_", "-") in result.reasons[0]


def test_a_proven_shortfall_blocks_and_ranks_first():
    result = audit_decisions(counted({"en-US": binary(), "en-IN": binary(missed=0.25)}))
    assert result.verdict == "block"
    assert "“spam”, which it misses 15.0 points more often" in result.reasons[0]
    first = result.gaps.iloc[0]
    assert first[["label", "metric", "rank"]].tolist() == ["spam", "false_negative_rate", 1]
    expected = confint_proportions_2indep(500, 2000, 200, 2000, method="newcomb")
    assert first[["gap", "low", "high"]].tolist() == pytest.approx([0.15, *expected])
    assert row(result.gaps, "en-IN", "recall", "spam")["verdict"] == "block"


def test_an_advantage_passes_but_a_default_reference_is_questioned():
    decisions = counted({"en-US": binary(missed=0.3), "en-IN": binary()})
    result = audit_decisions(decisions, **RECORDED)
    assert result.verdict == "pass"
    assert "--reference en-IN" in result.notes[0]
    assert audit_decisions(decisions, reference=" EN-in").verdict == "block"


def test_a_slice_that_blocks_is_not_held_against_a_guessed_reference():
    slices = {"us": binary(4000), "england": binary(missed=0.11), "india": binary(missed=0.4)}
    verdicts = audit_decisions(counted(slices), **RECORDED).slices.set_index("audit_slice")[
        "verdict"
    ]
    assert verdicts[["england", "india"]].tolist() == ["pass", "block"]


def test_thin_evidence_needs_review_and_says_what_would_pass():
    decisions = counted({"en-US": binary(100), "en-IN": binary(100)})
    result = audit_decisions(decisions, **RECORDED)
    gap = row(result.gaps, "en-IN", "false_negative_rate", "spam")
    assert (result.verdict, gap["reason"]) == ("review", "interval too wide")
    wider = gap["passing_margin"] + 1e-6
    assert audit_decisions(decisions, margin=wider, **RECORDED).verdict == "pass"
    enough = counted({name: binary(gap["rows_needed"]) for name in ("en-US", "en-IN")})
    assert audit_decisions(enough, **RECORDED).verdict == "pass"


@pytest.mark.parametrize(
    ("slices", "options", "reason"),
    [
        ({"en-IN": binary(), "en-NG": binary(10)}, {}, "(en-NG) has only 10 rows"),
        ({"en-IN": {"ok>ok": 3000}}, {}, "(en-IN) has only 0 rows"),
        ({"en-IN": binary(10)}, {"reference": "en-IN"}, "(en-IN) has only 10 rows"),
        ({"en-IN": binary()}, {"slices": ["en-NG"]}, "no rows: en-NG"),
        ({}, {}, "only one slice"),
    ],
)
def test_a_lack_of_evidence_is_never_parity(slices, options, reason):
    result = audit_decisions(counted({"en-US": binary(), **slices}), **RECORDED, **options)
    assert result.verdict == "review"
    assert reason in result.reasons[0]


def test_a_model_that_fails_everyone_does_not_pass():
    failing = binary(missed=0.97) | {"ok>ok": 4000, "ok>spam": 0}
    decisions = counted(dict.fromkeys(("en-US", "en-IN"), failing))
    result = audit_decisions(decisions, **RECORDED)
    assert result.verdict == "review"
    assert "no shortfall could show" in result.reasons[0]


def test_the_same_errors_in_another_mix_show_no_error_gap():
    slices = {"en-US": mixed(a=900, b=900, c=200), "en-IN": mixed(a=200, b=200, c=900)}
    result = audit_decisions(counted(slices), **RECORDED)
    assert row(result.gaps, "en-IN", "accuracy")["gap"] < -0.2
    assert row(result.gaps, "en-IN", "false_positive_rate", "a")["gap"] > 0.3
    split = result.gaps.dropna(subset="error")
    np.testing.assert_allclose(split["error"], 0, atol=1e-9)
    np.testing.assert_allclose(split["mix"], split["gap"], atol=1e-9)
    assert result.verdict == "pass"
    assert "block" not in set(result.gaps["verdict"])

    on_accuracy = audit_decisions(counted(slices), metrics=["accuracy"], **RECORDED)
    assert on_accuracy.verdict == "review"
    assert row(on_accuracy.gaps, "en-IN", "accuracy")["reason"] == Cause.LABEL_MIX


def test_an_easy_mix_does_not_hide_worse_errors():
    slices = {
        "en-US": {"a>a": 950, "a>b": 50, "b>b": 500, "b>a": 500},
        "en-IN": {"a>a": 1530, "a>b": 270, "b>b": 80, "b>a": 120},
    }
    gap = row(audit_decisions(counted(slices)).gaps, "en-IN", "accuracy")
    assert gap[["gap", "mix", "error"]].tolist() == pytest.approx([0.08, 0.18, -0.10])
    assert gap["verdict"] == "block"


def test_a_label_that_the_reference_lacks_counts_as_mix():
    slices = {"en-US": binary(), "en-IN": binary() | {"rare>ok": 500}}
    gap = row(audit_decisions(counted(slices)).gaps, "en-IN", "accuracy")
    assert gap[["gap", "error"]].tolist() == pytest.approx([-0.1, 0])


def test_disputes_that_could_hide_a_shortfall_prevent_a_pass():
    decisions = counted({"en-US": binary(), "en-IN": binary() | {"ok>ok": 2000}})
    doubted = decisions.query("audit_slice == 'en-IN' and predicted == reviewed == 'ok'")["id"][
        :200
    ]
    result = audit_decisions(
        decisions, reviews=votes(*(f"{name} ann spam" for name in doubted)), **RECORDED
    )
    assert row(result.gaps, "en-IN", "false_negative_rate", "spam")["gap"] == 0
    assert result.verdict == "review"
    assert row(result.gaps, "en-IN", "false_negative_rate", "spam")["reason"] == Cause.DISPUTES


def test_the_policy_chooses_what_is_judged():
    decisions = counted({"en-US": binary(), "en-IN": binary(missed=0.16)})
    assert audit_decisions(decisions, **RECORDED).verdict == "block"
    only_alarms = {"labels": ["Spam"], "metrics": ["false_positive_rate"]}
    assert audit_decisions(decisions, **only_alarms, **RECORDED).verdict == "pass"
    with pytest.raises(InputError, match=r"judges the label 'ham'.*ok, spam"):
        audit_decisions(decisions, labels=["ham"])


def test_many_equal_slices_are_seldom_blocked():
    slices = [f"s{number}" for number in range(12)]
    found = [audit_decisions(random_decisions(4000, slices=slices, seed=n)) for n in range(20)]
    assert sum(result.verdict == "block" for result in found) <= 3
