"""Show the data or the results, and say where the report is."""

from collections.abc import Sequence

from rich.text import Text

from mmd3_assets.console import say, show
from mmd3_assets.models.providers import provider_of
from mmd3_assets.models.registry import Registry
from mmd3_assets.pipeline.plan import resting_on_answers, stages_of
from mmd3_assets.pipeline.stages.report import (
    data_findings,
)
from mmd3_assets.pipeline.workspace import Workspace
from mmd3_assets.report.benchmark.results import results_of
from mmd3_assets.report.benchmark.terminal import build_summary, run_summary
from mmd3_assets.report.common.terminal import first_screen, plain, verdict_word
from mmd3_assets.report.release.data import Release
from mmd3_assets.report.release.overview import overview_of
from mmd3_assets.runner.runner import Runner, warn_of
from mmd3_assets.runner.verdicts import local_report, warn_of_answers


def show_data(work: Workspace) -> None:
    findings = list(data_findings(work))
    warn_of(findings)
    say(f"{sum(finding.passed for _, finding in findings)} of {len(findings)} checks passed.")
    of_answers = resting_on_answers(work.corpus)
    made = (stage for stage in stages_of(work.corpus) if stage.name not in of_answers)
    exports = {
        export.name: stage.exported(work, export) for stage in made for export in stage.exports
    }
    show(build_summary(work.corpus, exports))


def show_results(runner: Runner, models: Sequence[str]) -> None:
    """The first screen comes last, since that is what stays in sight."""
    release = runner.release().about(models)
    known = Registry(runner.store).all().values()
    specs = {
        version.spec
        for version in known
        if version.name in models and provider_of(version).is_asked
    }
    warn_of_answers(
        runner, [*models, *(version.name for version in known if version.spec in specs)]
    )
    if not release.suite:
        data = release.parts[0].data
        show(run_summary(results_of(data.evidence, data.assessment, models)))
        print()
    show(first_screen(overview_of(release)))
    if release.suite:
        show(suite_line(release))
    print(f"\nReport: {local_report(runner, None)}")


def suite_line(release: Release) -> Text:
    return plain(f"Suite {release.suite}: ", "bold") + verdict_word(release.overall)
