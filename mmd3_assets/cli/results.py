"""Show the results and say where the report is."""

from collections.abc import Collection
from pathlib import Path

from mmd3_assets.benchmark.bench import Bench
from mmd3_assets.benchmark.reporting import answer_findings, read_assessment, report_path
from mmd3_assets.benchmark.results import read_evidence
from mmd3_assets.cli.console import show
from mmd3_assets.cli.session import Session, warn_of
from mmd3_assets.files.writing import write_file
from mmd3_assets.report.results import results_of
from mmd3_assets.report.terminal import run_summary


def show_results(session: Session, models: Collection[str]) -> None:
    bench = session.bench
    session.score()
    warn_of(answer_findings(bench))
    show(run_summary(results_of(read_evidence(bench), read_assessment(bench), models)))
    print(f"\nReport: {_local_report(bench, None)}")


def write_report(session: Session, output: Path | None) -> None:
    session.build()
    session.score()
    print(_local_report(session.bench, output))


def _local_report(bench: Bench, output: Path | None) -> Path:
    stored = report_path(bench)
    if output is None and isinstance(stored, Path):
        return stored
    copy = output or bench.settings.home / "reports" / stored.name
    write_file(copy, stored.read_bytes())
    return copy.resolve()
