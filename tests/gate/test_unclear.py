import pytest

from mmd3_assets.gate.baseline_file import baseline_of, with_baseline
from mmd3_assets.gate.result import Result
from mmd3_assets.settings.policies import GatePolicy
from tests.stats.builders import evidence_of, gate_tables, make_answers, make_items, only, version

US, IN = make_items("en-US", 1000), make_items("en-IN", 1000)


def answers(items, right, unclear=0, model="m"):
    rows = make_answers(items, right, model=model)
    return rows.assign(unclear=(rows.index >= right) & (rows.index < right + unclear))


def decided(*cells, **policy):
    evidence = evidence_of([US, IN], cells, models=[version("old"), version("m", 2)])
    return gate_tables(evidence, GatePolicy(**policy))["decisions"]


@pytest.mark.parametrize(
    ("reference", "variety", "verdict"),
    [
        ((900, 0), (650, 250), "review"),
        ((900, 0), (650, 20), "block"),
        ((700, 200), (450, 200), "block"),
        ((650, 250), (650, 0), "review"),
        ((650, 250), (650, 250), "review"),  # The reference's may be right, and the others not.
        ((880, 10), (880, 0), "pass"),
    ],
)
def test_a_verdict_stands_only_if_it_would_with_unclear_replies_right(reference, variety, verdict):
    gap = only(decided(answers(US, *reference), answers(IN, *variety)), kind="gap")
    assert gap["verdict"] == verdict
    assert (gap["cause"] == "unclear replies") == (verdict == "review")
    assert ("250 of " in gap["reason"]) == (verdict == "review")


def test_so_it_is_with_floors_and_regressions():
    old = [answers(items, 900, model="old") for items in (US, IN)]
    rows = decided(*old, answers(US, 650, 250), answers(IN, 650), min_score=0.8)
    for kind in ("floor", "regression"):
        assert only(rows, model="m", kind=kind, subset="en-US")["cause"] == "unclear replies"
        assert only(rows, model="m", kind=kind, subset="en-IN")["verdict"] == "block"


def test_a_saved_baseline_keeps_them():
    evidence = evidence_of([US, IN], [answers(US, 650, 250)])
    saved = with_baseline(
        evidence, baseline_of([(evidence, GatePolicy(), Result(model="m"))]), "file"
    ).saved
    assert [cell.unclear.sum() for cell in saved.cells.values()] == [250]


def test_a_policy_may_spell_a_variety_in_any_way():
    policy = GatePolicy(reference="EN_us", varieties=["en_in", "xx"])
    policy = policy.spelt_as(["en-US", "en-IN"], lambda name: name.lower().replace("_", "-"))
    assert (policy.reference, policy.varieties) == ("en-US", ("en-IN", "xx"))
