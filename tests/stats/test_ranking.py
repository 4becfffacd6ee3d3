import numpy as np
import pytest
from scipy.special import ndtr

from mmd3_assets.stats.ranking import Ranked, auc, flagged_at


def ranked(probability, cluster):
    return Ranked(probability, np.ones(len(cluster)), cluster, True, len(cluster))


def test_the_interval_of_an_auc_allows_for_clusters():
    random = np.random.default_rng(0)
    cluster = np.repeat(np.arange(30), 10)

    def side(shift):
        return ranked(shift + random.normal(size=30)[cluster] + random.normal(size=300), cluster)

    intervals = np.array([auc(side(2), side(0)).interval() for _ in range(400)])
    assert 0.93 <= ((intervals[:, 0] <= ndtr(1)) & (ndtr(1) <= intervals[:, 1])).mean() <= 0.99


def test_a_perfect_order_is_not_certain():
    rows = np.arange(30)
    low, high = auc(ranked(np.ones(30), rows), ranked(np.zeros(30), rows + 30)).interval()
    assert 0.8 < low < 0.95 and high == pytest.approx(1)


def test_many_clusters_give_the_same_shares_in_blocks():
    probability = np.random.default_rng(0).random(20_000).round(2)
    cutoffs = np.arange(101) / 100
    counts, rate = flagged_at(ranked(probability, np.arange(20_000) // 2), cutoffs)
    assert counts.tolist() == [(probability >= cutoff).sum() for cutoff in cutoffs]
    assert rate.value == pytest.approx(counts / 20_000)
