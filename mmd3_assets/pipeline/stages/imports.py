"""Store answers that were made elsewhere, as a model or a new version of one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from mmd3_assets.errors import InputError
from mmd3_assets.files import frames
from mmd3_assets.files.wording import listed, plural, shown
from mmd3_assets.models.providers import AnswersFromFile
from mmd3_assets.models.registry import Registry
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.answer_files import read_answers, read_suite_answers
from mmd3_assets.pipeline.import_commit import (
    ImportedTable,
    carry_out_imports,
    commit_import,
)
from mmd3_assets.pipeline.integrity import require_model_whole
from mmd3_assets.pipeline.stage import Output
from mmd3_assets.pipeline.stages.answers import (
    ANSWER_COLUMNS,
    answers_output,
    not_applicable,
    with_answers,
)
from mmd3_assets.pipeline.stages.questions import Problem, read_problem
from mmd3_assets.pipeline.workspace import Partition, Workspace, problem_key
from mmd3_assets.process.progress import LOGGER
from mmd3_assets.storage.lock import only_one_process
from mmd3_assets.tasks.task import TASKS

_QUESTION = ["clip_id", "question_hash"]


@dataclass(frozen=True)
class Import:
    version: ModelVersion
    problems: dict[str, list[str]]  # Those that the file answers, by corpus.
    notices: list[str]


class _ImportedCell(NamedTuple):
    work: Workspace
    key: str
    problem: Problem
    given: pd.DataFrame | None

    def __str__(self) -> str:
        return self.key.replace(".", " on ", 1)


def import_answers(
    works: Sequence[Workspace],
    path: Path,
    name: str,
    family: str = "",
    *,
    replace: bool = False,
    encoding: str = "",
) -> Import:
    """Nothing is stored unless the whole file can be read."""
    if not works:
        raise InputError("No corpus of the suite can be used, so nothing was imported.")
    cells, notices = _read(works, path, encoding)
    store = works[0].store
    with only_one_process(store.root):
        carry_out_imports(store)
        registry = Registry(store)
        wish = ModelVersion(name=name, family=family, kind=AnswersFromFile.kind, source=name)
        version = registry.named(wish)
        require_model_whole(store, version.id, is_replaced=replace)
        had = [c for c in cells if c.work.manifest(ImportedTable.name, version.id, c.key)]
        others = listed([cell for cell in had if cell.given is None])
        changed = 0 if replace else sum(_changed(cell, version) for cell in had)
        earlier = None
        if replace and had:
            notices.append(
                f"The earlier answers of {name} are discarded where this file has a cell."
            )
            if others:
                notices.append(f"It keeps those to {others}.")
        elif changed:
            earlier, version = registry.succession(version)
            notices.append(
                f"The file differs from what {name} said before in {plural(changed, 'answer')}, so "
                f"it is a new version. The earlier one is kept as {earlier.name}. To correct "
                "answers and make no version, import with --replace."
            )
            if others:
                notices.append(f"The new version has no answers yet to {others}.")
        answered = [cell for cell in cells if cell.given is not None]
        rows = {}
        for cell in answered:
            rows[cell.work.name, cell.key], said = _merged(cell, version, replace or bool(earlier))
            notices += said
        commit_import(store, version, earlier, rows, path)
    problems = {work.name: [cell.key for cell in answered if cell.work is work] for work in works}
    return Import(version, problems, notices)


def _merged(
    cell: _ImportedCell, version: ModelVersion, starts_anew: bool
) -> tuple[pd.DataFrame, list[str]]:
    """The rows to store for a cell that the file answers, and what to say about them."""
    rows = cell.given
    assert rows is not None
    notices = []
    if not starts_anew:
        stored = _stored(cell.work, (version.id, cell.key))
        if _is_full(stored, cell.problem) and not _is_full(rows, cell.problem):
            notices.append(
                f"{cell}: the file repeats part of the answers that {version.name} already has, "
                "so the full set was kept."
            )
        rows = pd.concat([stored, rows]).drop_duplicates(_QUESTION, keep="last")
        if 0 < len(stored) < len(rows):
            added = plural(len(rows) - len(stored), "answer")
            LOGGER.info("%s", f"{cell}: added {added} to the {len(stored):,} of {version.name}.")
    tested = cell.problem.in_split("test")
    missing = tested.loc[~tested["clip_id"].isin(tested.merge(rows[_QUESTION])["clip_id"])]
    if len(missing):
        notices.append(
            f"{cell} is missing {len(missing):,} of {len(tested):,} test answers, so it is "
            f"partial: {listed(missing['clip_id'].tolist())}."
        )
    return frames.table(rows.sort_values(_QUESTION), ANSWER_COLUMNS), notices


def behind_imports(work: Workspace) -> list[Partition]:
    """The cells whose imported answers have not reached their predictions yet."""
    models = Registry(work.store).by_id()
    problems = work.built_problems()
    cells: list[Partition] = []
    for imported in work.manifests(ImportedTable.name):
        model, problem = imported.key[2:]
        if model in models and problem in problems:
            scored = work.manifest("predictions", model, problem)
            if scored is None or scored.info["notes"].get("imported") != imported.digest:
                cells.append((model, problem))
    return cells


def imported_output(work: Workspace, cell: Partition) -> Output:
    """A test item without an answer counts as failed, so leaving it out cannot raise a score."""
    imported = work.manifest(ImportedTable.name, *cell)
    if imported is None:
        return not_applicable("No answers were imported for this task and subset.")
    given = _stored(work, cell)[[*_QUESTION, "raw", "status", "reason"]]
    rows = read_problem(work, cell[1]).items.merge(given, on=_QUESTION, how="left")
    rows = rows[rows["status"].notna() | (rows["split"] == "test")]
    rows = rows.fillna({"raw": "", "status": "failed", "reason": "not imported"})
    return answers_output(rows, imported=imported.digest)


def _read(
    works: Sequence[Workspace], path: Path, encoding: str
) -> tuple[list[_ImportedCell], list[str]]:
    """Every cell with the file's answers to it, and what to say about them."""
    problems = {
        w.corpus.name: {key: read_problem(w, key) for key in w.built_problems()} for w in works
    }
    questions = {
        name: pd.concat([problem.items for problem in by_key.values()], ignore_index=True)
        for name, by_key in problems.items()
    }
    if len(works) == 1:
        read = {name: read_answers(path, asked, encoding) for name, asked in questions.items()}
    else:
        read = read_suite_answers(path, questions, encoding)
    cells, notices = [], []
    for work in works:
        name = work.name
        given = {}
        if name in read:
            answers = read[name].answers.merge(
                questions[name][["subset", "task", *_QUESTION, "offered"]]
            )
            answers["raw"] = work.corpus.decoded(answers["answer"], answers["offered"])
            answers["reason"] = ""
            by_cell = answers.groupby(["task", "subset"])
            given = {problem_key(TASKS[task], subset): rows for (task, subset), rows in by_cell}
            notices += [*read[name].notices, *_no_choice(answers)]
        cells += [
            _ImportedCell(work, key, problem, given.get(key))
            for key, problem in problems[name].items()
        ]
    return cells, notices


def _no_choice(answers: pd.DataFrame) -> Iterator[str]:
    """Another coding of the labels would otherwise just look like a very bad model."""
    tasks = [name for name, task in TASKS.items() if task.has_labels or task.has_options]
    said = answers[answers["task"].isin(tasks) & (answers["raw"] != "")].assign(target="")
    read = with_answers(said)
    is_foreign = [
        answer not in offered
        for answer, offered in zip(read["answer"], read["offered"], strict=True)
    ]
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


def _changed(cell: _ImportedCell, version: ModelVersion) -> int:
    """Answers are compared as they are read, since a spreadsheet may have respelt them.

    An answer in place of a failure completes a version. A failure in place of an answer does not.
    """
    if cell.given is None:
        return 0
    stored = _stored(cell.work, (version.id, cell.key))[[*_QUESTION, "raw", "status"]]
    both = cell.given.merge(stored, on=_QUESTION, suffixes=("", "_was"))
    both = both[both["status_was"] != "failed"].assign(target="")
    now = with_answers(both)
    was = with_answers(both.assign(raw=both["raw_was"], status=both["status_was"]))
    return int(((now["answer"] != was["answer"]) | (now["status"] != was["status"])).sum())


def _is_full(rows: pd.DataFrame, problem: Problem) -> bool:
    tested = problem.items.loc[problem.items["split"] == "test", _QUESTION]
    return len(tested.merge(rows.loc[rows["status"] != "failed", _QUESTION])) == len(tested)
