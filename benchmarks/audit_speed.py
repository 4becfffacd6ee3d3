"""How fast `mmd3 audit` is: on a large file, and against fairlearn's bootstrap.

python benchmarks/audit_speed.py [--rows 1000000] [--compared-rows 20000] [--resamples 200]
"""

import argparse
import multiprocessing
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from peak_memory import peak_bytes


def generate(rows: int, slices: int, labels: int, *, everything: bool = False) -> pd.DataFrame:
    random = np.random.default_rng(0)
    reviewed = random.integers(labels, size=rows)
    predicted = np.where(random.random(rows) < 0.8, reviewed, random.integers(labels, size=rows))
    columns = {
        "id": np.arange(rows),
        "audit_slice": random.integers(slices, size=rows),
        "predicted": predicted,
        "reviewed": reviewed,
    }
    frame = pd.DataFrame(columns)
    frame["audit_slice"] = "variety-" + frame["audit_slice"].astype("str")
    if everything:
        frame["confidence"] = random.beta(5, 1, rows).round(4)
        frame["cluster"] = random.integers(max(rows // 5, 1), size=rows)
        frame["pair_id"] = frame["id"] // 2
        frame["text"] = "Where is my parcel, and why was I billed twice? " + frame["id"].astype(
            "str"
        )
    return frame


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def in_new_process(work: Callable[..., Any], *arguments: Any) -> Any:
    """So that imports are timed, and one step's memory is not another's peak."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def write_file(path: Path, rows: int, slices: int, labels: int, everything: bool) -> None:
    generate(rows, slices, labels, everything=everything).to_csv(path, index=False)


def audit_file(path: Path) -> float:
    """What the command does, from reading to writing the folder. Gives the peak memory in GB."""
    from mmd3_assets.pipeline.audit_folder import audit_into_folder
    from mmd3_assets.settings.policies import AuditPolicy

    audit_into_folder(path, path.with_suffix(".out"), AuditPolicy())
    return peak_bytes() / 1e9


def large_files(rows: int) -> None:
    cases = ((5, 2, False), (5, 2, True), (50, 200, True))
    for slices, labels, everything in cases:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "decisions.csv")
            in_new_process(write_file, path, rows, slices, labels, everything)
            seconds, peak = timed(lambda path=path: in_new_process(audit_file, path))
        columns = "every optional column" if everything else "the four required columns"
        print(
            f"{rows:,} rows, {slices} slices, {labels} labels, {columns}: "
            f"{seconds:.1f} s, {peak:.2f} GB"
        )


def against_fairlearn(rows: int, resamples: int) -> None:
    from fairlearn.metrics import MetricFrame, false_negative_rate, false_positive_rate
    from sklearn.metrics import accuracy_score, precision_score, recall_score

    from mmd3_assets import audit_decisions

    frame = generate(rows, slices=5, labels=2)
    ours, result = timed(lambda: audit_decisions(frame))
    theirs, bootstrap = timed(
        lambda: MetricFrame(
            metrics={
                "accuracy": accuracy_score,
                "precision": precision_score,
                "recall": recall_score,
                "false_positive_rate": false_positive_rate,
                "false_negative_rate": false_negative_rate,
            },
            y_true=frame["reviewed"],
            y_pred=frame["predicted"],
            sensitive_features=frame["audit_slice"],
            n_boot=resamples,
            ci_quantiles=[0.025, 0.975],
            random_state=0,
        )
    )
    rates = result.rates[result.rates["label"] != "false"]
    values = rates.pivot(index="audit_slice", columns="metric", values="value")
    difference = (values[bootstrap.by_group.columns] - bootstrap.by_group).abs().max(axis=None)
    print(
        f"{rows:,} rows with intervals: mmd3 {ours:.2f} s, fairlearn's MetricFrame with "
        f"{resamples} resamples {theirs:.1f} s, {theirs / ours:.0f} times faster. "
        f"Their rates differ by at most {difference:.1e}."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--compared-rows", type=int, default=20_000)
    parser.add_argument("--resamples", type=int, default=200)
    options = parser.parse_args()
    large_files(options.rows)
    against_fairlearn(options.compared_rows, options.resamples)
