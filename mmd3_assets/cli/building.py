"""`mmd3 build`."""

from collections.abc import Sequence

from mmd3_assets.benchmark.reporting import data_findings, read_games
from mmd3_assets.cli.choices import chosen_subsets
from mmd3_assets.cli.console import say, show
from mmd3_assets.cli.session import Session, warn_of
from mmd3_assets.report.terminal import build_summary


def build_data(session: Session, subsets: Sequence[str]) -> None:
    bench = session.bench
    session.build(chosen_subsets(bench, subsets), ask_models=True)
    findings = list(data_findings(bench))
    warn_of(findings)
    say(f"{sum(finding.passed for _, finding in findings)} of {len(findings)} checks passed.")
    games, demonstration = read_games(bench), bench.corpus.demonstration
    show(build_summary(bench.items(), bench.read("stats"), games, demonstration=demonstration))
