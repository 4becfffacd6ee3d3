"""Time a suite's report for many stand-in models on the four built-in corpora.

python -m benchmarks.suite_scale [--data FOLDER] [--models 50] [--keep FOLDER]

FOLDER has md3, nollysenti, redial and intents. Without it they are downloaded.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from mmd3_assets.corpora.catalogue import suite_named
from mmd3_assets.home.opening import open_home
from mmd3_assets.pipeline.plan import PREDICTIONS, model_step
from mmd3_assets.pipeline.stages.imports import import_answers
from mmd3_assets.pipeline.workspace import Workspace
from mmd3_assets.settings.corpora import BUILT_IN_SUITES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--models", type=int, default=50)
    parser.add_argument("--keep", type=Path, help="work in this folder")
    options = parser.parse_args()
    names = BUILT_IN_SUITES["english"].corpora
    corpora = [str((options.data / name).resolve()) if options.data else name for name in names]
    with tempfile.TemporaryDirectory() as scratch:
        (folder := options.keep or Path(scratch)).mkdir(exist_ok=True)
        os.chdir(folder)
        Path("mmd3.toml").write_text(f'suite = "all"\nsuites.all.corpora = {json.dumps(corpora)}')
        mmd3("build")
        suite = suite_named("all", *open_home(None))
        works = list(map(suite.work, suite.corpora))
        answers = sum(bring(works, number) for number in range(options.models))
        print(f"{options.models} models, {answers:,} answers")
        print(f"scoring and every report  {mmd3('report'):5.1f} s")
        print(f"the report again          {mmd3('report'):5.1f} s")
        print(f"the report, made anew     {mmd3('report', '--margin', '0.07'):5.1f} s")
        print(f"compare                   {mmd3('compare'):5.1f} s")
        print(f"{suite.report_path.stat().st_size / 1e6:.1f} MB")


def mmd3(*words: str) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "mmd3_assets", *words], check=True, capture_output=True)
    return time.perf_counter() - started


def bring(works: list[Workspace], number: int) -> int:
    """A model with a skill and a gap of its own, whose wrong answers are other items' targets."""
    random, frames = np.random.default_rng(number), []
    skill, gap = random.uniform(0.5, 0.95), random.choice([0, 0.03, 0.15])
    for work in works:
        items = work.items().query("split == 'test'")
        rate = skill - gap * (items["subset"] != work.corpus.reference)
        for task in work.corpus.tasks:
            is_right = random.random(len(items)) < rate
            answer = items["target"].where(is_right, random.permutation(items["target"].tolist()))
            frames.append(items[["clip_id", "subset"]].assign(task=task.name, answer=answer))
    pd.concat(frames).to_csv("answers.csv", index=False)
    imported = import_answers(works, Path("answers.csv"), f"model-{number:02}")
    for work in works:
        step = model_step(work, PREDICTIONS, imported.version, imported.problems[work.name])
        PREDICTIONS.ensure(work, step.partitions)
    return sum(map(len, frames))


if __name__ == "__main__":
    main()
