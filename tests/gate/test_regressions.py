from mmd3_assets.gate.decisions import gate_tables
from mmd3_assets.settings.gate import GatePolicy
from mmd3_assets.settings.tuning import Recipe
from tests.stats.builders import evidence_of, make_answers, make_items, only, version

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
    assert "below the baseline old" in verdicts.loc["new", "reason"]


def test_an_unchanged_version_passes_and_a_larger_allowance_lets_a_drop_pass():
    assert set(gate([(version("a", 1), STRONG), (version("b", 2), STRONG)])[1]["verdict"]) == {
        "pass"
    }
    _, verdicts = gate([(version("a", 1), STRONG), (version("b", 2), WEAK)], allowed_regression=0.3)
    assert set(verdicts["verdict"]) == {"pass"}


def test_the_default_baseline_is_the_last_approved_version_of_the_same_family_and_protocol():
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
    assert verdicts["baseline"].tolist() == ["", "first", "second", "", "", "second"]


def test_a_signed_off_version_becomes_a_baseline():
    history = [(version("old", 1), UNSURE), (version("new", 2), STRONG)]
    assert gate(history)[1]["baseline"].tolist() == ["", ""]
    assert gate(history, signed_off=["old"])[1]["baseline"].tolist() == ["", "old"]


def test_a_named_baseline_may_be_of_any_family_and_is_not_compared_with_itself():
    history = [(version("a", 1), WEAK), (version("b", 2, family="other"), STRONG)]
    _, verdicts = gate(history, baseline="b")
    assert verdicts[["verdict", "baseline"]].to_numpy().tolist() == [["block", "b"], ["pass", ""]]


def test_a_named_baseline_without_answers_or_under_another_protocol_needs_review():
    history = [(version("a", 1, prompt="primed"), STRONG), (version("b", 2), STRONG)]
    for baseline, said in (("a", "different protocols (prompt)"), ("c", "c has no TWP answers")):
        row = gate(history, baseline=baseline)[1].loc["b"]
        assert row.verdict == "review" and said in row.reason


def test_a_task_that_the_default_baseline_never_ran_holds_nothing_back():
    history = [(version("old", 1), STRONG), (version("new", 2), STRONG)]
    more = [make_answers(items, len(items), model="new", task="tws") for items in (US, IN)]
    assert gate(history, more=more)[1].loc["new", "verdict"] == "pass"
    assert gate(history, more=more, baseline="old")[1].loc["new", "verdict"] == "review"
