"""The time to read JSON Lines, against the same rows as CSV.

python -m benchmarks.reading_speed [--rows 1000000]
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from mmd3_assets.files.reading import read_table

TARGET = 2
REPEATS = 3


def tables(rows: int) -> dict[str, pd.DataFrame]:
    random = np.random.default_rng(0)
    decisions = pd.DataFrame(
        {
            "id": np.arange(rows),
            "audit_slice": random.choice(["en-US", "en-IN", "en-NG"], rows),
            "predicted": random.choice(["billing", "delivery", "refund"], rows),
            "reviewed": random.choice(["billing", "delivery", "refund"], rows),
        }
    )
    with_texts = decisions.assign(
        confidence=random.integers(1, 10_000, rows) / 10_000,
        cluster=random.integers(max(rows // 5, 1), size=rows),
        text="Where is my parcel, and why was I billed £" + decisions["id"].astype("str") + "?",
    )
    return {"an audit's four columns": decisions, "with scores and texts": with_texts}


def best_times(path: Path, columns: list[str]) -> tuple[np.ndarray, pd.DataFrame]:
    """Seconds and processor seconds, which differ since JSON Lines are parsed on every core."""
    times = []
    for _ in range(REPEATS):
        started = np.array([time.perf_counter(), time.process_time()])
        rows = read_table(path, required=columns).rows
        times.append([time.perf_counter(), time.process_time()] - started)
    return np.min(times, axis=0), rows.reset_index(drop=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    count = parser.parse_args().rows
    ratios = []
    print(f"{count:,} rows, the best of {REPEATS}")
    for title, frame in tables(count).items():
        with tempfile.TemporaryDirectory() as folder:
            csv, lines = Path(folder, "rows.csv"), Path(folder, "rows.jsonl")
            frame.to_csv(csv, index=False)
            frame.to_json(lines, orient="records", lines=True)
            of_csv, csv_rows = best_times(csv, list(frame))
            of_lines, lines_rows = best_times(lines, list(frame))
        if not csv_rows.equals(lines_rows):
            sys.exit("The rows differ.")
        ratio, processor_ratio = of_lines / of_csv
        ratios.append(ratio)
        print(f"{title}: CSV {of_csv[0]:.2f} s, JSON Lines {of_lines[0]:.2f} s")
        print(f"  {ratio:.1f} times as long, and {processor_ratio:.1f} times the processor time")
    if max(ratios) > TARGET:
        sys.exit(f"That is above the target of {TARGET}.")


if __name__ == "__main__":
    main()
