"""Time and peak memory of building a labelled file, and of scoring imported answers to it.

Usage: python -m benchmarks.labelled_scale [ROWS]...
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.corpus_scale import mmd3

VARIETIES = ("en-US", "en-IN", "en-NG", "en-KE")
LABELS, CATEGORIES, WORDS = 40, 10, 30


def write_files(folder: Path, rows: int) -> None:
    """Every item is in all four varieties, and one answer in five is wrong."""
    random = np.random.default_rng(0)
    pairs = np.arange(rows) // len(VARIETIES)
    labels = random.integers(LABELS, size=rows)[pairs]
    words = np.char.add("w", random.integers(5000, size=(rows, WORDS)).astype(str))
    items = pd.DataFrame(
        {
            "id": [f"row{number}" for number in range(rows)],
            "pair_id": pairs,
            "variety": np.resize(VARIETIES, rows),
            "cluster": pairs // 5,
            "category": pairs % CATEGORIES,
            "text": [" ".join(own) for own in words],
            "label": [f"label_{label}" for label in labels],
        }
    )
    items.to_csv(folder / "items.csv", index=False)
    said = np.where(random.random(rows) < 0.8, labels, (labels + 1) % LABELS)
    answers = items[["id"]].assign(answer=[f"Label {label}" for label in said])
    answers.to_csv(folder / "answers.csv", index=False)


def main(sizes: list[int]) -> None:
    print(
        "| Rows | Build | Memory | Import, through to the report | Memory |\n|---|---|---|---|---|"
    )
    for rows in sizes:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write_files(folder, rows)
            steps = [
                mmd3(folder, "build", "--corpus", "items.csv"),
                mmd3(folder, "import", "answers.csv", "--model", "imported"),
            ]
        figures = " | ".join(f"{seconds:.0f} s | {size / 1000:.2f} GB" for seconds, size in steps)
        print(f"| {rows:,} | {figures} |")


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [10_000, 100_000])
