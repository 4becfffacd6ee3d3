"""The processor time of `mmd3 import` in a home with 5 earlier versions, and in one with 50.

python -m benchmarks.import_cost [--corpus nollysenti] [--repeats 5]
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import numpy as np

from mmd3_assets.corpora.catalogue import chosen_corpus
from mmd3_assets.home.opening import open_home
from mmd3_assets.pipeline.plan import PREDICTIONS, model_step
from mmd3_assets.pipeline.stages.imports import import_answers
from mmd3_assets.pipeline.workspace import Workspace

FEW, MANY = 5, 50
ANSWERS = Path("answers.csv")
IMPORT = ("import", str(ANSWERS), "--model", "mine")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", default="nollysenti", help="a name or an absolute path")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        mmd3("build", "--corpus", options.corpus)
        settings, store = open_home(None)
        work = Workspace(settings, store, chosen_corpus(settings, store))
        for number in range(1, MANY + 1):
            write_answers(work, seed=number)
            if number in (FEW, MANY):
                mmd3(*IMPORT)  # So that the home has the results of all its versions.
                shutil.copytree(settings.home, f"home-{number}")
            else:
                import_without_results(work)
        write_answers(work, seed=0)
        seconds: dict[int, list[float]] = {FEW: [], MANY: []}
        for _ in range(options.repeats):
            for versions, times in seconds.items():
                shutil.rmtree(settings.home)
                shutil.copytree(f"home-{versions}", settings.home)
                times.append(mmd3(*IMPORT))
    for versions, times in seconds.items():
        print(
            f"{versions:2} versions: {median(times):.2f} s ({min(times):.2f} to {max(times):.2f})"
        )
    few, many = map(median, seconds.values())
    print(
        f"{many / few:.2f} times as much, or {(many - few) / (MANY - FEW):.3f} s for each version"
    )


def mmd3(*words: str) -> float:
    """Run a command, and return its processor time."""
    before = os.times()
    subprocess.run([sys.executable, "-m", "mmd3_assets", *words], check=True, capture_output=True)
    after = os.times()
    return (after.children_user + after.children_system) - (
        before.children_user + before.children_system
    )


def write_answers(work: Workspace, seed: int) -> None:
    """Answers to the test items, of which a tenth are other items' targets."""
    random = np.random.default_rng(seed)
    items = work.items().query("split == 'test'")
    is_kept = random.random(len(items)) < 0.9
    answer = items["target"].where(is_kept, random.permutation(items["target"].tolist()))
    answers = items[["clip_id", "subset"]].assign(task=work.corpus.tasks[0].name, answer=answer)
    answers.to_csv(ANSWERS, index=False)


def import_without_results(work: Workspace) -> None:
    imported = import_answers([work], ANSWERS, "mine")
    step = model_step(work, PREDICTIONS, imported.version, imported.problems[work.name])
    PREDICTIONS.ensure(work, step.partitions)


if __name__ == "__main__":
    main()
