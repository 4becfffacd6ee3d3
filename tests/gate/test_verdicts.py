import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.multitest import multipletests

from mmd3_assets.gate.verdicts import WEAK_REFERENCE, WIDE, Comparisons, holm, judge, worst_verdict
from mmd3_assets.stats.differences import RateGap
from mmd3_assets.stats.intervals import Rate
from mmd3_assets.stats.power import detectable_gap, growth_to_settle


def judged(low, high, p, **others):
    """Each gap is a family of its own."""
    low, high, p = np.atleast_1d(low, high, p)
    given = {"reference_value": 0.7, "higher_is_better": True, "margin": 0.10} | others
    alone = [[place] for place in range(len(p))]
    return judge(Comparisons(bounds=(low, high), p_below=p, families=alone, **given))


def test_holm_agrees_with_statsmodels():
    p = [0.04, 0.001, 0.5, 0.012, 0.012, 0.9, 0.013]
    assert holm(p) == pytest.approx(multipletests(p, method="holm")[1])


@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_holm_lies_between_raw_and_bonferroni_and_ignores_absent_tests(p):
    adjusted = holm([np.nan, *p])
    assert np.isnan(adjusted[0])
    assert (p <= adjusted[1:]).all()
    assert (adjusted[1:] <= np.minimum(np.multiply(p, len(p)), 1)).all()


@pytest.mark.parametrize(
    ("worst_gap", "p", "judgeable", "verdict"),
    [
        (-0.09, 0.5, True, "pass"),
        (-0.09, 0.001, True, "pass"),
        (-0.11, 0.04, True, "block"),
        (-0.11, 0.06, True, "review"),
        (0.2, 0.9, False, "review"),
        (-0.9, 0.0, False, "review"),
        (np.nan, np.nan, True, "review"),
    ],
)
def test_the_verdict_rule(worst_gap, p, judgeable, verdict):
    assert judged(worst_gap, 1, p, obstacles={"thin": not judgeable}).verdict == verdict


@given(st.floats(-1, 1), st.floats(0, 0.5), st.sampled_from([0.001, 0.5, 0.999]), st.floats(0, 1))
def test_a_rate_that_should_be_low_is_judged_as_its_opposite(low, width, p, reference):
    reference = round(reference * 64) / 64  # So that 1 minus it is exact.
    plain = judged(low, low + width, p, reference_value=reference)
    opposite = {"reference_value": 1 - reference, "higher_is_better": False}
    mirrored = judged(-low - width, -low, 1 - p, **opposite)
    assert (mirrored.verdict, mirrored.cause) == (plain.verdict, plain.cause)


@pytest.mark.parametrize(
    ("low", "others", "cause"),
    [
        (0, {}, ""),
        (-0.2, {}, WIDE),
        (0, {"reference_value": 0.09}, WEAK_REFERENCE),
        (0, {"reference_value": 0.09, "obstacles": {"thin": True}}, "thin"),
        (0, {"doubts": {"disputes": (np.array([-0.2]), np.array([0.2]))}}, "disputes"),
        (0, {"doubts": {"disputes": (np.array([np.nan]), np.array([np.nan]))}}, "disputes"),
    ],
)
def test_a_review_names_its_first_cause(low, others, cause):
    found = judged(low, 0.1, 0.5, **others)
    assert (found.verdict, found.cause) == ("review" if cause else "pass", cause)


def test_the_worst_verdict_wins_and_nothing_judged_is_no_pass():
    found = [["pass"], ["pass", "review"], ["review", "block", "pass"], []]
    assert [worst_verdict(one) for one in found] == ["pass", "review", "block", "review"]


def test_md3_detects_about_14_points():
    gap = RateGap.between(Rate.independent(80, 160), Rate.independent(155, 311))
    assert detectable_gap(gap.standard_error(), gap.df) == pytest.approx(0.14, abs=0.01)


@pytest.mark.parametrize(("true_gap", "settled_as"), [(0.0, "pass"), (-0.06, "block")])
def test_the_growth_that_is_named_settles_four_reviews_in_five(true_gap, settled_as):
    now = RateGap.between(Rate.independent(160 * (0.7 + true_gap), 160), Rate.independent(217, 310))
    growth = growth_to_settle(now.value, now.standard_error(), 0.05)
    random = np.random.default_rng(0)
    sides = ((int(160 * growth), 0.7 + true_gap), (int(310 * growth), 0.7))
    later = RateGap.between(*(Rate.independent(random.binomial(n, p, 2000), n) for n, p in sides))
    found = judged(*later.pass_interval(), later.p_below(), margin=0.05).verdict
    assert (found == settled_as).mean() == pytest.approx(0.8, abs=0.04)
