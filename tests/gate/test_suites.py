import pytest

from mmd3_assets.gate.corpus import Submission, judge_models
from mmd3_assets.gate.suites import SuiteMember, policies_over, suite_result
from mmd3_assets.settings.policies import GatePolicy
from tests.stats.builders import evidence_of, make_answers, make_items, results_of


def corpus(variety, right):
    us, other = make_items("en-US", 400, pairs=0), make_items(variety, 400, pairs=0)
    return evidence_of([us, other], [make_answers(us, 320), make_answers(other, right)])


def test_holms_correction_runs_over_every_corpus():
    barely, even, policy = corpus("en-IN", 299), corpus("en-NG", 320), GatePolicy(margin=0.05)
    (alone,) = results_of(barely, policy)["m"].decisions
    (together,) = judge_models(Submission(barely, policy), Submission(even, policy))[0][
        "m"
    ].decisions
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
        return right and results_of(corpus("en-IN", right), GatePolicy(margin=0.06))

    entries = [
        SuiteMember("one", False, verdicts(320)),
        SuiteMember("other", advisory, verdicts(right)),
    ]
    assert [suite_result(name, entries).verdict for name in ("m", "unasked")] == [verdict, "review"]


def test_a_sign_off_for_missing_results_does_not_cover_a_broken_corpus():
    verdicts = results_of(corpus("en-IN", 320), GatePolicy())

    def signed(other):
        entries = [SuiteMember("one", False, verdicts), SuiteMember("other", False, other)]
        return suite_result("m", entries).fingerprint

    assert signed({}) != signed(None)
