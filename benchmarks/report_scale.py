"""Time the statistics and the report for many models, on generated answers.

python benchmarks/report_scale.py [--models 50] [--items 1000] [--output report.html]
"""

import argparse
import sys
import time
from pathlib import Path

import pandas as pd

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from mmd3_assets.report.corpus.data import ReportData
from mmd3_assets.report.corpus.part import results_on
from mmd3_assets.report.page import render_report
from mmd3_assets.settings.policies import GatePolicy
from tests.report.generated import answers, corpus, evidence_of, version
from tests.stats.builders import assess


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=50)
    parser.add_argument("--items", type=int, default=1000, help="test items in each subset")
    parser.add_argument("--output", type=Path, help="keep the page here")
    options = parser.parse_args()

    items, edits = corpus(options.items)
    versions = [
        version(f"model-{number:02}", family=f"family-{number // 10}", day=1 + number % 28)
        for number in range(options.models)
    ]
    cells = [answers(items, one.name, seed=number) for number, one in enumerate(versions)]
    evidence, policy = evidence_of(items, edits, cells, versions), GatePolicy()

    started = time.perf_counter()
    assessment = assess(evidence, policy)
    assessed = time.perf_counter()
    data = ReportData(
        evidence=evidence,
        assessment=assessment,
        policy=policy,
        tables={"items": items, "games": pd.DataFrame(), "stats": pd.DataFrame()},
    )
    page = render_report(results_on(data))
    rendered = time.perf_counter()

    if options.output:
        options.output.write_text(page, encoding="utf-8")
    print(f"{options.models} models, {len(evidence.predictions):,} answers")
    print(f"statistics  {assessed - started:5.1f} s")
    print(f"report      {rendered - assessed:5.1f} s, {len(page.encode()) / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
