"""Read the table that `mmd3 export` names, and write it."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import get_args

import pandas as pd

from mmd3_assets.cli.common.options import ExportFormat
from mmd3_assets.cli.export.rendering import Form, rendered, streamed
from mmd3_assets.console import deliver, say
from mmd3_assets.errors import InputError
from mmd3_assets.files.wording import printable
from mmd3_assets.pipeline.choices import narrowed
from mmd3_assets.pipeline.stages.questions import (
    exported_questions,
    read_problem,
)
from mmd3_assets.pipeline.workspace import Scope, Workspace, problems_of
from mmd3_assets.report.benchmark.exports import results_latex, results_markdown
from mmd3_assets.report.benchmark.results import results_of
from mmd3_assets.report.common.markup import markdown_text
from mmd3_assets.runner.runner import Runner
from mmd3_assets.runner.tables import UNDER_POLICY, Filters, table_of, tables_of
from mmd3_assets.runner.verdicts import PolicyFlags, chosen_models, warn_of_answers
from mmd3_assets.tasks.task import Task

_BY_SUFFIX: dict[str, ExportFormat] = {
    **{f".{name}": name for name in get_args(ExportFormat)},
    ".md": "markdown",
    ".tex": "latex",
}


def export_table(
    runner: Runner, name: str, filters: Filters, format: ExportFormat | None, output: Path | None
) -> None:
    works = runner.works
    _check_name(name, works, filters.policy)
    default: ExportFormat = "markdown" if name == "results" else "csv"
    format = format or _BY_SUFFIX.get(output.suffix.lower() if output else "", default)
    if format in ("parquet", "xlsx") and output is None and sys.stdout.isatty():
        raise InputError(f"{format} is not text. Give --output FILE.")
    chosen = narrowed(works, filters.subsets, filters.tasks)
    models = chosen_models(runner.store, filters.models)
    if name == "results":
        deliver(_results(runner, models, format), output)
        return
    notice = " ".join(dict.fromkeys(work.corpus.notice for work in works if work.corpus.notice))
    is_file = output is not None and str(output) != "-"
    form: Form = "guarded-csv" if format == "csv" and is_file else format
    if name == "questions":
        pieces = runner.each(lambda work: _questions(runner, work, filters, chosen))
        deliver(streamed(chain(*pieces), form, notice), output)
        runner.require_every_corpus()
        return
    if (frame := table_of(runner, name, filters)).empty:
        say(f"The {name} table has no rows.")
    deliver(rendered(frame, form, notice), output)
    runner.require_every_corpus()


def _check_name(name: str, works: Sequence[Workspace], flags: PolicyFlags) -> None:
    known = dict.fromkeys(table for work in works for table in tables_of(work))
    if works and name not in known:
        raise InputError(f"There is no table {name!r}. Choose from {', '.join(known)}.")
    if flags.given and name not in UNDER_POLICY:
        raise InputError(f"{flags} applies only to the tables gate and gaps.")


def _questions(
    runner: Runner,
    work: Workspace,
    filters: Filters,
    chosen: Mapping[str, tuple[list[str], list[Task]]],
) -> Iterable[pd.DataFrame]:
    if work.corpus.name not in chosen:
        return []
    subsets, tasks = chosen[work.corpus.name]
    runner.build(work, subsets)
    built = [subset for subset in subsets if filters.subsets or subset in work.built_subsets()]
    problems = (read_problem(work, key) for key in problems_of(built, tasks))
    pieces = (piece for one in problems for piece in exported_questions(one, Scope(filters.split)))
    return (p.assign(corpus=work.corpus.name) if runner.suite else p for p in pieces)


def _results(runner: Runner, models: Sequence[str], format: ExportFormat) -> bytes:
    if format not in ("markdown", "latex"):
        raise InputError(
            "results is laid out as markdown or latex. Its data is in metrics and gaps."
        )
    release, texts = runner.release(), []
    warn_of_answers(runner, models)
    for data in (part.data for part in release.parts):
        results = results_of(data.evidence, data.assessment, models)
        title = data.corpus.title
        heading = f"## {markdown_text(title)}" if format == "markdown" else f"% {printable(title)}"
        texts += [heading + "\n"] * bool(release.suite)
        texts.append((results_markdown if format == "markdown" else results_latex)(results))
    return "\n".join(texts).encode()
