"""Time the gate and the report on many models, against an earlier commit of mmd3.

python -m benchmarks.report_against COMMIT [--models 50] [--rows 10000] [--keep FOLDER]

The earlier commit asks stand-in models about a labelled file, and each side gets a copy of that
home for its whole commands. Their gaps must be the same, and no verdict may have become a pass.
Each side then runs its own report_scale.py, which leaves out starting up and the store.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.labelled_scale import write_files
from benchmarks.timing import MMD3, Timing, timed

ROOT = Path(__file__).resolve().parents[1]
VERDICTS = (0, 3, 4)  # The gate's exit codes.
KEYS = ["model", "subset", "metric"]
FIGURES = ["n", "gap", "low", "high"]
STAND_INS = '''
"""Models with a skill and a gap of their own."""

import csv
import random

with open("items.csv") as file:
    LABELS = {row["id"]: row["label"] for row in csv.DictReader(file)}


def reply(model, question):
    traits, luck = random.Random(model), random.Random(f"{model} {question.id}")
    skill, gap = traits.uniform(0.5, 0.95), traits.choice([0, 0.03, 0.15])
    is_right = luck.random() < skill - gap * (question.subset != "en-US")
    return LABELS[question.id] if is_right else luck.choice(question.choices)
'''
FUNCTION = "def m{0}(questions): return [reply({0}, question) for question in questions]\n"


def check_out(commit: str, folder: Path) -> None:
    folder.mkdir(parents=True)
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, check=True, capture_output=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)


def mmd3(code: Path, folder: Path, *words: str) -> Timing:
    return timed([*MMD3, *words], folder, {"PYTHONPATH": str(code)}, VERDICTS)


def prepare(scratch: Path, commit: str, models: int, rows: int) -> None:
    code, folder = scratch / "code", scratch / "asked"
    check_out(commit, code)
    for package in ("checks", "resources"):  # As they are installed.
        (code / "mmd3_assets" / package).symlink_to(code / package)
    folder.mkdir()
    write_files(folder, rows)
    functions = "".join(map(FUNCTION.format, range(models)))
    (folder / "stand_ins.py").write_text(STAND_INS + functions)
    specs = [f"--model=python:stand_ins:m{number}@1" for number in range(models)]
    mmd3(code, folder, "run", "--corpus", "items.csv", *specs)


def commands(code: Path, folder: Path, home: Path) -> tuple[dict[str, Timing], pd.DataFrame]:
    """The time of each command, and the gaps that are stored at the end."""
    settings = folder / "mmd3.toml"
    settings.unlink(missing_ok=True)
    shutil.rmtree(home, ignore_errors=True)
    shutil.copytree(folder / ".mmd3", home)
    run = partial(mmd3, code, folder, "--home", str(home))
    run("report")  # An upgrade remakes the tables once.
    timings = {
        "gate, with nothing to make": run("gate"),
        "gate --margin": run("gate", "--margin", "0.07"),
        "report --margin": run("report", "--margin", "0.07"),
        "import of one more model": run("import", "answers.csv", "--model", "new"),
    }
    settings.write_text("gate.margin = 0.06")
    timings["gate, after a change of settings"] = run("gate")
    run("export", "gaps", "--output", "gaps.parquet")
    return timings, pd.read_parquet(folder / "gaps.parquet").set_index(KEYS).sort_index()


def computing(code: Path, folder: Path, models: int) -> float:
    script = code / "benchmarks" / "report_scale.py"
    timed([sys.executable, script, "--models", str(models)], folder)
    return sum(map(float, re.findall(r"([\d.]+) s\b", (folder / "log.txt").read_text())))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("--models", type=int, default=50)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--keep", type=Path, help="keep the models' answers here, for a next run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = (options.keep or Path(name)).resolve()
        earlier, asked = scratch / "code", scratch / "asked"
        if not asked.exists():
            prepare(scratch, options.commit, options.models, options.rows)
        before, old_gaps = commands(earlier, asked, scratch / "home-before")
        after, new_gaps = commands(ROOT, asked, scratch / "home-after")
        then, now = (computing(code, scratch, options.models) for code in (earlier, ROOT))
    for command, timing in after.items():
        print(f"{command}: {before[command].seconds / timing.seconds:.2f} times the speed")
        print(f"  {options.commit:10} {before[command]}\n  {'now':10} {timing}")
    print(f"report_scale.py: {then / now:.2f} times the speed, {then:.1f} s against {now:.1f} s")
    pd.testing.assert_frame_equal(old_gaps[FIGURES], new_gaps[FIGURES], rtol=1e-9)
    verdicts = pd.DataFrame({"before": old_gaps["verdict"], "now": new_gaps["verdict"]})
    print(f"The same {len(new_gaps):,} gaps, with these verdicts:")
    print(verdicts.value_counts().to_string())
    if ((verdicts["now"] == "pass") & (verdicts["before"] != "pass")).any():
        sys.exit("A verdict has become a pass.")


if __name__ == "__main__":
    main()
