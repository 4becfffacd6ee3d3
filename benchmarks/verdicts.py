"""How often does the whole gate pass and block, when the true gap is known?

Run: python -m benchmarks.verdicts [RUNS]. It prints a Markdown table, and exits 1 on a miss.
"""

import sys
from collections import Counter
from typing import NamedTuple

import numpy as np

from benchmarks.coverage import PARALLEL, pair_chances
from mmd3_assets.corpora.labelled.corpus import USUAL_MARGIN
from mmd3_assets.gate.comparison import Comparison, chance_of
from mmd3_assets.gate.judging import Case, judge
from mmd3_assets.gate.result import Slice
from mmd3_assets.gate.slices import policy_of
from mmd3_assets.settings.policies import GatePolicy
from mmd3_assets.stats.outcomes import CodedItems, Groups, Outcomes
from mmd3_assets.stats.reference import Reference
from mmd3_assets.tasks.metric import ACCURACY

POLICY = policy_of(GatePolicy(margin=USUAL_MARGIN), [ACCURACY])
_AT_ONCE = 200
_RIGHT_ON_BOTH = 0.85  # Of the pairs whose two sides agree.


class Target(NamedTuple):
    corpus: str
    shortfall: float
    passes: tuple[float, float] = (0, 1)  # The least and the most that may.
    blocks: tuple[float, float] = (0, 1)

    def is_met(self, shares: dict[str, float]) -> bool:
        limits = {"pass": self.passes, "block": self.blocks}
        return all(least <= shares[name] <= most for name, (least, most) in limits.items())


TARGETS = (
    Target("nollysenti", 0, passes=(0.90, 1), blocks=(0, 0.02)),
    Target("redial", 0, passes=(0.90, 1), blocks=(0, 0.02)),
    Target("nollysenti", 0.05, passes=(0, 0.07)),
    Target("redial", 0.05, passes=(0, 0.07)),
    Target("nollysenti", 0.03, blocks=(0, 0.12)),
    Target("nollysenti", 0.07, blocks=(0.85, 1)),
)


def verdict_shares(target: Target, runs: int, correlation: float = 0.2) -> dict[str, float]:
    random, verdicts = np.random.default_rng(6), Counter[str]()
    sides = _items(target.corpus)
    for start in range(0, runs, _AT_ONCE):
        # Holm's families are by model, so runs that are judged together do not touch.
        names = map(str, range(start, min(start + _AT_ONCE, runs)))
        cases = [_case(random, name, sides, target, correlation) for name in names]
        verdicts.update(result.verdict for result in judge(*cases))
    return {verdict: verdicts[verdict] / runs for verdict in ("pass", "review", "block")}


def _items(corpus: str) -> list[CodedItems]:
    """Pairs in its real clusters. NollySenti has two labels, and ReDial three categories."""
    sizes = np.repeat(list(PARALLEL[corpus][0]), list(PARALLEL[corpus][0].values()))
    cluster = np.tile(np.repeat(np.arange(len(sizes)), sizes), 2)
    pairs, has_labels = len(cluster) // 2, corpus == "nollysenti"
    items = CodedItems.of(
        np.repeat([0, 1], pairs),
        cluster % 2,
        pair=np.tile(np.arange(pairs), 2),
        cluster=cluster,
        labels=("negative", "positive") if has_labels else (),
        categories={} if has_labels else {"category": Groups(("a", "b", "c"), cluster % 3)},
    )
    return [items.take(np.arange(pairs) + start) for start in (0, pairs)]


def _case(
    random: np.random.Generator,
    name: str,
    sides: list[CodedItems],
    target: Target,
    correlation: float,
) -> Case:
    cluster, share = sides[0].clusters, PARALLEL[target.corpus][1]

    def happens(chance: float) -> np.ndarray:
        chances = pair_chances(random, chance, correlation, (1, cluster.max() + 1))[0]
        return random.random(len(cluster)) < chances[cluster]

    differs, is_lost = happens(share), happens((1 + target.shortfall / share) / 2)
    agreed = happens(_RIGHT_ON_BOTH)
    rights = np.where(differs, ~is_lost, agreed), np.where(differs, is_lost, agreed)
    subset, reference = map(_outcomes, sides, rights)
    comparison = Comparison(
        Slice("gap", name, "variety", "reference"),
        subset,
        reference,
        chance=chance_of(reference, 0.23, POLICY.support),
    )
    return Case(name, POLICY, Reference("reference"), [comparison])


def _outcomes(items: CodedItems, is_right: np.ndarray) -> Outcomes:
    said = np.where(is_right, items.label, 1 - items.label) if items.labels else None
    return Outcomes(items, ACCURACY, is_right.astype(float), np.zeros(len(is_right), np.int8), said)


def main(runs: int) -> int:
    print("| Shape | True shortfall | Pass | Review | Block |\n|---|---|---|---|---|")
    missed = False
    for target in TARGETS:
        shares = verdict_shares(target, runs)
        missed |= not target.is_met(shares)
        figures = " | ".join(f"{share:.1%}" for share in shares.values())
        print(f"| `{target.corpus}` | {100 * target.shortfall:g} points | {figures} |")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 4000))
