import pytest

from mmd3_assets.settings.models import Recipe
from mmd3_assets.settings.policies import GatePolicy
from tests.stats.builders import (
    evidence_of,
    gate_tables,
    make_answers,
    make_items,
    only,
    unanswered,
    version,
)

US, IN = make_items("en-US", 311), make_items("en-IN", 160)
STRONG, WEAK, UNEVEN, UNSURE = (300, 154), (230, 120), (300, 80), (200, 97)


def gate(history, *, signed_off=(), more=(), **policy):
    answers = [
        make_answers(items, right, model=model.name)
        for model, rights in history
        for items, right in zip((US, IN), rights, strict=True)
    ]
    evidence = evidence_of([US, IN], [*answers, *more], models=[model for model, _ in history])
    decisions, verdicts = gate_tables(
        evidence, GatePolicy(**policy), signed_off=signed_off
    ).values()
    return decisions, verdicts.set_index("model")


def test_a_version_that_is_evenly_worse_has_no_gap_and_is_blocked_as_a_regression():
    decisions, verdicts = gate([(version("old", 1), STRONG), (version("new", 2), WEAK)])
    assert only(decisions, model="new", kind="gap").verdict == "pass"
    row = only(decisions, kind="regression", subset="en-US")
    assert (row.verdict, row.reference_model, row.design, row.margin) == (
        "block",
        "old",
        "paired",
        0.05,
    )
    assert verdicts.loc["new", ["verdict", "baseline", "regressed"]].tolist() == [
        "block",
        "old",
        True,
    ]
    assert "below the baseline, old" in verdicts.loc["new", "reason"]


def test_an_unchanged_version_passes_and_a_larger_allowance_lets_a_drop_pass():
    assert set(gate([(version("a", 1), STRONG), (version("b", 2), STRONG)])[1]["verdict"]) == {
        "pass"
    }
    _, verdicts = gate([(version("a", 1), STRONG), (version("b", 2), WEAK)], allowed_regression=0.3)
    assert set(verdicts["verdict"]) == {"pass"}


def test_the_default_baseline_is_the_last_approved_version_of_the_same_family():
    _, verdicts = gate(
        [
            (version("first", 1), STRONG),
            (version("second", 2, tuning=Recipe(seed=1)), STRONG),
            (version("blocked", 3), UNEVEN),
            (version("primed", 4, prompt="primed"), STRONG),
            (version("stranger", 5, family="other"), STRONG),
            (version("last", 6), STRONG),
        ],
        signed_off=["blocked"],
    )
    assert verdicts["baseline"].tolist() == ["", "first", "second", "second", "", "primed"]


def test_only_a_proven_drop_beyond_the_allowance_counts_until_the_baseline_is_signed_off():
    slightly_worse = (182, 92)
    history = [(version("old", 1), UNSURE), (version("new", 2), slightly_worse)]
    decisions, verdicts = gate(history)
    assert verdicts.loc["new", ["baseline", "regressed"]].tolist() == ["old", False]
    assert verdicts["compared"].tolist() == [
        "No baseline: there is no earlier version to compare with.",
        "Compared with old, which was never approved.",
    ]
    assert "ruled out" not in only(decisions, kind="regression", subset="en-US").reason
    assert gate(history, signed_off=["old"])[1].loc["new", "regressed"]


def test_a_version_that_regressed_is_no_baseline():
    poor = (90, 46)
    history = [(version("a", 1), UNSURE), (version("b", 2), poor), (version("c", 3), poor)]
    found = gate(history)[1][["verdict", "baseline"]].to_numpy().tolist()
    assert found == [["review", ""], ["block", "a"], ["block", "a"]]


def test_an_old_approval_does_not_excuse_a_fall_from_a_later_review():
    history = [
        (version("a", 1), (100, 75)),
        (version("b", 2), (250, 120)),
        (version("c", 3), (100, 75)),
    ]
    row = gate(history)[1].loc["c"]
    assert row.verdict == "block"
    assert row.compared == "Compared with a, and with b, which was never approved."


def test_going_back_from_a_blocked_version_to_an_approved_one_is_no_regression():
    fair = (200, 130)
    history = [(version("a", 1), fair), (version("b", 2), (311, 130)), (version("c", 3), fair)]
    assert gate(history)[1]["verdict"].tolist() == ["pass", "block", "pass"]


@pytest.mark.parametrize("failed", [3, 150, 305])
def test_a_previous_version_with_failed_requests_hides_no_drop(failed):
    versions = [version(name, day) for day, name in enumerate("abc", 1)]
    answers = [
        make_answers(items, right, model=model)
        for model, rights in zip("abc", (UNSURE, UNSURE, (90, 60)), strict=True)
        for items, right in zip((US, IN), rights, strict=True)
    ]
    for place in (2, 3):
        answers[place] = unanswered(answers[place], answers[place].index[:failed], "failed")
    verdicts = gate_tables(evidence_of([US, IN], answers, models=versions), GatePolicy())[
        "verdicts"
    ]
    assert only(verdicts, model="c").regressed


def test_a_named_baseline_may_be_of_any_family_and_is_not_compared_with_itself():
    history = [(version("a", 1), WEAK), (version("b", 2, family="other"), STRONG)]
    _, verdicts = gate(history, baseline="b")
    assert verdicts[["verdict", "baseline"]].to_numpy().tolist() == [["block", "b"], ["pass", ""]]


def test_a_named_baseline_without_answers_needs_review():
    row = gate([(version("b", 2), STRONG)], baseline="c")[1].loc["b"]
    assert row.verdict == "review" and "c has no TWP answers" in row.reason


@pytest.mark.parametrize(
    ("protocol", "said"),
    [
        ({"prompt": "primed"}, "prompt"),
        ({"quantisation": "nf4"}, "quantisation"),
        ({"request": {"system": "Be brief."}}, "system prompt"),
        ({"request": {"temperature": 1}}, "request settings"),
    ],
)
def test_a_change_of_protocol_is_compared_across_and_named(protocol, said):
    row = gate([(version("a", 1), STRONG), (version("b", 2, **protocol), WEAK)])[1].loc["b"]
    assert (row.verdict, row.compared) == ("block", f"Compared with a (changed since: {said}).")


def test_other_candidates_make_only_the_task_that_offers_them_incomparable():
    history = [(version("a", 1), STRONG), (version("b", 2, candidates="own"), STRONG)]
    more = [
        make_answers(items, len(items), model=m, task="tws") for items in (US, IN) for m in "ab"
    ]
    decisions = gate(history, more=more)[0]
    assert "tws" not in set(decisions.query("kind == 'regression' and subset == 'en-IN'")["task"])
    named = gate(history, more=more, baseline="a")[0].query("kind == 'regression'")
    assert only(named, task="twp", subset="en-IN").verdict == "pass"
    assert "different candidates" in only(named, task="tws", subset="en-IN").reason


def test_a_task_that_the_default_baseline_never_ran_holds_nothing_back():
    history = [(version("old", 1), STRONG), (version("new", 2), STRONG)]
    more = [make_answers(items, len(items), model="new", task="tws") for items in (US, IN)]
    assert gate(history, more=more)[1].loc["new", "verdict"] == "pass"
    assert gate(history, more=more, baseline="old")[1].loc["new", "verdict"] == "review"


@pytest.mark.parametrize(
    ("lacking", "right", "failed", "verdict"),
    [
        ("old", WEAK, 1, "block"),
        ("old", STRONG, 1, "pass"),
        ("old", WEAK, 300, "review"),
        ("new", WEAK, 1, "block"),
        ("new", STRONG, 1, "review"),
        ("new", STRONG, 100, "review"),
    ],
)
def test_a_few_missing_answers_shelter_no_drop_and_many_prove_none(lacking, right, failed, verdict):
    cells = [
        unanswered(
            make_answers(items, count, model=model),
            range(min(failed, len(items))) if model == lacking else (),
            "failed",
        )
        for model, counts in (("old", STRONG), ("new", right))
        for items, count in zip((US, IN), counts, strict=True)
    ]
    evidence = evidence_of([US, IN], cells, models=[version("old", 1), version("new", 2)])
    decisions = gate_tables(evidence, GatePolicy(), signed_off=["old"])["decisions"]
    assert only(decisions, kind="regression", subset="en-US").verdict == verdict
