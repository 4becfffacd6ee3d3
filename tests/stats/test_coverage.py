"""A quick, seeded run of benchmarks/coverage.py."""

import pytest

from benchmarks import coverage


@pytest.mark.parametrize(
    ("simulate", "runs", "cases"),
    [
        (coverage.unpaired, 4000, 3),
        (coverage.paired, 4000, 12),
        (coverage.item_by_item, 1000, 4),
        (coverage.parallel, 2000, 2),
        (coverage.label_mix, 2000, 1),
    ],
)
def test_intervals_cover_and_a_shortfall_at_the_margin_rarely_passes(simulate, runs, cases):
    outcomes = list(simulate(runs))
    assert len(outcomes) == cases
    for outcome in (outcome for case in outcomes for outcome in case):
        assert outcome.coverage >= coverage.LOWEST_COVERAGE, outcome
        assert outcome.passes <= coverage.MOST_PASSES, outcome


def test_the_simulation_catches_intervals_that_ignore_clusters(monkeypatch):
    def unclustered(counts, sizes):
        return coverage.Rate.independent(counts.sum(-1), sum(sizes))

    monkeypatch.setattr(coverage.Rate, "clustered", unclustered)
    assert all(min(one.coverage for one in case) < 0.9 for case in coverage.unpaired(1000))
