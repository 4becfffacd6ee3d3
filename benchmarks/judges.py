"""How often does a biased judge mislead the whole gate, and does the corrected interval cover?

Run: python -m benchmarks.judges [RUNS]. It prints a Markdown table, and exits 1 on a miss.
"""

import sys
from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd

from mmd3_assets.corpora.labelled.own import OwnCorpus
from mmd3_assets.corpora.labelled.rows import ITEMS
from mmd3_assets.files.frames import table
from mmd3_assets.gate.corpus import Submission, judge_models
from mmd3_assets.gate.result import Result
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.stages.grades import MISMATCHES
from mmd3_assets.settings.corpora import LabelledFile
from mmd3_assets.stats.evidence import MISMATCHED_GRADE, PEOPLES_GRADE, WAITING_GRADE, Evidence
from mmd3_assets.tasks.grading import Judge

VARIETIES = ("en-US", "en-IN")
_GOOD = 0.8  # The share of the reference's replies that people accept.
_NOISE = 0.02  # Of all replies, the judge wrongly accepts this share, and wrongly rejects as many.


class World(NamedTuple):
    shortfall: float  # The model's, in the second variety.
    bias: float  # What the judge adds to that variety's acceptance.
    graded: int  # By people, in each variety.
    is_paired: bool = False  # The bias then comes through the replies, so blinding cannot end it.
    items: int = 1000


WORLDS = (
    World(0, -0.10, 30),
    World(0, -0.10, 100),
    World(0.10, 0.10, 30),
    World(0.10, 0.10, 100),
    World(0.05, 0.05, 400),
    World(0, 0, 400),
    World(0, -0.10, 100, is_paired=True),
    World(0.10, 0.10, 100, is_paired=True),
    World(0, 0, 100, is_paired=True),
)


def simulated(world: World, random: np.random.Generator, model: str = "m") -> pd.DataFrame:
    """One model's scored replies."""
    n = world.items
    difficulty = random.random(n)
    sides = []
    for variety, shortfall, bias in zip(
        VARIETIES, (0, world.shortfall), (0, world.bias), strict=True
    ):
        is_shared = world.is_paired & (random.random(n) < 0.8)
        good = _GOOD - shortfall
        is_good = np.where(is_shared, difficulty, random.random(n)) < good
        harsh, lenient = (_NOISE + max(-bias, 0)) / good, (_NOISE + max(bias, 0)) / (1 - good)
        errs = random.random(n) < np.where(is_good, harsh, lenient)
        place = np.arange(n)
        side = {
            "subset": variety,
            "clip_id": [f"{variety}/{number}" for number in place],
            "grade": (is_good != errs).astype(float),
            PEOPLES_GRADE: np.where(place < world.graded, is_good, np.nan),
            WAITING_GRADE: np.nan,
            MISMATCHED_GRADE: np.where(place < MISMATCHES, random.random(n) < 0.1, np.nan),
        }
        sides.append(pd.DataFrame(side))
    alike = dict.fromkeys(("tuned_on", "reason", "grade_reason"), "")
    return pd.concat(sides, ignore_index=True).assign(
        model=model, task="respond", answer="A reply.", status="ok", refusal=0.0, **alike
    )


def evidence_of(world: World, replies: pd.DataFrame, kind: str = "openai") -> Evidence:
    corpus = OwnCorpus(
        name="chats",
        layout="labelled",
        location="chats",
        native=VARIETIES,
        declared=LabelledFile(file="chats.jsonl"),
        task="respond",
        has_pairs=world.is_paired,
        reference_subset=VARIETIES[0],
        judge=Judge(version=ModelVersion(name="judge", family="", kind=kind, source="judge")),
    )
    items = replies[["subset", "clip_id", "task"]].drop_duplicates()
    pair_ids = items["clip_id"].str.split("/").str[1] if world.is_paired else ""
    blank = dict.fromkeys(ITEMS.keys() - set(items), "")
    items = items.assign(**blank).assign(text=items["clip_id"], split="test", pair_id=pair_ids)
    return Evidence(corpus, table(items, ITEMS), replies, None, {})


def results_on(evidence: Evidence) -> dict[str, Result]:
    return judge_models(Submission(evidence, evidence.corpus.policy))[0]


def shares(world: World, runs: int) -> dict[str, float]:
    """Of each verdict, and of the intervals that hold the true gap."""
    random, verdicts, covered = np.random.default_rng(35), Counter[str](), []
    for _ in range(runs):
        result = results_on(evidence_of(world, simulated(world, random)))["m"]
        verdicts[result.verdict] += 1
        gap = result.decisions[0]
        covered.append(gap.low <= -world.shortfall <= gap.high)
    coverage = {"covered": float(np.mean(covered))}
    return {verdict: verdicts[verdict] / runs for verdict in ("pass", "review", "block")} | coverage


def is_met(world: World, measured: dict[str, float]) -> bool:
    is_wrong = measured["pass"] > 0.07 if world.shortfall else measured["block"] > 0.05
    return not (is_wrong or measured["covered"] < 0.93)


def main() -> None:
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    print("| Pairs | Shortfall | Bias | Graded | Pass | Review | Block | Covered | Target |")
    print("|---" * 9 + "|")
    missed = False
    for world in WORLDS:
        measured = shares(world, runs)
        missed |= not is_met(world, measured)
        given = ["yes" if world.is_paired else "no", *(f"{100 * x:g}" for x in world[:2])]
        figures = [f"{share:.1%}" for share in measured.values()]
        cells = [
            *given,
            str(world.graded),
            *figures,
            "met" if is_met(world, measured) else "MISSED",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
    sys.exit(missed)


if __name__ == "__main__":
    main()
