import krippendorff
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmd3_assets.stats.agreement import agreement


@given(st.integers(0, 10**6), st.integers(2, 5), st.integers(2, 4))
def test_alpha_agrees_with_the_krippendorff_package_in_each_group(seed, reviewers, labels):
    random = np.random.default_rng(seed)
    votes = random.integers(labels, size=(reviewers, 120)).astype(float)
    votes[random.random(votes.shape) < 0.3] = np.nan
    reviewer, item = np.nonzero(~np.isnan(votes))
    found = agreement(item, votes[reviewer, item], np.where(item < 50, "NA", "other"))
    for name, own in (("NA", votes[:, :50]), ("other", votes[:, 50:])):
        expected = krippendorff.alpha(own, level_of_measurement="nominal")
        assert found.loc[name, "alpha"] == pytest.approx(expected)


def test_raw_agreement_is_the_mean_share_of_agreeing_pairs_and_skips_single_votes():
    found = agreement([1, 1, 2, 2, 2, 3], list("aaaabb")).iloc[0]
    assert (found["items"], found["raw_agreement"]) == (2, pytest.approx((1 + 1 / 3) / 2))


def test_what_cannot_be_known_is_undefined():
    found = agreement([1, 1, 2, 2, 3], list("aaaab"), ["same"] * 4 + ["single"])
    assert found["items"].tolist() == [2, 0]
    assert found.loc["same", "raw_agreement"] == 1 and np.isnan(
        found.loc["single", "raw_agreement"]
    )
    assert found["alpha"].isna().all()
    assert agreement([], []).empty
