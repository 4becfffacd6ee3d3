"""`mmd3 export`."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import pandas as pd

from mmd3_assets.benchmark.bench import Bench, Scope, problems_of
from mmd3_assets.benchmark.questions import exported_questions, read_problem
from mmd3_assets.benchmark.reporting import (
    answer_findings,
    checks_table,
    read_assessment,
    read_games,
)
from mmd3_assets.benchmark.results import read_edits, read_evidence
from mmd3_assets.cli.choices import chosen_models, chosen_subsets, chosen_tasks
from mmd3_assets.cli.commands import ExportFormat
from mmd3_assets.cli.console import say
from mmd3_assets.cli.session import Session, warn_of
from mmd3_assets.errors import InputError
from mmd3_assets.files.writing import markdown_table, render_table, write_file
from mmd3_assets.report.exports import results_latex, results_markdown
from mmd3_assets.report.latex import latex_table
from mmd3_assets.report.results import results_of
from mmd3_assets.vocabulary import SAMPLE_NOTICE, EvaluatedSplit

Reader = Callable[[Bench], pd.DataFrame]

_OF_GIVEN_SUBSETS: dict[str, Reader] = {
    "games": read_games,
    "candidates": lambda bench: bench.read("candidates"),
}
_OF_ALL_SUBSETS: dict[str, Reader] = {
    "items": Bench.items,
    "stats": lambda bench: bench.read("stats"),
    "edits": read_edits,
    "feature_rates": lambda bench: bench.read("feature_rates"),
}
_OF_ANSWERS: dict[str, Reader] = {
    "predictions": lambda bench: bench.read("scores"),
    "metrics": lambda bench: bench.read("metrics"),
    "gaps": lambda bench: bench.read("gaps"),
    "confounds": lambda bench: bench.read("gaps", part="confounds"),
    "feature_effects": lambda bench: bench.read("gaps", part="feature_effects"),
    "tuning_effects": lambda bench: bench.read("gaps", part="tuning_effects"),
    "seed_spread": lambda bench: bench.read("gaps", part="seed_spread"),
    "gate": lambda bench: bench.read("gate"),
    "errors": lambda bench: bench.read("error_analysis"),
    "checks": lambda bench: checks_table(bench).pipe(_with_offenders_as_text),
}
_READERS = {**_OF_GIVEN_SUBSETS, **_OF_ALL_SUBSETS, **_OF_ANSWERS}
TABLES = (*_READERS, "questions", "results")

_BY_SUFFIX: dict[str, ExportFormat] = {
    **{f".{name}": name for name in get_args(ExportFormat)},
    ".md": "markdown",
    ".tex": "latex",
}


@dataclass(frozen=True)
class Filters:
    models: Sequence[str]
    subsets: Sequence[str]
    tasks: Sequence[str]
    split: EvaluatedSplit


def export_table(
    session: Session, name: str, filters: Filters, format: ExportFormat | None, output: Path | None
) -> None:
    bench = session.bench
    if name not in TABLES:
        raise InputError(f"There is no table {name!r}. Choose from {', '.join(TABLES)}.")
    default: ExportFormat = "markdown" if name == "results" else "csv"
    format = format or _BY_SUFFIX.get(output.suffix.lower() if output else "", default)
    if format in ("parquet", "xlsx") and output is None and sys.stdout.isatty():
        raise InputError(f"{format} is not text. Give --output FILE.")
    subsets, tasks = chosen_subsets(bench, filters.subsets), chosen_tasks(filters.tasks)
    models = chosen_models(bench, filters.models)
    session.build(subsets if name in (*_OF_ALL_SUBSETS, "questions") else ())
    if name in (*_OF_ANSWERS, "results"):
        session.score()
        warn_of(answer_findings(bench))
    if name == "results":
        _deliver(_results(bench, models, format), output)
        return
    if name == "questions":
        built = [subset for subset in subsets if filters.subsets or subset in bench.built_subsets()]
        problems = (read_problem(bench, key) for key in problems_of(built, tasks))
        frame = pd.concat([exported_questions(p, Scope(filters.split)) for p in problems])
    else:
        frame = _READERS[name](bench)
    wanted = {
        "model": models,
        "subset": filters.subsets and subsets,
        "task": filters.tasks and tasks,
    }
    for column, values in wanted.items():
        if values and column in frame:
            frame = frame[frame[column].isin(values)]
    if frame.empty:
        say(f"The {name} table has no rows.")
    _deliver(_render(frame, format, demonstration=bench.corpus.demonstration), output)


def _with_offenders_as_text(checks: pd.DataFrame) -> pd.DataFrame:
    return checks.assign(offenders=checks["offenders"].map(" ".join))


def _results(bench: Bench, models: Sequence[str], format: ExportFormat) -> bytes:
    if format not in ("markdown", "latex"):
        raise InputError(
            "results is laid out as markdown or latex. Its data is in metrics and gaps."
        )
    results = results_of(read_evidence(bench), read_assessment(bench), models)
    return (results_markdown if format == "markdown" else results_latex)(results).encode()


def _render(frame: pd.DataFrame, format: ExportFormat, *, demonstration: bool) -> bytes:
    notice = f"{SAMPLE_NOTICE}\n\n" if demonstration else ""
    if format == "markdown":
        return f"{notice}{markdown_table(frame)}\n".encode()
    if format == "latex":
        return f"{notice}{latex_table(frame)}".encode()
    # A file travels without the messages of the command that wrote it.
    return render_table(frame.assign(notice=SAMPLE_NOTICE) if demonstration else frame, format)


def _deliver(content: bytes, output: Path | None) -> None:
    if output is None or str(output) == "-":
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    else:
        write_file(output, content)
        say(f"Wrote {output}")
