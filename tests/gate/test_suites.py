import pytest

from mmd3_assets.gate.decisions import gate_tables
from mmd3_assets.gate.suites import Entry, gate_together, policies_over, suite_verdicts
from mmd3_assets.settings.gate import GatePolicy
from tests.stats.builders import evidence_of, make_answers, make_items, only


def corpus(variety, right):
    us, other = make_items("en-US", 400, pairs=0), make_items(variety, 400, pairs=0)
    return evidence_of([us, other], [make_answers(us, 320), make_answers(other, right)])


def test_holms_correction_runs_over_every_corpus():
    barely, even, policy = corpus("en-IN", 299), corpus("en-NG", 320), GatePolicy()
    alone = only(gate_tables(barely, policy)["decisions"])
    together = only(gate_together([(one, policy, ()) for one in (barely, even)])[0]["decisions"])
    assert (alone.verdict, together.verdict) == ("block", "review")
    assert together.p_shortfall == pytest.approx(2 * alone.p_shortfall)


def test_a_named_variety_binds_the_corpora_that_have_it_and_a_misspelt_one_binds_all():
    corpora = [corpus("en-IN", 320), corpus("en-NG", 320)]
    policies = policies_over(corpora, [GatePolicy(varieties=("en-IN", "en-XX"))] * 2)
    assert [policy.varieties for policy in policies] == [("en-IN", "en-XX"), ("en-XX",)]


@pytest.mark.parametrize(
    ("right", "advisory", "verdict"),
    [
        (200, True, "block"),
        (310, True, "pass"),
        (310, False, "review"),
        (None, False, "review"),
        (None, True, "pass"),
    ],
)
def test_the_worst_verdict_wins_but_for_an_advisory_review(right, advisory, verdict):
    def verdicts(right):
        return right and gate_tables(corpus("en-IN", right), GatePolicy(margin=0.06))["verdicts"]

    entries = [Entry("one", False, verdicts(320)), Entry("other", advisory, verdicts(right))]
    assert suite_verdicts(entries, ["m", "unasked"])["verdict"].tolist() == [verdict, "review"]


def test_a_sign_off_for_missing_results_does_not_cover_a_broken_corpus():
    verdicts = gate_tables(corpus("en-IN", 320), GatePolicy())["verdicts"]

    def signed(other):
        entries = [Entry("one", False, verdicts), Entry("other", False, other)]
        return only(suite_verdicts(entries, ["m"])).fingerprint

    assert signed(verdicts[:0]) != signed(None)
