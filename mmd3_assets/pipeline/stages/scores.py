"""Every model's answers in one table, scored against the targets."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from mmd3_assets.checks.answers import ANSWER_CHECKS, check_answers
from mmd3_assets.checks.finding import Check, Finding
from mmd3_assets.checks.tuning import check_leaks, is_among
from mmd3_assets.errors import WorkError
from mmd3_assets.files.frames import Columns, flags, table, text
from mmd3_assets.models.registry import Registry
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.integrity import require_whole
from mmd3_assets.pipeline.stage import Export, Items, Output, Reads, Stage, findings_of, preview
from mmd3_assets.pipeline.stages.adapters import Adapters
from mmd3_assets.pipeline.stages.answers import ANSWER_COLUMNS, with_answers
from mmd3_assets.pipeline.stages.grades import GRADE_COLUMNS, Grades
from mmd3_assets.pipeline.stages.imports import behind_imports
from mmd3_assets.pipeline.stages.predictions import Predictions
from mmd3_assets.pipeline.stages.questions import Questions, read_problem, under_current_ids
from mmd3_assets.pipeline.stages.training_sets import (
    TrainingSet,
    circles_of,
    holds_out_speakers,
    seen_items,
    training_record,
    training_set,
)
from mmd3_assets.pipeline.stages.tuned_predictions import TunedPredictions
from mmd3_assets.pipeline.workspace import Partition, Workspace, problem_key, split_problem
from mmd3_assets.reviews.grading import in_drawn_order, sampled_grades, stored_grades
from mmd3_assets.stats.evidence import (
    MISMATCHED_GRADE,
    PEOPLES_GRADE,
    SEEN_COLUMNS,
    WAITING_GRADE,
    CellKey,
)
from mmd3_assets.storage.copies import CELL_TABLES
from mmd3_assets.tasks.metric import ACCURACY, Metric
from mmd3_assets.tasks.task import TASKS, Task

ANSWERS_CURRENT = Check("answers_current", "Every answer is to a question as it stands now.")

# The questions of a task on a subset, with its own candidates or the shared ones.
_Questions = Callable[[Task, str, bool], pd.DataFrame]
_OF_CELLS = (Predictions.name, TunedPredictions.name, Grades.name)
_CELL_COLUMNS = {**text("model tuned_on"), **flags("own"), **ANSWER_COLUMNS}
_SCORED_COLUMNS = {
    **text("model tuned_on subset task clip_id raw answer status"),
    **flags("correct"),
    **text("reason"),
    **flags("unclear"),
}


def _has_sound_adapter(work: Workspace, _: Partition, cell: Partition) -> bool:
    """Whether it passed its checks. One that leaked must not stop every other model's results."""
    adapter = work.manifest(Adapters.name, *cell)
    if adapter is None or not adapter.info["rows"]:
        return False
    return all(finding.passed or not finding.blocking for finding in findings_of(adapter))


def _is_graded(work: Workspace, _: Partition, cell: Partition) -> bool:
    """Grades by another judge, or of other replies, count for nothing."""
    return work.corpus.judge is not None and Grades().is_current(work, cell)


class Scores(Stage):
    """Every answer, with its score on each of its task's metrics."""

    name = "scores"
    reads = (
        Reads(Predictions),
        Reads(TunedPredictions, only=_has_sound_adapter),
        Reads(Grades, only=_is_graded),
        Reads(Questions),
        Reads(Items),
    )
    checks = (*ANSWER_CHECKS, ANSWERS_CURRENT)
    exports = (Export("predictions"),)

    def inputs(self, work: Workspace, partition: Partition) -> object:
        versions = Registry(work.store).by_id()
        cells = self.sources(work, partition)
        names = [versions[table[1]].name for table in cells if table[0] in CELL_TABLES]
        adapters = (version for version in versions.values() if version.adapter)
        trainings = [training_record(work.store, version) for version in adapters]
        judge = work.corpus.judge
        return names, trainings, judge and (judge.criterion, stored_grades(work.store, work.corpus))

    def ensure(self, work: Workspace, partitions: Sequence[Partition]) -> None:
        require_current(work)
        super().ensure(work, partitions)

    def of_models(
        self, work: Workspace, ids: Collection[str], metrics: Collection[Metric]
    ) -> dict[str, pd.DataFrame]:
        """The parts of this table for some models and metrics alone, which nothing stores."""
        handed = {
            stage: {
                partition: manifest
                for partition, manifest in manifests.items()
                if stage not in _OF_CELLS or partition[0] in ids
            }
            for stage, manifests in self.handed(work, [()]).items()
        }
        return _parts(replace(work, handed=handed), metrics)

    def make(self, work: Workspace, partition: Partition) -> Output:
        parts = _parts(work, work.corpus.metrics.values())
        rows, outdated = parts["rows"], parts["outdated"]
        return Output(
            parts,
            findings=check_scores(rows, outdated),
            facts={"answers": len(rows), "models": rows["model"].nunique()},
            previews={"preview": preview(rows.drop(columns=["raw", "reason"]))},
            notes={"models": rows["model"].unique().tolist()},
        )


def require_current(work: Workspace) -> None:
    """Refuse damaged or unfinished answers. No command has checked them for a run from the UI."""
    require_whole(work.store, [work.corpus.name], with_parts=False)
    cells = behind_imports(work)
    if cells:
        raise WorkError(
            f"{work.title((Predictions.name, *cells[0]))} is behind its imported answers. "
            "Materialize it first, or run `mmd3 gate`."
        )


def check_scores(rows: pd.DataFrame, outdated: pd.DataFrame) -> list[Finding]:
    return [*check_answers(rows), _check_current(outdated)]


class _Cell(NamedTuple):
    version: ModelVersion
    tuned_on: str
    task: Task
    rows: pd.DataFrame
    seen: pd.DataFrame | None  # The items that its adapter knows from training, with `learnt`.


def _parts(work: Workspace, metrics: Collection[Metric]) -> dict[str, pd.DataFrame]:
    @cache
    def questions(task: Task, subset: str, own: bool) -> pd.DataFrame:
        return read_problem(work, problem_key(task, subset), own_candidates=own).items

    answers, seen = _answers(work, questions)
    current, outdated = _with_targets(answers, questions)
    read = with_answers(current)
    is_free = work.corpus.tasks[0].is_free
    rows = _of_free_replies(work, read) if is_free else _scored(work, read, metrics)
    return {"rows": rows, "outdated": outdated[[*CellKey._fields, "clip_id"]], "seen": seen}


def _answers(work: Workspace, questions: _Questions) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Every cell's answers, and the items that its adapter has seen."""
    cells = [*_plain_cells(work, questions), *_tuned_cells(work, questions)]
    answers = _stacked([(cell, cell.rows) for cell in cells], _CELL_COLUMNS)
    seen = _stacked([(cell, cell.seen) for cell in cells if cell.seen is not None], SEEN_COLUMNS)
    return answers, seen


def _stacked(frames: Sequence[tuple[_Cell, pd.DataFrame]], columns: Columns) -> pd.DataFrame:
    """The frames as one table, in which each row names its cell."""
    if not frames:
        return table([], columns)
    names = pd.DataFrame(
        {
            "model": cell.version.name,
            "tuned_on": cell.tuned_on,
            "task": cell.task.name,
            "own": cell.version.protocol.candidates == "own",
        }
        for cell, _ in frames
    )
    names = names.loc[names.index.repeat([len(frame) for _, frame in frames])]
    rows = pd.concat((frame for _, frame in frames), ignore_index=True)
    return table(rows.assign(**names.reset_index(drop=True)), columns)


def _plain_cells(work: Workspace, questions: _Questions) -> Iterator[_Cell]:
    """The untuned cells. A user's own adapter counts only on test items that it has not seen."""
    models = Registry(work.store).by_id()
    items = work.items()
    for key, problem in work.in_use(Predictions):
        version = models[key]
        task, subset = split_problem(problem)
        rows = _as_asked_now(work.read(Predictions.name, key, problem), version, task, questions)
        seen = None
        if version.adapter:
            rows = rows[~is_among(rows, items[items["split"] != "test"])]
            seen = seen_items(work, version, task, items).assign(learnt=False)
            seen = seen[seen["subset"] == subset]
            is_new = ~is_among(rows, seen)
            # With nothing left the answers stay, so that the gate can say why they cannot pass.
            rows = rows[is_new] if is_new.any() else rows
        yield _Cell(version, "", task, rows, seen)


def _as_asked_now(
    rows: pd.DataFrame, version: ModelVersion, task: Task, questions: _Questions
) -> pd.DataFrame:
    is_own = version.protocol.candidates == "own"
    asked = [questions(task, subset, is_own) for subset in rows["subset"].unique()]
    return under_current_ids(rows, pd.concat(asked, ignore_index=True)) if asked else rows


def _scored(work: Workspace, answers: pd.DataFrame, metrics: Collection[Metric]) -> pd.DataFrame:
    """The answers with their further metrics: NaN with no answer, or where the task lacks one."""
    rows = table(answers, _SCORED_COLUMNS)
    for metric in (metric for metric in work.corpus.metrics.values() if metric is not ACCURACY):
        tasks = [task.name for task in work.corpus.tasks if task.has(metric)]
        applies = (answers["task"].isin(tasks) & metric.applies(answers)).to_numpy(bool)
        scores = np.full(len(rows), np.nan)
        if metric in metrics:
            scores[applies] = metric.score(answers[applies], work.store)
        rows.insert(rows.columns.get_loc("reason"), metric.column, scores)
    return rows


def _of_free_replies(work: Workspace, answers: pd.DataFrame) -> pd.DataFrame:
    """The scored replies, with the grades of the judge and of people."""
    names = {key: version.name for key, version in Registry(work.store).by_id().items()}
    frames = [
        work.read(Grades.name, model, problem).assign(
            model=names[model], subset=split_problem(problem)[1]
        )
        for model, problem in work.in_use(Grades)
    ]
    grades = table(pd.concat(frames) if frames else [], {**text("model subset"), **GRADE_COLUMNS})
    texts = work.items()[["subset", "clip_id", "text"]]
    answers = answers.merge(grades, how="left").merge(texts, how="left")
    known = stored_grades(work.store, work.corpus)
    of_people: dict[str, pd.Series | float] = dict.fromkeys((PEOPLES_GRADE, WAITING_GRADE), np.nan)
    if known:
        drawn = in_drawn_order(answers, work.corpus)
        sampled = sampled_grades(drawn, known)
        waiting = drawn["id"].map(known).astype(float).where(sampled.isna())
        of_people = {PEOPLES_GRADE: sampled, WAITING_GRADE: waiting}
    rows = _scored(work, answers, work.corpus.metrics.values())
    main = work.corpus.main_metric
    return rows.assign(
        correct=main.is_good(rows[main.column].to_numpy(float)),
        grade=answers["grade"],
        grade_reason=answers["grade_reason"].fillna(""),
        **of_people,
        **{MISMATCHED_GRADE: answers[MISMATCHED_GRADE]},
    )


def _with_targets(
    answers: pd.DataFrame, questions: _Questions
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The answers whose question is unchanged, with its target, and the others."""
    keys = ["subset", "task", "own", "clip_id", "question_hash"]
    problems = answers[keys[:3]].drop_duplicates().itertuples(index=False)
    frames = [
        questions(TASKS[task], subset, is_own).assign(own=is_own)
        for subset, task, is_own in problems
    ]
    asked = pd.concat(frames) if frames else answers.assign(target="", offered=None)
    joined = answers.merge(asked[[*keys, "target", "offered"]], on=keys, how="left")
    return joined[joined["target"].notna()], joined[joined["target"].isna()]


def _check_current(outdated: pd.DataFrame) -> Finding:
    if outdated.empty:
        return Finding(ANSWERS_CURRENT.name, True, "Every answer is to a current question.")
    message = (
        f"{len(outdated)} answers of {', '.join(outdated['model'].unique())} are left out, since "
        "their questions, the way to ask them or their training data have changed. Run or import "
        "these models again."
    )
    return Finding(ANSWERS_CURRENT.name, False, message, sorted(set(outdated["clip_id"])))


def _tuned_cells(work: Workspace, questions: _Questions) -> Iterator[_Cell]:
    """The adapters' cells. An answer that no longer counts loses its hash, and so is outdated.

    It counts while its item is a test item and its adapter's data is what training would use now.
    """
    cells = work.in_use(TunedPredictions)
    if not cells:
        return
    models = Registry(work.store).by_id()
    items = work.items()
    for model, problem in cells:
        version = models[model]
        manifest = work.required(TunedPredictions.name, model, problem)
        recipe = version.protocol.tuning
        if recipe:
            now = training_set(work, version, recipe, problem, items)
            holds = now.data.fingerprint == manifest.info["notes"]["adapter"]["data"]
            holds = holds and check_leaks(now.items, now.corpus).passed
            rows = work.read(TunedPredictions.name, model, problem)
            task, tuned_on = split_problem(problem)
            rows = rows[rows["subset"].isin(work.built_subsets())]
            rows = _as_asked_now(rows, version, task, questions)
            counts = is_among(rows, now.corpus[now.corpus["split"] == "test"]) & holds
            rows = rows.assign(question_hash=rows["question_hash"].where(counts, ""))
            yield _Cell(version, tuned_on, task, rows, _speakers_seen(work, version, now))


def _speakers_seen(
    work: Workspace, version: ModelVersion, training: TrainingSet
) -> pd.DataFrame | None:
    """The items of the speakers that this training used, or that are kept for any other."""
    if not holds_out_speakers(work, version):
        return None
    items = training.corpus
    circles = circles_of(work, items)
    is_seen = circles.isin(circles[is_among(items, training.items)]) | (items["split"] != "test")
    trained = training.items[training.items["use"] == "train"]
    return items.assign(learnt=is_among(items, trained))[is_seen]
