"""How often does a run that stops early pass and block, and how much does it ask?

Run: python -m benchmarks.early_stopping [RUNS]. It prints a Markdown table, and exits 1 on a miss.
Each simulated model is judged by the whole gate at every look, in the corpus's real order.
"""

import sys
from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd

from mmd3_assets.corpora.labelled.corpus import USUAL_MARGIN
from mmd3_assets.corpora.labelled.own import OwnCorpus
from mmd3_assets.gate.corpus import Submission, judge_models
from mmd3_assets.settings.corpora import LabelledFile
from mmd3_assets.stats.evidence import Evidence
from mmd3_assets.stats.order import asking_order, look_sizes

VARIETIES = ("en-US", "en-IN")
CORPUS = OwnCorpus(
    name="simulated",
    layout="labelled",
    location="simulated",
    declared=LabelledFile(file="simulated.csv"),
    native=VARIETIES,
    task="classify",
    has_pairs=True,
    reference_subset=VARIETIES[0],
)
_LABELS = np.array(["negative", "positive"])
_DIFFERING = 0.12  # Of the pairs, those that a model gets right on one side only.
_RIGHT_ON_BOTH = 0.85  # Of the others.
_RARE = 20  # One pair in so many is of the rare category.
_AT_ONCE = 200


class Target(NamedTuple):
    title: str
    pairs: int
    shortfall: float = 0
    rare_shortfall: float | None = None  # Without it, the corpus has no categories.
    speakers: int = 0  # With any, the shortfall is that of a few who are never understood.
    passes: tuple[float, float] = (0, 1)  # The least and the most that may.
    blocks: tuple[float, float] = (0, 1)
    most_asked: float = 1

    def is_met(self, shares: dict[str, float]) -> bool:
        limits = {"pass": self.passes, "block": self.blocks, "asked": (0, self.most_asked)}
        return all(least <= shares[name] <= most for name, (least, most) in limits.items())


TARGETS = (
    Target("No gap", 10_000, passes=(0.99, 1), most_asked=0.15),
    Target("11 points behind", 10_000, 0.11, blocks=(0.99, 1), most_asked=0.10),
    Target("On the margin", 10_000, USUAL_MARGIN, passes=(0, 0.07)),
    Target("5% of the items lose 50 points", 10_000, rare_shortfall=0.5, passes=(0, 0)),
    Target("5% of the items lose 20 points", 10_000, rare_shortfall=0.2),
    Target("A tenth of 500 speakers always fail", 10_000, 0.1, speakers=500, passes=(0, 0.01)),
    Target("No gap", 2_000, passes=(0.99, 1)),
)


def paired_items(pairs: int, *, has_categories: bool = False) -> pd.DataFrame:
    number = np.arange(pairs)
    sides = (
        {
            "clip_id": [f"{variety}/{at}" for at in number],
            "subset": variety,
            "split": "test",
            "target": _LABELS[number // _RARE % 2],
            "text": [f"Text {at} in {variety}" for at in number],
            "pair_id": number.astype(str),
            "category": np.where(number % _RARE, "usual", "rare") if has_categories else "",
            **dict.fromkeys(("cluster", "source", "method"), ""),
        }
        for variety in VARIETIES
    )
    return pd.concat(map(pd.DataFrame, sides), ignore_index=True)


def answers_to(items: pd.DataFrame, is_right: np.ndarray, model: str) -> pd.DataFrame:
    other = _LABELS[(items["target"] == _LABELS[0]).to_numpy(int)]
    return items[["subset", "clip_id"]].assign(
        model=model,
        tuned_on="",
        task=CORPUS.task,
        answer=items["target"].where(is_right, other),
        status="ok",
        reason="",
        correct=is_right,
    )


def shares_of(target: Target, runs: int) -> dict[str, float]:
    """The share of each verdict, and the mean share of the questions that were asked."""
    random, totals = np.random.default_rng(37), Counter[str]()
    items = paired_items(target.pairs, has_categories=target.rare_shortfall is not None)
    if target.speakers:
        items["cluster"] = (items["pair_id"].astype(int) % target.speakers).astype(str)
    turns = items.merge(asking_order(items, CORPUS)).groupby("subset")["turn"].rank().to_numpy()
    for start in range(0, runs, _AT_ONCE):
        names = map(str, range(start, min(start + _AT_ONCE, runs)))
        going = {name: answers_to(items, _rights(random, target), name) for name in names}
        for size in (*look_sizes(target.pairs), target.pairs):
            if not going:
                break
            asked = pd.concat(answers[turns <= size] for answers in going.values())
            (results,) = judge_models(
                Submission(Evidence(CORPUS, items, asked, None, {}), CORPUS.policy)
            )
            for name, result in results.items():
                is_open = any(decision.awaits_answers for decision in result.decisions)
                if result.verdict == "block" or not is_open:
                    totals.update({result.verdict: 1, "asked": size})
                    del going[name]
    shares = {name: totals[name] / runs for name in ("pass", "review", "block")}
    return shares | {"asked": totals["asked"] / runs / target.pairs}


def _rights(random: np.random.Generator, target: Target) -> np.ndarray:
    if target.speakers:
        is_right = random.random(target.pairs) < _RIGHT_ON_BOTH
        fails = random.permutation(target.speakers) < target.shortfall * target.speakers
        return np.concatenate([is_right, is_right & ~np.resize(fails, target.pairs)])
    shortfall = np.full(target.pairs, target.shortfall, float)
    shortfall[::_RARE] = target.rare_shortfall or target.shortfall
    differing = np.maximum(shortfall, _DIFFERING)
    differs = random.random(target.pairs) < differing
    is_lost = random.random(target.pairs) < (1 + shortfall / differing) / 2
    agreed = random.random(target.pairs) < _RIGHT_ON_BOTH
    return np.concatenate([np.where(differs, is_lost, agreed), np.where(differs, ~is_lost, agreed)])


def main(runs: int) -> int:
    print("| Pairs | Model | Pass | Review | Block | Asked |\n|---|---|---|---|---|---|")
    missed = False
    for target in TARGETS:
        shares = shares_of(target, runs)
        missed |= not target.is_met(shares)
        figures = " | ".join(f"{share:.1%}" for share in shares.values())
        print(f"| {target.pairs:,} | {target.title} | {figures} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000))
