"""Write the table that `mmd3 export` names. Most formats hold one piece of it at a time."""

import io
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Literal, get_args

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from mmd3_assets.cli.export_results import results_latex, results_markdown
from mmd3_assets.cli.options import ExportFormat
from mmd3_assets.console import deliver, say
from mmd3_assets.errors import InputError
from mmd3_assets.files.markup import latex_table, markdown_table, markdown_text
from mmd3_assets.files.wording import printable
from mmd3_assets.files.writing import render_table
from mmd3_assets.models.registry import Registry
from mmd3_assets.pipeline.options import narrowed
from mmd3_assets.pipeline.plan import PREDICTIONS
from mmd3_assets.pipeline.stages.questions import (
    EXPORTED_COLUMNS,
    Problem,
    exported_questions,
    read_problem,
)
from mmd3_assets.pipeline.workspace import Workspace, problems_of
from mmd3_assets.report.corpus.part import corpora_of
from mmd3_assets.report.corpus.results import results_of
from mmd3_assets.runner.outputs import replacing
from mmd3_assets.runner.runner import Runner
from mmd3_assets.runner.tables import UNDER_POLICY, Filters, table_of, tables_of
from mmd3_assets.runner.verdicts import PolicyFlags, chosen_models, warn_of_answers
from mmd3_assets.tasks.task import Task

_BY_SUFFIX: dict[str, ExportFormat] = {
    **{f".{name}": name for name in get_args(ExportFormat)},
    ".md": "markdown",
    ".tex": "latex",
}

_FileFormat = ExportFormat | Literal["guarded-csv"]
MOST_HELD_BYTES = 100 * 2**20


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
        with replacing(runner, output):
            deliver(_results(runner, models, format), output)
        return
    notice = " ".join(dict.fromkeys(work.corpus.notice for work in works if work.corpus.notice))
    is_file = output is not None and str(output) != "-"
    form: _FileFormat = "guarded-csv" if format == "csv" and is_file else format
    if name == "questions":
        pieces = runner.each(lambda work: _questions(runner, work, filters, chosen, models))
        with replacing(runner, output, EXPORTED_COLUMNS):
            deliver(_streamed(chain(*pieces), form, notice), output)
        runner.require_every_corpus()
        return
    frame = table_of(runner, name, filters)
    if frame.empty:
        say(f"The {name} table has no rows.")
    with replacing(runner, output, list(frame)):
        deliver(_rendered(frame, form, notice), output)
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
    models: Sequence[str],
) -> Iterable[pd.DataFrame]:
    if work.corpus.name not in chosen:
        return []
    subsets, tasks = chosen[work.corpus.name]
    runner.build(work, subsets)
    built = [subset for subset in subsets if filters.subsets or subset in work.built_subsets()]
    problems = (_unanswered(work, key, models) for key in problems_of(built, tasks))
    pieces = (piece for problem in problems for piece in exported_questions(problem, filters.split))
    return (p.assign(corpus=work.corpus.name) if runner.suite else p for p in pieces)


def _unanswered(work: Workspace, key: str, models: Sequence[str]) -> Problem:
    """The problem without the questions that every one of these models has answered."""
    problem = read_problem(work, key)
    is_missing = pd.Series(not models, problem.items.index)
    asked = problem.items["clip_id"] + problem.items["question_hash"]
    for model in models:
        cell = (PREDICTIONS.name, Registry(work.store).find(model).id, key)
        if not work.manifest(*cell):
            return problem
        answered = work.read(*cell).query("status != 'failed'")
        is_missing |= ~asked.isin(answered["clip_id"] + answered["question_hash"])
    return replace(problem, items=problem.items[is_missing])


def _results(runner: Runner, models: Sequence[str], format: ExportFormat) -> bytes:
    if format not in ("markdown", "latex"):
        raise InputError(
            "results is laid out as markdown or latex. Its data is in metrics and gaps."
        )
    gate_results = runner.gate_results()
    texts = []
    warn_of_answers(runner, models)
    for data in (part.data for part in corpora_of(gate_results)):
        results = results_of(data, models)
        title = data.corpus.title
        heading = f"## {markdown_text(title)}" if format == "markdown" else f"% {printable(title)}"
        if gate_results.suite:
            texts.append(heading + "\n")
        texts.append((results_markdown if format == "markdown" else results_latex)(results))
    return "\n".join(texts).encode()


def _rendered(frame: pd.DataFrame, format: _FileFormat, notice: str) -> bytes:
    head = f"{notice}\n\n" if notice else ""
    if format == "markdown":
        return f"{head}{markdown_table(frame)}\n".encode()
    if format == "latex":
        return f"{head}{latex_table(frame)}".encode()
    # A file travels without the messages of the command that wrote it.
    return render_table(frame.assign(notice=notice) if notice else frame, format)


def _streamed(pieces: Iterable[pd.DataFrame], format: _FileFormat, notice: str) -> Iterator[bytes]:
    """One file, in parts. The pieces have the same columns, and no title holds a line break."""
    if format == "parquet":
        yield from _parquet(piece.assign(notice=notice) if notice else piece for piece in pieces)
    elif format in ("csv", "guarded-csv", "jsonl"):
        for number, piece in enumerate(pieces):
            content = _rendered(piece, format, notice)
            yield content.partition(b"\n")[2] if number and format != "jsonl" else content
    else:
        yield _rendered(_held(pieces, format), format, notice)


def _parquet(pieces: Iterator[pd.DataFrame]) -> Iterator[bytes]:
    tables = (pa.Table.from_pandas(piece, preserve_index=False) for piece in pieces)
    first = next(tables, None)
    if first is None:
        return
    sink = io.BytesIO()
    with pq.ParquetWriter(sink, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
            yield _taken(sink)
    yield _taken(sink)


def _taken(sink: io.BytesIO) -> bytes:
    content = sink.getvalue()
    sink.seek(0)
    sink.truncate()
    return content


def _held(pieces: Iterable[pd.DataFrame], format: str) -> pd.DataFrame:
    held = []
    size = 0
    for piece in pieces:
        held.append(piece)
        size += piece.memory_usage(deep=True).sum()
        if size > MOST_HELD_BYTES:
            raise InputError(
                f"As {format}, these questions pass the limit of {MOST_HELD_BYTES // 2**20} MiB. "
                "Write csv, jsonl or parquet, or choose a --task or a --subset."
            )
    return pd.concat(held, ignore_index=True) if held else pd.DataFrame()
