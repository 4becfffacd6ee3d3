"""Read the table that `mmd3 export` names, and write it."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, get_args

import pandas as pd

from mmd3_assets.cli.common.choices import chosen_models, chosen_subsets, chosen_tasks
from mmd3_assets.cli.common.console import say
from mmd3_assets.cli.common.options import PolicyFlags
from mmd3_assets.cli.common.session import Session, warn_of
from mmd3_assets.cli.common.verdicts import judged_under
from mmd3_assets.cli.export.command import ExportFormat
from mmd3_assets.errors import InputError
from mmd3_assets.files.writing import markdown_table, render_table, write_file
from mmd3_assets.pipeline.plan import resting_on_answers, stages_of
from mmd3_assets.pipeline.stages.questions import (
    Candidates,
    Questions,
    exported_questions,
    read_problem,
)
from mmd3_assets.pipeline.stages.report import (
    Report,
    answer_findings,
    checks_table,
    read_assessment,
)
from mmd3_assets.pipeline.stages.results import read_evidence
from mmd3_assets.pipeline.workspace import Scope, Workspace, problems_of
from mmd3_assets.report.benchmark.exports import latex_table, results_latex, results_markdown
from mmd3_assets.report.benchmark.results import results_of
from mmd3_assets.vocabulary import EvaluatedSplit

_BY_SUFFIX: dict[str, ExportFormat] = {
    **{f".{name}": name for name in get_args(ExportFormat)},
    ".md": "markdown",
    ".tex": "latex",
}
_UNDER_POLICY = {"gate": "decisions", "gaps": "gaps"}


class Filters(NamedTuple):
    models: Sequence[str]
    subsets: Sequence[str]
    tasks: Sequence[str]
    split: EvaluatedSplit
    policy: PolicyFlags


def export_table(
    session: Session, name: str, filters: Filters, format: ExportFormat | None, output: Path | None
) -> None:
    work = session.work
    stored = {one.name: (stage, one) for stage in stages_of(work.corpus) for one in stage.exports}
    _check_name(name, [*stored, "checks", "questions", "results"], filters.policy)
    default: ExportFormat = "markdown" if name == "results" else "csv"
    format = format or _BY_SUFFIX.get(output.suffix.lower() if output else "", default)
    if format in ("parquet", "xlsx") and output is None and sys.stdout.isatty():
        raise InputError(f"{format} is not text. Give --output FILE.")
    subsets, tasks = chosen_subsets(work, filters.subsets), chosen_tasks(work, filters.tasks)
    models = chosen_models(work, filters.models)
    stage = stored[name][0] if name in stored else Questions() if name == "questions" else Report()
    of_answers = stage.name in resting_on_answers(work.corpus)
    needs_rewrites = not (of_answers or stage.axis == "given" or isinstance(stage, Candidates))
    session.build(subsets if needs_rewrites else ())
    if of_answers:
        session.score()
        warn_of(answer_findings(work, models))
    if name == "results":
        _deliver(_results(work, models, format), output)
        return
    if name == "questions":
        built = [subset for subset in subsets if filters.subsets or subset in work.built_subsets()]
        problems = (read_problem(work, key) for key in problems_of(built, tasks))
        frame = pd.concat([exported_questions(p, Scope(filters.split)) for p in problems])
    elif name == "checks":
        frame = checks_table(work).assign(offenders=lambda rows: rows["offenders"].map(" ".join))
    elif filters.policy.given:
        frame = getattr(judged_under(session, filters.policy).assessment, _UNDER_POLICY[name])
    else:
        frame = stage.exported(work, stored[name][1])
    wanted = {
        "model": models,
        "subset": filters.subsets and subsets,
        "task": filters.tasks and [task.name for task in tasks],
    }
    for column, values in wanted.items():
        if values and column in frame:
            is_for_all_tasks = (frame[column] == "") & (name == "items")
            frame = frame[frame[column].isin(values) | is_for_all_tasks]
    if of_answers:
        frame = frame.assign(corpus=work.corpus.name)
    if frame.empty:
        say(f"The {name} table has no rows.")
    _deliver(_render(frame, format, work.corpus.notice), output)


def _check_name(name: str, known: Sequence[str], flags: PolicyFlags) -> None:
    if name not in known:
        raise InputError(f"There is no table {name!r}. Choose from {', '.join(known)}.")
    if flags.given and name not in _UNDER_POLICY:
        raise InputError(f"{flags} applies only to the tables gate and gaps.")


def _results(work: Workspace, models: Sequence[str], format: ExportFormat) -> bytes:
    if format not in ("markdown", "latex"):
        raise InputError(
            "results is laid out as markdown or latex. Its data is in metrics and gaps."
        )
    results = results_of(read_evidence(work), read_assessment(work), models)
    return (results_markdown if format == "markdown" else results_latex)(results).encode()


def _render(frame: pd.DataFrame, format: ExportFormat, notice: str) -> bytes:
    head = notice and f"{notice}\n\n"
    if format == "markdown":
        return f"{head}{markdown_table(frame)}\n".encode()
    if format == "latex":
        return f"{head}{latex_table(frame)}".encode()
    # A file travels without the messages of the command that wrote it.
    return render_table(frame.assign(notice=notice) if notice else frame, format)


def _deliver(content: bytes, output: Path | None) -> None:
    if output is None or str(output) == "-":
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    else:
        write_file(output, content)
        say(f"Wrote {output}")
