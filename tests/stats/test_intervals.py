import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint
from statsmodels.stats.weightstats import CompareMeans

from mmd3_assets.settings.policies import Support
from mmd3_assets.stats.differences import MeanGap, PairedRateGap, RateGap
from mmd3_assets.stats.intervals import Mean, Rate, is_supported, jackknife

counts = st.integers(1, 400).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n)))
cluster = st.integers(1, 20).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n)))
clusters = st.lists(cluster, min_size=2, max_size=30).map(lambda rows: np.array(rows).T)


def independent_gap(subset, reference):
    return RateGap.between(Rate.independent(*subset), Rate.independent(*reference))


@pytest.mark.parametrize(
    ("subset", "reference", "known"),
    [(73, 211, (-0.3123, -0.1280)), (116, 245, (-0.1476, 0.0172)), (119, 232, (-0.0879, 0.0777))],
)
def test_known_newcombe_intervals_of_the_papers_counts(subset, reference, known):
    found = independent_gap((subset, 160), (reference, 311)).interval()
    assert found == pytest.approx(known, abs=5e-5)


@given(counts, counts)
def test_unclustered_rates_agree_with_statsmodels(subset, reference):
    wilson = proportion_confint(*subset, method="wilson")
    newcombe = confint_proportions_2indep(*subset, *reference, method="newcomb")
    assert Rate.independent(*subset).interval() == pytest.approx(wilson, abs=1e-9)
    assert independent_gap(subset, reference).interval() == pytest.approx(newcombe, abs=1e-9)


def test_unclustered_means_agree_with_welchs_test():
    random = np.random.default_rng(0)
    first, second = random.uniform(0, 0.9, 40), random.uniform(0.3, 1, 70)
    gap = MeanGap.between(Mean.clustered(first, 1), Mean.clustered(second, 1))
    welch = CompareMeans.from_data(first, second)
    assert gap.interval() == pytest.approx(welch.tconfint_diff(usevar="unequal"))
    assert gap.p_value() == pytest.approx(welch.ttest_ind(usevar="unequal")[1])


@given(clusters)
def test_the_jackknife_equals_the_slow_formula(sums):
    count, total = sums
    without = [np.delete(count, i).sum() / np.delete(total, i).sum() for i in range(len(count))]
    slow = np.var(without) * (len(count) - 1)
    with_an_empty_cluster = jackknife([*count, 0], [*total, 0])
    assert with_an_empty_cluster == pytest.approx((slow, len(count)), abs=1e-12)


def test_a_clustered_gap_is_newcombe_on_effective_n_with_welchs_t():
    sides = [([9, 1, 5, 7, 0], [10, 8, 9, 7, 6]), ([4, 9, 2, 8], [9, 9, 8, 10])]
    rates = [sum(count) / sum(total) for count, total in sides]
    variances = [float(jackknife(*side)[0]) for side in sides]
    df = sum(variances) ** 2 / (variances[0] ** 2 / 4 + variances[1] ** 2 / 3)
    sizes = [rate * (1 - rate) / variance for rate, variance in zip(rates, variances, strict=True)]
    alpha = 2 * stats.norm.sf(stats.t.ppf(0.975, df))
    expected = confint_proportions_2indep(
        rates[0] * sizes[0], sizes[0], rates[1] * sizes[1], sizes[1], method="newcomb", alpha=alpha
    )
    gap = RateGap.between(*(Rate.clustered(*side) for side in sides))
    assert gap.interval() == pytest.approx(expected)


@given(clusters)
def test_clustering_never_narrows_an_interval(sums):
    rate = Rate.clustered(*sums)
    low, high = rate.interval()
    plain_low, plain_high = Rate.independent(*sums.sum(1)).interval()
    assert 0 < rate.effective_n <= rate.n
    assert 0 <= low <= plain_low + 1e-12 and plain_high - 1e-12 <= high <= 1


@given(clusters, clusters)
def test_a_gap_is_antisymmetric_and_its_test_agrees_with_its_interval(first, second):
    one, other = Rate.clustered(*first), Rate.clustered(*second)
    gap = RateGap.between(one, other)
    low, high = gap.interval()
    assert -1 <= low <= gap.value <= high <= 1
    assert RateGap.between(other, one).interval() == pytest.approx((-high, -low))
    assert (gap.p_value() < 0.05) == (low > 0 or high < 0)
    assert (gap.p_shortfall() < 0.05) == (gap.interval(0.90)[1] < 0)


def test_without_variance_the_effective_n_is_n():
    assert Rate.clustered([[3, 3, 3], [0, 0, 0], [1, 1, 1]], 3).effective_n.tolist() == [9, 9, 9]


def test_one_cluster_or_no_row_gives_no_interval():
    rates = Rate.clustered([[30, 0], [0, 0]], [[50, 0], [0, 0]])
    gap = RateGap.between(rates, Rate.independent(20, 40))
    assert rates.value[0] == 0.6 and np.isnan(rates.value[1])
    assert np.isnan([*rates.interval(), *gap.interval(), gap.p_value()]).all()
    assert np.isnan(PairedRateGap.clustered([1], [2], [50]).interval()).all()


def test_support_needs_items_and_where_there_are_any_clusters():
    found = is_supported([32, 24, 63, 30, 29], [8, 8, 7, 0, 0], Support())
    assert found.tolist() == [True, False, False, True, False]


@pytest.mark.parametrize(("gained", "lost", "n"), [(5, 1, 44), (0, 6, 160), (30, 41, 311)])
def test_tangos_limits_are_where_the_score_test_just_rejects(gained, lost, n):
    def score(gap):
        def deviance(loss):
            return -np.dot(
                [gained, lost, n - gained - lost], np.log([loss + gap, loss, 1 - 2 * loss - gap])
            )

        bounds = (max(0, -gap), (1 - gap) / 2)
        loss = optimize.minimize_scalar(deviance, bounds=bounds, options={"xatol": 1e-10}).x
        return (gained - lost - n * gap) / np.sqrt(n * (2 * loss + gap * (1 - gap)))

    gap = PairedRateGap.independent(gained, lost, n)
    assert [score(limit) for limit in gap.interval()] == pytest.approx([1.96, -1.96], abs=1e-3)
    expected = mcnemar([[0, gained], [lost, 0]], exact=False, correction=False).pvalue
    assert gap.p_value() == pytest.approx(expected)


@given(clusters, st.floats(0, 1))
def test_a_paired_interval_has_width_and_agrees_with_its_test(sums, losing):
    changed, totals = sums
    lost = np.floor(changed * losing)
    gap = PairedRateGap.clustered(changed - lost, lost, totals)
    low, high = gap.interval()
    assert -1 <= low <= gap.pass_interval()[0] <= gap.value <= high <= 1 and high - low > 1e-3
    assert (gap.p_value() < 0.05) == (low > 0 or high < 0)


def test_equal_similarities_still_leave_doubt():
    low, high = MeanGap.paired(Mean.clustered([0] * 10, 4)).interval()
    assert low < -0.05 and high > 0.05
    assert Mean.clustered([1.0] * 40, 1).interval() == pytest.approx((0.9494, 1.0506), abs=1e-4)
