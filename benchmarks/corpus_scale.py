"""Time and peak memory of `mmd3 build` and of scoring, on multiples of a raw MD3 folder.

Usage: python benchmarks/corpus_scale.py FOLDER [--scales 1 5 10]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from mmd3_assets.corpora.catalogue import resolve_corpus
from mmd3_assets.corpora.taboo.folders import source_files


def write_copies(location: str, folder: Path, copies: int) -> None:
    """Each copy has matches of its own. Their words repeat."""
    corpus = resolve_corpus(location)
    for subset in corpus.native:
        for path in source_files(corpus, subset):
            rows = pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False)
            ids = [name for name in ("clip_identifier", "match_id") if name in rows]
            scaled = pd.concat(
                rows.assign(**{name: f"c{copy}x" + rows[name] for name in ids})
                for copy in range(copies)
            )
            scaled.to_csv(folder / path.name, sep="\t", index=False)


def mmd3(folder: Path, *arguments: str) -> tuple[float, float]:
    """The seconds and the peak megabytes of a whole command, imports included."""
    command = [sys.executable, "-m", "mmd3_assets", "--home", "home", *arguments]
    log = folder / "log.txt"
    start = time.perf_counter()
    with log.open("w") as output:
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(log.read_text())
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, usage.ru_maxrss * unit / 1e6


def measure(location: str, folder: Path, copies: int) -> dict[str, float]:
    (folder / "games").mkdir()
    write_copies(location, folder / "games", copies)
    build = mmd3(folder, "build", "--corpus", "games")
    mmd3(folder, "export", "items", "--output", "items.parquet")
    items = pd.read_parquet(folder / "items.parquet")
    tested = items[items["split"] == "test"]
    answers = pd.concat([tested.assign(task=task) for task in ("twp", "tws")], ignore_index=True)
    # Every answer is wrong and unlike the others, so each must be embedded.
    answers["answer"] = "guess " + answers.index.astype(str)
    answers[["clip_id", "subset", "task", "answer"]].to_csv(folder / "answers.csv", index=False)
    scoring = mmd3(folder, "import", "answers.csv", "--model", "guesses")
    names = ("items", "build s", "build MB", "answers", "scoring s", "scoring MB")
    return dict(zip(names, (len(items), *build, len(answers), *scoring), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="a folder of raw MD3, or md3 or sample")
    parser.add_argument("--scales", type=int, nargs="+", default=[1, 5, 10])
    options = parser.parse_args()
    results = {}
    for scale in options.scales:
        with tempfile.TemporaryDirectory() as folder:
            results[f"{scale}x"] = measure(options.folder, Path(folder), scale)
    print(pd.DataFrame(results).round(1).to_string())


if __name__ == "__main__":
    main()
