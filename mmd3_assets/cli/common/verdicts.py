"""The gate's answer under a command's flags, in each form that a command gives it."""

from collections.abc import Iterator
from pathlib import Path

from rich.console import Group, RenderableType

from mmd3_assets.cli.common.results import suite_line
from mmd3_assets.console import as_text, deliver, say, show, warn
from mmd3_assets.errors import InputError
from mmd3_assets.files.wording import listed
from mmd3_assets.gate.baseline_file import BaselineFile, baseline_of, read_baseline
from mmd3_assets.gate.reasons import sign_off_note
from mmd3_assets.gate.result import Result
from mmd3_assets.report.benchmark.terminal import gate_summary
from mmd3_assets.report.benchmark.verdicts import verdicts_of
from mmd3_assets.report.common.terminal import first_screen, plain
from mmd3_assets.report.release.data import Release
from mmd3_assets.report.release.formats import gate_json, gate_junit, gate_markdown
from mmd3_assets.report.release.overview import overview_of

_GATE_WRITERS = {"json": gate_json, "markdown": gate_markdown, "junit": gate_junit}


def say_where_flags_hold(release: Release) -> None:
    if release.flags:
        say(
            f"This is under {release.flags}. `mmd3 gate`, `export gate` and `report` give the same "
            "verdict with the same flags. The Dagster UI and alerts follow [gate] in mmd3.toml."
        )


def show_gate(release: Release, format: str, output: Path | None) -> int:
    """With a file to write, the text is still shown."""
    if format == "text" or (output and str(output) != "-"):
        show(Group(*_text(release)))
    if format != "text":
        deliver(_GATE_WRITERS[format](release), output)
    elif output and str(output) != "-":
        deliver(as_text(Group(*_text(release))), output)
    say_where_flags_hold(release)
    absent = [name for name in release.models if name not in release.results]
    if absent or not release.models:
        who = f"{', '.join(absent)} has no" if absent else "no model has"
        where = "suite" if release.suite else "corpus"
        say(f"Review: {who} current results on this {where}. Use `mmd3 run` or `mmd3 import`.")
    return release.exit_code


def baseline_model(release: Release) -> str:
    if len(release.models) != 1 or release.models[0] not in release.results:
        raise InputError(
            "A baseline is one model's results. Name one with --model. Those that have results: "
            f"{listed(release.results) or 'none'}."
        )
    return release.models[0]


def save_as_baseline(release: Release, path: Path) -> None:
    model = baseline_model(release)
    replaced = read_baseline(path) if path.is_file() and path.stat().st_size else None
    corpora = [
        (data.evidence, data.policy, data.results.get(model) or Result(model=model))
        for data in (part.data for part in release.parts)
    ]
    saved = baseline_of(corpora, replaced)
    if obstacle := _against_saving(release, model, saved, replaced):
        warn(f"{path} was not written, since {obstacle}")
        return
    if lacking := [part.title for part in release.parts if model not in part.decisions]:
        warn(f"{model} has no results on {listed(lacking)}, so {path} guards nothing there.")
    deliver(saved.as_bytes(), path)


def _against_saving(
    release: Release, model: str, saved: BaselineFile, replaced: BaselineFile | None
) -> str:
    """Saving must never be the way by which a drop passes the next time."""
    if release.result(model).regressed:
        return f"{model} has regressed. To accept the drop, raise allowed_regression under [gate]."
    is_open = any(
        one.slice.kind == "regression"
        and one.row.verdict == "review"
        and one.part.data.policy.baseline
        for one in release.rulings(model)
    )
    if is_open and not release.result(model).is_signed_off:
        return "a drop from the baseline is not ruled out. To accept that, leave out --baseline."
    if lost := [one.title for one in release.missing if not one.advisory]:
        return f"it would lack {listed(lost)}."
    if replaced and (gone := replaced.cover() - saved.cover()):
        return f"it would no longer cover {listed(gone)}. To accept that, delete it first."
    return ""


def _text(release: Release) -> Iterator[RenderableType]:
    for part in release.parts:
        if not part.decisions.keys().isdisjoint(release.models):
            yield from [plain(part.title + " (advisory)" * part.advisory, "bold underline")] * bool(
                release.suite
            )
            yield gate_summary(verdicts_of(part.data, release.models))
            yield ""
    yield first_screen(overview_of(release), with_table=bool(release.suite))
    if release.suite:
        notes = (sign_off_note(release.result(name)) for name in release.models)
        yield from map(plain, filter(None, notes))
        yield suite_line(release)
