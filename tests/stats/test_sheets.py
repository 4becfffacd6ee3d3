import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmd3_assets.settings.policies import Support
from mmd3_assets.stats.differences import PairedRateGap
from mmd3_assets.stats.sheets import DIFFERING_SHARE, SheetFacts, pairs_for_margin


def written_by(sizes):
    return SheetFacts(np.zeros(0, bool), np.zeros(0, bool), False, np.array(sizes, float))


@pytest.mark.parametrize("margin", [0.03, 0.05, 0.10])
def test_a_model_with_no_gap_passes_on_a_sheet_four_times_in_five(margin):
    support = Support()
    each = pairs_for_margin(margin, support) // support.clusters
    shares = [DIFFERING_SHARE / 2, DIFFERING_SHARE / 2, 1 - DIFFERING_SHARE]
    counts = np.random.default_rng(0).multinomial(each, shares, (4000, support.clusters))
    gaps = PairedRateGap.clustered(counts[..., 0], counts[..., 1], each)
    assert 0.8 <= (gaps.bad_end() >= -margin).mean() <= 0.92


@given(st.lists(st.integers(1, 400), max_size=12))
def test_the_writers_that_are_lacking_are_enough(sizes):
    support = Support()
    pairs, writers = written_by(sizes).lacking(support)
    grown = written_by([*sizes, *[pairs / max(writers, 1)] * writers])
    assert len(grown.writers) >= support.clusters and not grown.are_too_uneven(support)
    assert bool(writers) == (len(sizes) < 8 or written_by(sizes).are_too_uneven(support))
