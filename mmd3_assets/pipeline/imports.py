"""Answers that were made elsewhere become a model, or a new version of one."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from mmd3_assets import frames
from mmd3_assets.files.wording import listed, plural, shown
from mmd3_assets.hashing import file_digest
from mmd3_assets.models.registry import ModelVersion, Registry, partition_key
from mmd3_assets.pipeline.answer_files import read_answers
from mmd3_assets.pipeline.answers import (
    ANSWER_COLUMNS,
    answers_output,
    not_applicable,
    with_answers,
)
from mmd3_assets.pipeline.import_versions import ImportedTable, finish_keeping, keep_as_earlier
from mmd3_assets.pipeline.stage import Output
from mmd3_assets.pipeline.stages.questions import Problem, read_problem
from mmd3_assets.pipeline.workspace import Partition, Workspace, problem_key
from mmd3_assets.tasks.task import TASKS

_QUESTION = ["clip_id", "question_hash"]


@dataclass(frozen=True)
class Import:
    version: ModelVersion
    problems: dict[str, list[str]]  # Those that have changed, by model.
    notices: list[str]


def import_answers(
    work: Workspace, path: Path, name: str, family: str = "", *, replace: bool = False
) -> Import:
    """Nothing is stored unless the whole file can be read."""
    problems = {key: read_problem(work, key) for key in work.built_problems()}
    given, notices = _read(work, path, problems)
    registry, model = Registry(work.store), partition_key(name)
    wanted = ModelVersion(name=name, family="", kind="import", source=name)
    version = registry.named(wanted)
    finish_keeping(work.store, version)
    had = [key for key in problems if work.manifest(ImportedTable.name, model, key)]
    changed = sum(_changed(rows, _stored(work, (model, key))) for key, rows in given.items())
    others = listed([key.replace(".", " on ", 1) for key in had if key not in given])
    made = {name: list(given)}
    if replace and had:
        notices.append(f"The earlier answers of {name} are discarded where this file has a cell.")
        notices += [f"It keeps those to {others}."] if others else []
    elif changed:
        earlier = keep_as_earlier(work.store, version)
        made |= {earlier.name: had} if registry.get(earlier.name) else {}
        notices.append(
            f"The file differs from what {name} said before in {plural(changed, 'answer')}, so it "
            f"is a new version. The earlier one is kept as {earlier.name}. To correct answers and "
            "make no version, import with --replace."
        )
        notices += [f"The new version has no answers yet to {others}."] if others else []
    version = registry.add(wanted.model_copy(update={"family": family}))
    for key, rows in given.items():
        if not replace:
            was_full = _is_full(earlier_rows := _stored(work, (model, key)), problems[key])
            if was_full and not _is_full(rows, problems[key]):
                notices.append(
                    f"{key.replace('.', ' on ', 1)}: the file repeats part of the answers that "
                    f"{name} already has, so the full set was kept."
                )
            rows = _merged(earlier_rows, rows)
        work.store.tables.write(
            (work.corpus.name, ImportedTable.name, model, key),
            {"rows": frames.table(rows.sort_values(_QUESTION), ANSWER_COLUMNS)},
            inputs=file_digest(path),
            info={"file": path.name, "sources": [], "findings": []},
        )
    return Import(version, made, notices)


def imported_output(work: Workspace, cell: Partition) -> Output:
    """A test item without an answer counts as failed, so leaving it out cannot raise a score."""
    if work.manifest(ImportedTable.name, *cell) is None:
        return not_applicable("No answers were imported for this task and subset.")
    given = _stored(work, cell)[[*_QUESTION, "raw", "status", "reason"]]
    rows = read_problem(work, cell[1]).items.merge(given, on=_QUESTION, how="left")
    rows = rows[rows["status"].notna() | (rows["split"] == "test")]
    return answers_output(rows.fillna({"raw": "", "status": "failed", "reason": "not imported"}))


def _read(
    work: Workspace, path: Path, problems: Mapping[str, Problem]
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """The file's answers by problem, and what to say about them."""
    questions = pd.concat([problem.items for problem in problems.values()], ignore_index=True)
    answers, notices = read_answers(path, questions)
    answers = answers.merge(questions[["subset", "task", *_QUESTION, "offered"]])
    answers["raw"] = work.corpus.decoded(answers["answer"], answers["offered"])
    answers["reason"] = ""
    cells = answers.groupby(["task", "subset"])
    by_problem = {problem_key(TASKS[task], subset): rows for (task, subset), rows in cells}
    return by_problem, [*notices, *_no_choice(answers)]


def _no_choice(answers: pd.DataFrame) -> Iterator[str]:
    """Another coding of the labels would otherwise just look like a very bad model."""
    tasks = [name for name, task in TASKS.items() if task.has_labels or task.has_options]
    said = answers[answers["task"].isin(tasks) & (answers["raw"] != "")].assign(target="")
    read = with_answers(said)
    is_foreign = [a not in own for a, own in zip(read["answer"], read["offered"], strict=True)]
    if any(is_foreign):
        commonest = [shown(raw) for raw in read["raw"][is_foreign].value_counts().index[:5]]
        yield (
            f"{sum(is_foreign):,} of {len(answers):,} answers are none of the labels or options, "
            f"and count as wrong. The commonest are {', '.join(commonest)}."
        )


def _stored(work: Workspace, cell: Partition) -> pd.DataFrame:
    """Also the answers to questions that have since changed."""
    if work.manifest(ImportedTable.name, *cell) is None:
        return frames.table([], ANSWER_COLUMNS)
    return work.read(ImportedTable.name, *cell)


def _changed(rows: pd.DataFrame, stored: pd.DataFrame) -> int:
    """Answers are compared as they are read, since a spreadsheet may have respelt them."""
    both = rows.merge(stored[[*_QUESTION, "raw", "status"]], on=_QUESTION, suffixes=("", "_was"))
    both = both[(both["status"] != "failed") & (both["status_was"] != "failed")].assign(target="")
    now = with_answers(both)
    was = with_answers(both.assign(raw=both["raw_was"], status=both["status_was"]))
    return int(((now["answer"] != was["answer"]) | (now["status"] != was["status"])).sum())


def _merged(stored: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """A failure never displaces an answer."""
    both = pd.concat([stored, rows], ignore_index=True)
    both = both.sort_values("status", key=lambda status: status != "failed", kind="stable")
    return both.drop_duplicates(_QUESTION, keep="last")


def _is_full(rows: pd.DataFrame, problem: Problem) -> bool:
    tested = problem.items.loc[problem.items["split"] == "test", _QUESTION]
    return len(tested.merge(rows.loc[rows["status"] != "failed", _QUESTION])) == len(tested)
