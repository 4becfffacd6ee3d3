"""Show the data or the results, and say where the report is."""

from collections.abc import Sequence
from pathlib import Path

from rich.text import Text

from mmd3_assets.console import say, show
from mmd3_assets.evaluation.session import Session, warn_of
from mmd3_assets.evaluation.target import Target
from mmd3_assets.files.writing import write_file
from mmd3_assets.models.registry import Registry
from mmd3_assets.pipeline.plan import data_steps
from mmd3_assets.pipeline.stages.report import (
    answer_findings,
    data_findings,
)
from mmd3_assets.pipeline.workspace import Workspace
from mmd3_assets.report.benchmark.results import results_of
from mmd3_assets.report.benchmark.terminal import build_summary, run_summary
from mmd3_assets.report.common.terminal import first_screen, plain, verdict_word
from mmd3_assets.report.release.data import Release
from mmd3_assets.report.release.overview import overview_of


def show_data(work: Workspace) -> None:
    findings = list(data_findings(work))
    warn_of(findings)
    say(f"{sum(finding.passed for _, finding in findings)} of {len(findings)} checks passed.")
    made = (stage for step in data_steps(work) for stage in step.stages)
    exports = {
        export.name: stage.exported(work, export) for stage in made for export in stage.exports
    }
    show(build_summary(work.corpus, exports))


def show_results(target: Target, models: Sequence[str]) -> None:
    """The first screen comes last, since that is what stays in sight."""
    release = target.release().about(models)
    known = Registry(target.store).all().values()
    specs = {
        version.spec for version in known if version.name in models and version.kind != "import"
    }
    warn_of_answers(
        target, [*models, *(version.name for version in known if version.spec in specs)]
    )
    if not release.suite:
        data = release.parts[0].data
        show(run_summary(results_of(data.evidence, data.assessment, models)))
        print()
    show(first_screen(overview_of(release)))
    if release.suite:
        show(suite_line(release))
    print(f"\nReport: {local_report(target, None)}")


def suite_line(release: Release) -> Text:
    return plain(f"Suite {release.suite}: ", "bold") + verdict_word(release.overall)


def warn_of_answers(target: Target, models: Sequence[str]) -> None:
    def on(session: Session) -> None:
        title = session.work.corpus.title if session.in_suite else ""
        warn_of(answer_findings(session.work, models), title)

    target.each(on)


def local_report(target: Target, output: Path | None) -> Path:
    stored = target.report_path
    if output is None and isinstance(stored, Path):
        return stored
    copy = output or target.settings.home / "reports" / stored.name
    write_file(copy, stored.read_bytes())
    return copy.resolve()
