"""The quick ways through the statistics give what the general ones give."""

import numpy as np
import pytest

from mmd3_assets.files.frames import NONE
from mmd3_assets.stats.differences import PairedRateGap, RateGap
from mmd3_assets.stats.intervals import Rate
from mmd3_assets.stats.rates import RateTerms, _spread_of_each, _spread_of_one
from mmd3_assets.tasks.metric import Kind


@pytest.mark.parametrize("kind", Kind)
def test_a_single_rate_has_the_spread_that_it_would_have_among_others(kind):
    random = np.random.default_rng(0)
    for rows in [0, 1, 2, 3, 5, 40] * 25:
        among, into = random.choice([0, 0, NONE], (2, rows))
        terms = RateTerms(1, among, False, np.arange(rows), into, random.choice([0, 1, -0.3], rows))
        given = (terms, random.choice([1, 1 / 3], rows), random.integers(6, size=rows), kind)
        np.testing.assert_allclose(_spread_of_one(*given), _spread_of_each(*given), rtol=1e-9)


@pytest.mark.parametrize("company", [1, 20, 100, 2000])
def test_a_gap_has_the_same_figures_however_many_are_solved_with_it(company):
    def figures(size):
        right, lost = np.arange(size) % 50 + 30, np.arange(size) % 7
        unpaired = RateGap.between(Rate.independent(right, 90), Rate.independent(right + 9, 95))
        low, high = PairedRateGap.independent(lost + 3, lost, np.full(size, 90)).interval()
        return unpaired.statistic(0.01)[0], low[0], high[0]

    assert figures(1 + company) == figures(1)
