"""Do the intervals cover, and does a true shortfall at the margin pass rarely enough?

Run: python benchmarks/coverage.py [RUNS]. It prints a Markdown table, and exits 1 on a miss.
"""

import sys
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from mmd3_assets.corpora.labelled.corpus import USUAL_MARGIN
from mmd3_assets.files.frames import Floats
from mmd3_assets.stats.designs import at_equal_mix, contrast
from mmd3_assets.stats.differences import Gap, GapBatch, PairedRateGap, RateGap
from mmd3_assets.stats.intervals import Rate
from mmd3_assets.stats.outcomes import CodedItems, Outcomes
from mmd3_assets.stats.rates import Breakdown
from mmd3_assets.stats.subsets import read_subsets
from mmd3_assets.tasks.metric import ACCURACY, Metric
from mmd3_assets.tasks.taboo import TWP
from mmd3_assets.vocabulary import Design

# Test items of each speaker pair in the published splits.
# fmt: off
CLUSTER_SIZES = {
    "en-US": [20, 18, 18, 15, 15, 15, 14, 13, 12, 12, 12, 11, 11, 10, 10, 10, 10, 9, 8, 8, 7, 7, 6,
              6, 6, 5, 5, 5, 5, 5, 2, 1],
    "en-IN": [13, 11, 11, 11, 10, 9, 8, 8, 7, 7, 7, 7, 6, 6, 5, 5, 5, 4, 4, 4, 3, 3, 3, 2, 1],
    "en-NG": [13, 12, 9, 9, 8, 8, 8, 8, 7, 7, 7, 6, 6, 6, 6, 6, 6, 6, 5, 5, 5, 5, 4, 4, 4, 3, 3, 3,
              3, 2, 2, 2, 2, 1, 1, 1, 1],
}
# fmt: on
# Correlation within a pair. At these sizes 0.1 raises the variance 1.6 to 2.1 times.
CORRELATIONS = (0.0, 0.1)
MARGIN = 0.10
WORDS = 420  # Drawn from so many, the two test splits share about as many targets as the real ones.
LOWEST_COVERAGE, MOST_PASSES = 0.93, 0.07
# Each test split's clusters, counted by their size, and the share of pairs answered differently.
PARALLEL = {
    "nollysenti": ({1: 492, 2: 4}, 0.12),
    "redial": ({1: 576, 2: 50, 3: 17, 4: 20, 5: 12, 6: 4, 8: 1}, 0.20),
}
PARALLEL_CORRELATIONS = (0.0, 0.2)


class Outcome(NamedTuple):
    design: str
    case: str
    coverage: float
    passes: float  # When the margin is exactly the true shortfall.


def unpaired(runs: int) -> Iterator[list[Outcome]]:
    """For each case, its outcome on each variety and at each correlation."""
    random = np.random.default_rng(1)

    def rate(subset: str, accuracy: float, correlation: float) -> Rate:
        sizes = CLUSTER_SIZES[subset]
        chances = pair_chances(random, accuracy, correlation, (runs, len(sizes)))
        return Rate.clustered(random.binomial(sizes, chances), sizes)

    for accuracy in (0.3, 0.6, 0.9):
        gaps = [
            RateGap.between(rate(subset, accuracy - MARGIN, rho), rate("en-US", accuracy, rho))
            for subset, rho in product(("en-IN", "en-NG"), CORRELATIONS)
        ]
        yield [_of_gaps("all", f"{accuracy:.0%} accuracy", gap, -MARGIN) for gap in gaps]


def paired(runs: int) -> Iterator[list[Outcome]]:
    random = np.random.default_rng(2)
    directions = {"all lost": 1.0, "three in four lost": 0.75, "half lost": 0.5, "all gained": 0.0}
    for share, (direction, losing) in product((0.01, 0.05, 0.2), directions.items()):
        outcomes = []
        for sizes, correlation in product(CLUSTER_SIZES.values(), CORRELATIONS):
            shape = (runs, len(sizes))
            changed = random.binomial(sizes, pair_chances(random, share, correlation, shape))
            lost = random.binomial(changed, pair_chances(random, losing, correlation, shape))
            gap = PairedRateGap.clustered(changed - lost, lost, sizes)
            case = f"{share:.0%} changed, {direction}"
            outcomes.append(_of_gaps("paired", case, gap, share * (1 - 2 * losing)))
        yield outcomes


def parallel(runs: int) -> Iterator[list[Outcome]]:
    """Real pairs with a true shortfall at their margin."""
    for name in PARALLEL:
        gaps = _parallel_gaps(name, -USUAL_MARGIN, runs)
        yield [_of_gaps("paired", f"`{name}`", gap, -USUAL_MARGIN) for gap in gaps]


def label_mix(runs: int) -> Iterator[list[Outcome]]:
    """The error part of a gap, where the variety has far more of the harder label."""
    random = np.random.default_rng(5)
    counts = {"en-US": (640, 160), "en-IN": (120, 280)}
    rows = [
        (subset, f"{subset}-{label}-{n}", str(label))
        for subset, sizes in counts.items()
        for label, size in enumerate(sizes)
        for n in range(size)
    ]
    items = pd.DataFrame(rows, columns=["subset", "clip_id", "target"])
    items = items.assign(split="test", text="", cluster="", source="", method="")
    subsets = read_subsets(items, has_labels=True)

    def answers(items: CodedItems, shortfall: float) -> Outcomes:
        chances = np.array([0.9, 0.7])[items.label] - shortfall
        is_right = random.random(len(chances)) < chances
        return Outcomes.answered(items, ACCURACY, is_right.astype(float))

    sides = ((subsets["en-IN"].coded, USUAL_MARGIN), (subsets["en-US"].coded, 0.0))
    breakdown = Breakdown(ACCURACY)
    gaps = [at_equal_mix(*(answers(*side) for side in sides), breakdown) for _ in range(runs)]
    yield [
        _of_gaps("all", "error part, with another mix of labels", GapBatch.of(gaps), -USUAL_MARGIN)
    ]


def item_by_item(runs: int) -> Iterator[list[Outcome]]:
    """Whole corpora in which words differ in difficulty too, through the code that `gaps` uses."""
    random = np.random.default_rng(3)
    corpora = [_corpus(random) for _ in range(10)]
    designs: tuple[Design, ...] = ("all", "shared_targets")
    for design, metric in product(designs, TWP.metrics):
        gaps = []
        for run in range(runs):
            ease = random.normal(size=WORDS)
            sides = zip(corpora[run % len(corpora)], (0.6 - MARGIN, 0.6), strict=True)
            scores = (_answers(random, items, metric, accuracy, ease) for items, accuracy in sides)
            gaps.append(contrast(design, *scores).gap)
        truth = -MARGIN if metric is ACCURACY else -MARGIN * 0.7
        yield [_of_gaps(design, f"{metric.name}, with word effects", GapBatch.of(gaps), truth)]


def _parallel_gaps(name: str, truth: float, runs: int) -> Iterator[Gap]:
    random = np.random.default_rng(4)
    clusters, share = PARALLEL[name]
    sizes = np.repeat(list(clusters), list(clusters.values()))
    for correlation in PARALLEL_CORRELATIONS:
        shape = (runs, len(sizes))
        changed = random.binomial(sizes, pair_chances(random, share, correlation, shape))
        losing = pair_chances(random, (1 - truth / share) / 2, correlation, shape)
        lost = random.binomial(changed, losing)
        yield PairedRateGap.clustered(changed - lost, lost, sizes)


def pair_chances(
    random: np.random.Generator, mean: float, correlation: float, shape: tuple[int, int]
) -> Floats:
    if correlation == 0 or mean in (0, 1):
        return np.full(shape, mean)
    weight = 1 / correlation - 1
    return random.beta(mean * weight, (1 - mean) * weight, shape)


def _corpus(random: np.random.Generator) -> list[CodedItems]:
    rows = [
        (subset, f"{subset}-{pair}-{game}", str(pair), str(random.integers(WORDS)))
        for subset in ("en-IN", "en-US")
        for pair, size in enumerate(CLUSTER_SIZES[subset])
        for game in range(size)
    ]
    items = pd.DataFrame(rows, columns=["subset", "clip_id", "cluster", "target"])
    subsets = read_subsets(items.assign(split="test", text="", source="", method=""))
    return [subsets["en-IN"].coded, subsets["en-US"].coded]


def _answers(
    random: np.random.Generator, items: CodedItems, metric: Metric, accuracy: float, ease: Floats
) -> Outcomes:
    """Of the latent variance, 15% lies with the pair and 35% with the word."""
    n = len(items.label)
    latent = (
        0.15**0.5 * random.normal(size=n)[items.clusters]
        + 0.35**0.5 * ease[items.label]
        + 0.50**0.5 * random.normal(size=n)
    )
    wrong = 0 if metric is ACCURACY else random.uniform(0, 0.6, n)
    values = np.where(latent < special.ndtri(accuracy), 1.0, wrong)
    return Outcomes.answered(items, metric, values)


def _of_gaps(design: str, case: str, gaps: Gap, truth: float) -> Outcome:
    low, high = gaps.interval()
    passes = gaps.bad_end() >= truth  # The true gap lies on the margin.
    return Outcome(design, case, ((low <= truth) & (truth <= high)).mean(), passes.mean())


def main(runs: int) -> int:
    print("| Design | Case | Lowest coverage | Most passes at the margin |\n|---|---|---|---|")
    missed = False
    slower = (*item_by_item(runs // 4), *parallel(runs // 4), *label_mix(runs // 4))
    for outcomes in (*unpaired(runs), *paired(runs), *slower):
        coverage = min(outcome.coverage for outcome in outcomes)
        passes = max(outcome.passes for outcome in outcomes)
        missed |= coverage < LOWEST_COVERAGE or passes > MOST_PASSES
        print(f"| `{outcomes[0].design}` | {outcomes[0].case} | {coverage:.1%} | {passes:.1%} |")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 20_000))
