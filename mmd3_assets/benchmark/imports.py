"""Answers that were made elsewhere become a model like any other."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from mmd3_assets.benchmark.answers import ANSWER_COLUMNS, answers_output, not_applicable
from mmd3_assets.benchmark.bench import Bench, Partition, problem_key, problems_of
from mmd3_assets.benchmark.questions import Problem, read_problem
from mmd3_assets.benchmark.stage import Output
from mmd3_assets.frames import table
from mmd3_assets.hashing import file_digest
from mmd3_assets.models.registry import Registry, partition_key
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.tasks.imports import read_answers

IMPORTED = "imported_answers"


@dataclass(frozen=True)
class Import:
    version: ModelVersion
    problems: list[str]
    notices: list[str]


def import_answers(bench: Bench, path: Path, name: str, family: str = "") -> Import:
    """Nothing is stored unless the whole file can be read."""
    problems = {key: read_problem(bench, key) for key in problems_of(bench.built_subsets())}
    questions = pd.concat([problem.items for problem in problems.values()], ignore_index=True)
    answers, notices = read_answers(path, questions)
    version = Registry(bench.store).add(
        ModelVersion(name=name, family=family, kind="import", source=name)
    )
    hashes = questions[["subset", "task", "clip_id", "question_hash"]]
    answers = answers.rename(columns={"answer": "raw"}).assign(reason="").merge(hashes)
    covered = []
    for (task, subset), rows in answers.groupby(["task", "subset"]):
        key = problem_key(task, subset)
        cell = (partition_key(version.name), key)
        covered.append(key)
        earlier = _current_rows(bench, cell, problems[key])
        if not _is_full(rows, problems[key]):
            if _is_full(earlier, problems[key]):
                notices.append(
                    f"{subset} {task}: the file has only part of the answers, so the full set "
                    f"that {name} already has was kept. Import under another name to see both."
                )
                continue
            rows = pd.concat([earlier[~earlier["clip_id"].isin(rows["clip_id"])], rows])
        bench.store.tables.write(
            (bench.corpus.name, IMPORTED, *cell),
            {"rows": table(rows.sort_values("clip_id"), ANSWER_COLUMNS)},
            inputs=file_digest(path),
            info={"file": path.name, "sources": [], "findings": []},
        )
    return Import(version, covered, notices)


def imported_output(bench: Bench, cell: Partition) -> Output:
    """A test item without an answer counts as failed, so leaving it out cannot raise a score."""
    if bench.manifest(IMPORTED, *cell) is None:
        return not_applicable("No answers were imported for this task and subset.")
    problem = read_problem(bench, cell[1])
    given = _current_rows(bench, cell, problem)[["clip_id", "raw", "status", "reason"]]
    rows = problem.items.merge(given, on="clip_id", how="left")
    rows = rows[rows["status"].notna() | (rows["split"] == "test")]
    return answers_output(rows.fillna({"raw": "", "status": "failed", "reason": "not imported"}))


def _current_rows(bench: Bench, cell: Partition, problem: Problem) -> pd.DataFrame:
    if bench.manifest(IMPORTED, *cell) is None:
        return table([], ANSWER_COLUMNS)
    return bench.read(IMPORTED, *cell).merge(problem.items[["clip_id", "question_hash"]])


def _is_full(rows: pd.DataFrame, problem: Problem) -> bool:
    tested = problem.items.loc[problem.items["split"] == "test", "clip_id"]
    return bool(tested.isin(rows.loc[rows["status"] != "failed", "clip_id"]).all())
