"""The gate on outcomes alone, as a new metric would meet it."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.stats.multitest import multipletests

from mmd3_assets.gate.comparison import Comparison, Policy
from mmd3_assets.gate.judging import Case, judge
from mmd3_assets.gate.result import Cause, Slice, worst_verdict
from mmd3_assets.gate.tables import restored, stored
from mmd3_assets.settings.policies import Support
from mmd3_assets.stats.differences import RateGap
from mmd3_assets.stats.intervals import Rate, detectable_gap, growth_to_settle, holm
from mmd3_assets.stats.outcomes import CodedItems, Outcomes
from mmd3_assets.stats.reference import Reference
from mmd3_assets.tasks.metric import ACCURACY, Kind, Metric


class Refusals(Metric):
    name = "refusal_rate"
    kind = Kind.RATE
    worst, best = 1, 0


class WordErrors(Metric):
    name = "word_error_rate"
    kind = Kind.RATIO
    worst, best = 1, 0


def outcomes(metric, scores, *, paired=False, size=None):
    none = np.zeros(len(scores), np.int64)
    items = CodedItems.of(none, none, pair=np.arange(len(scores)) if paired else None)
    return replace(Outcomes.answered(items, metric, np.asarray(scores, float)), size=size)


def judged(subset, reference):
    policy = Policy(
        metrics=(subset.metric.name,), margin=0.05, allowed_regression=0.05, support=Support()
    )
    comparison = Comparison(Slice("gap", "m", "en-IN", "en-US"), subset, reference)
    return judge(Case("m", policy, Reference("en-US"), [comparison]))[0]


@settings(max_examples=25)
@given(st.integers(0, 400), st.integers(0, 400), st.booleans())
def test_a_rate_that_should_be_low_is_judged_as_its_opposite(ours, theirs, paired):
    rights = [np.arange(400) < count for count in (ours, theirs)]
    (plain,) = judged(*(outcomes(ACCURACY, right, paired=paired) for right in rights)).decisions
    refusals = Refusals()
    (low,) = judged(*(outcomes(refusals, ~right, paired=paired) for right in rights)).decisions
    assert (low.verdict, low.cause) == (plain.verdict, plain.cause) or theirs == 40
    figures = [(d.shortfall, d.worst_gap, d.p_shortfall) for d in (low, plain)]
    assert figures[0] == pytest.approx(figures[1], abs=1e-6)


def test_a_ratio_is_a_total_over_a_total_and_can_pass_its_bound():
    words, metric = np.resize([2.0, 18.0], 200), WordErrors()

    def heard(errors):
        return outcomes(metric, np.resize(errors, 200) / words, size=words)

    (even,) = judged(heard([2, 0]), heard([0, 2])).decisions
    assert (even.verdict, even.value, even.reference_value) == ("pass", 0.1, pytest.approx(0.1))
    (garbled,) = judged(heard([6, 18]), heard([0, 2])).decisions
    assert (garbled.verdict, garbled.value) == ("block", pytest.approx(1.2))


def test_a_result_is_frozen_and_comes_back_from_the_store_as_it_was():
    result = judged(outcomes(ACCURACY, np.arange(20) < 15), outcomes(ACCURACY, np.arange(90) < 70))
    assert result.decisions[0].cause is Cause.UNSUPPORTED
    assert repr(restored(stored({"m": result}))["m"]) == repr(result)
    with pytest.raises(AttributeError):
        result.decisions = ()


def test_holm_agrees_with_statsmodels():
    p = [0.04, 0.001, 0.5, 0.012, 0.012, 0.9, 0.013]
    assert holm(p) == pytest.approx(multipletests(p, method="holm")[1])


@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_holm_lies_between_raw_and_bonferroni_and_ignores_absent_tests(p):
    adjusted = holm([np.nan, *p])
    assert np.isnan(adjusted[0])
    assert (p <= adjusted[1:]).all()
    assert (adjusted[1:] <= np.minimum(np.multiply(p, len(p)), 1)).all()


def test_the_worst_verdict_wins_and_nothing_judged_is_no_pass():
    found = [["pass"], ["pass", "review"], ["review", "block", "pass"], []]
    assert [worst_verdict(one) for one in found] == ["pass", "review", "block", "review"]


def test_md3_detects_about_14_points():
    gap = RateGap.between(Rate.independent(80, 160), Rate.independent(155, 311))
    assert detectable_gap(gap.standard_error(), gap.df) == pytest.approx(0.14, abs=0.01)


@pytest.mark.parametrize("shortfall", [0, 0.03, 0.06, 0.11])
def test_the_growth_that_is_named_settles_four_reviews_in_five(shortfall):
    now = RateGap.between(Rate.independent(80 * (0.7 - shortfall), 80), Rate.independent(112, 160))
    growth = growth_to_settle(shortfall, now.standard_error(), 0.05)
    random = np.random.default_rng(0)
    sides = ((int(80 * growth), 0.7 - shortfall), (int(160 * growth), 0.7))
    later = RateGap.between(*(Rate.independent(random.binomial(n, p, 2000), n) for n, p in sides))
    blocks = (later.p_shortfall() < 0.05) & (later.value < -0.05)
    is_settled = blocks if shortfall > 0.05 else later.bad_end() >= -0.05
    assert is_settled.mean() == pytest.approx(0.8, abs=0.04)
