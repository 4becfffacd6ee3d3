"""What the commands show and write: the data, the results, the gate's answer and comparisons."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from textwrap import fill

from rich.console import Group, RenderableType
from rich.text import Text

from mmd3_assets.console import as_text, deliver, say, show, warn
from mmd3_assets.errors import InputError
from mmd3_assets.files.wording import listed
from mmd3_assets.gate.baseline_file import BaselineFile, baseline_of, read_baseline
from mmd3_assets.gate.reasons import baseline_doubt, sign_off_note
from mmd3_assets.gate.result import Result
from mmd3_assets.models.providers import provider_of
from mmd3_assets.models.registry import Registry
from mmd3_assets.pipeline.plan import resting_on_answers, stages_of
from mmd3_assets.pipeline.stages.report import data_findings
from mmd3_assets.pipeline.workspace import Workspace
from mmd3_assets.report.ci import WRITERS
from mmd3_assets.report.comparison import ModelComparison
from mmd3_assets.report.comparison_tables import (
    LEGEND,
    comparison_json,
    comparison_markdown,
    conclusions,
    difference_grids,
    summary_grid,
)
from mmd3_assets.report.corpus.part import corpora_json, corpora_of
from mmd3_assets.report.corpus.results import results_of
from mmd3_assets.report.gate_results import GateResults
from mmd3_assets.report.grid import Grid, Heading
from mmd3_assets.report.overview import overview_of
from mmd3_assets.report.page import render_report
from mmd3_assets.report.terminal import (
    Fitted,
    build_summary,
    first_screen,
    gate_summary,
    plain,
    run_summary,
    verdict_word,
)
from mmd3_assets.runner.runner import Runner, warn_of
from mmd3_assets.runner.verdicts import (
    NO_POLICY_FLAGS,
    PolicyFlags,
    local_report,
    overrides_of,
    report_under,
    warn_of_answers,
)


def _page(gate_results: GateResults) -> bytes:
    """No form of `gate` or `compare` holds the corpus's texts."""
    return render_report(gate_results, no_text=True).encode()


_GATE_WRITERS = {"json": corpora_json, "html": _page, **WRITERS}
_COMPARISON_WRITERS = {
    "json": comparison_json,
    "markdown": comparison_markdown,
    "html": lambda comparison: _page(comparison.gate_results),
}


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


def show_results(
    runner: Runner, models: Sequence[str], flags: PolicyFlags = NO_POLICY_FLAGS
) -> None:
    """Show a run's results. The first screen comes last, since that is what stays in sight."""
    gate_results = runner.gate_results(overrides_of(runner.store, flags)).about(models)
    known = Registry(runner.store).all().values()
    specs = {
        version.spec
        for version in known
        if version.name in models and provider_of(version).is_asked
    }
    warn_of_answers(
        runner, [*models, *(version.name for version in known if version.spec in specs)]
    )
    if not gate_results.suite:
        show(Group(run_summary(results_of(corpora_of(gate_results)[0].data, models)), ""))
    show(first_screen(overview_of(gate_results)))
    if gate_results.suite:
        show(_suite_line(gate_results))
    report = report_under(runner, flags, None) if gate_results.flags else local_report(runner, None)
    say_where_flags_hold(gate_results)
    print(f"Report: {report}")


def say_where_flags_hold(gate_results: GateResults) -> None:
    if gate_results.flags:
        say(
            f"This is under {gate_results.flags}. `mmd3 gate`, `export gate` and `report` give "
            "the same verdict with the same flags. The Dagster UI and alerts follow [gate] in "
            "mmd3.toml."
        )


def show_gate(gate_results: GateResults, format: str, output: Path | None) -> int:
    """Show or write the verdict, and give its exit code. With a file, the text is shown too."""
    if format == "text" or (output and str(output) != "-"):
        show(Group(*_text(gate_results)))
    if format != "text":
        deliver(_GATE_WRITERS[format](gate_results), output)
    elif output and str(output) != "-":
        deliver(as_text(Group(*_text(gate_results))), output)
    say_where_flags_hold(gate_results)
    absent = [name for name in gate_results.models if name not in gate_results.results]
    if absent or not gate_results.models:
        who = f"{', '.join(absent)} has no" if absent else "no model has"
        where = "suite" if gate_results.suite else "corpus"
        say(f"Review: {who} current results on this {where}. Use `mmd3 run` or `mmd3 import`.")
    return gate_results.exit_code


def save_as_baseline(gate_results: GateResults, path: Path) -> None:
    model = _baseline_model(gate_results)
    replaced = read_baseline(path) if path.is_file() and path.stat().st_size else None
    corpora = [
        (data.evidence, data.policy, data.results.get(model) or Result(model=model))
        for data in (part.data for part in corpora_of(gate_results))
    ]
    saved = baseline_of(corpora, replaced)
    obstacle = _against_saving(gate_results, model, saved, replaced)
    if obstacle:
        warn(f"{path} was not written, since {obstacle}")
        return
    lacking = [part.title for part in gate_results.parts if model not in part.results]
    if lacking:
        warn(f"{model} has no results on {listed(lacking)}, so {path} guards nothing there.")
    deliver(saved.as_bytes(), path)
    doubt = baseline_doubt(gate_results.result(model))
    if doubt:
        warn(doubt)


def show_comparison(comparison: ModelComparison, format: str, output: Path | None) -> None:
    if format in _COMPARISON_WRITERS:
        deliver(_COMPARISON_WRITERS[format](comparison), output)
        return
    if format != "text":
        raise InputError(f"{output}: a comparison is written as text, JSON, Markdown or HTML.")
    parts: list[RenderableType] = []
    for grid in difference_grids(comparison):
        parts += [_fitted(grid), ""]
    parts += [plain(LEGEND, "dim"), "", _fitted(summary_grid(comparison)), ""]
    text = Group(*parts, *map(plain, conclusions(comparison)))
    if output:
        deliver(as_text(text), output)
    else:
        show(text)


def _suite_line(gate_results: GateResults) -> Text:
    return plain(f"Suite {gate_results.suite}: ", "bold") + verdict_word(gate_results.overall)


def _baseline_model(gate_results: GateResults) -> str:
    if len(gate_results.models) != 1 or gate_results.models[0] not in gate_results.results:
        raise InputError(
            "A baseline is one model's results. Name one with --model. Those that have results: "
            f"{listed(gate_results.results) or 'none'}."
        )
    return gate_results.models[0]


def _against_saving(
    gate_results: GateResults, model: str, saved: BaselineFile, replaced: BaselineFile | None
) -> str:
    """Why it may not be saved, or "". Saving must never let a drop pass the next time."""
    if gate_results.result(model).regressed:
        return f"{model} has regressed. To accept the drop, raise allowed_regression under [gate]."
    is_open = any(
        drop.verdict == "review"
        for part in corpora_of(gate_results)
        if part.data.policy.baseline and model in part.results
        for drop in part.results[model].of_kind("regression")
    )
    if is_open and not gate_results.result(model).is_signed_off:
        return "a drop from the baseline is not ruled out. To accept that, leave out --baseline."
    lost = [member.title for member in gate_results.missing if not member.advisory]
    if lost:
        return f"it would lack {listed(lost)}."
    gone = replaced.cover() - saved.cover() if replaced else ()
    if gone:
        return f"it would no longer cover {listed(gone)}. To accept that, delete it first."
    if (
        replaced
        and gate_results.result(model).is_unfinished
        and saved.answers() < replaced.answers()
    ):
        return f"{model} has fewer answers than it holds. Evaluate it in full, and save it then."
    return ""


def _text(gate_results: GateResults) -> Iterator[RenderableType]:
    for part in gate_results.parts:
        if not part.results.keys().isdisjoint(gate_results.models):
            if gate_results.suite:
                title = f"{part.title} (advisory)" if part.advisory else part.title
                yield plain(title, "bold underline")
            yield gate_summary(part, gate_results.models)
            yield ""
    yield first_screen(overview_of(gate_results))
    if gate_results.suite:
        notes = (sign_off_note(gate_results.result(name)) for name in gate_results.models)
        yield from map(plain, filter(None, notes))
        yield _suite_line(gate_results)


def _fitted(grid: Grid) -> Fitted:
    """The grid with long names on several lines, so that three models fit side by side."""

    def folded(heading: Heading, width: int) -> Heading:
        return heading._replace(text=fill(heading.text, width), note=fill(heading.note, width))

    narrow = Grid(grid.caption, grid.corner)
    for row in grid.rows:
        for column, figure in zip(grid.columns, grid.figures(row), strict=True):
            narrow.put(
                folded(row, 24), folded(column, 17), figure._replace(note=fill(figure.note, 17))
            )
    return Fitted(narrow)
