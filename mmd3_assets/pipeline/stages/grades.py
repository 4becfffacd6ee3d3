"""A judge's grades of a model's free replies, one cell for each subset."""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from mmd3_assets.errors import InputError
from mmd3_assets.files.frames import numbers, table, text
from mmd3_assets.models.asking import (
    Model,
    Reply,
    Request,
    ask,
    forget_replies,
    stored_replies,
    unanswered,
)
from mmd3_assets.models.functions import FunctionModel
from mmd3_assets.models.hosted.usage import Usage
from mmd3_assets.models.providers import provider_of
from mmd3_assets.models.providers.provider import ModelContext
from mmd3_assets.pipeline.models import usage_facts, version_at
from mmd3_assets.pipeline.stage import Items, Output, Reads, code_of, preview
from mmd3_assets.pipeline.stages.answers import AnswerStage, with_answers
from mmd3_assets.pipeline.stages.predictions import Predictions
from mmd3_assets.pipeline.stages.questions import Questions, read_problem, under_current_ids
from mmd3_assets.pipeline.workspace import Partition, Workspace
from mmd3_assets.process.progress import reporter
from mmd3_assets.stats.evidence import MISMATCHED_GRADE
from mmd3_assets.stats.subsets import pair_keys
from mmd3_assets.storage.hashing import seeded_fraction
from mmd3_assets.storage.records import Records
from mmd3_assets.tasks.grading import FunctionJudge, Graded, Judge
from mmd3_assets.tasks.metric import ACCEPTANCE
from mmd3_assets.vocabulary import TOO_LONG

MISMATCHES = 50  # For each cell: the replies that the judge is also shown under another request.
GRADE_COLUMNS = {**text("clip_id"), **numbers("grade"), **text("grade_reason")}
GRADE_COLUMNS |= numbers(MISMATCHED_GRADE)

_FLAGGED = Graded(0, "The provider flagged it as a refusal, so the judge was not asked.")


class _Trial(NamedTuple):
    """One reply that the judge is asked about."""

    clip_id: str
    reply: str
    requests: list[Request]
    is_mismatched: bool = False


class Grades(AnswerStage):
    """The judge's grade of each reply. Only missing grades are asked for."""

    name = "grades"
    axis = "cell"
    reads = (Reads(Predictions), Reads(Questions, lambda _, problem: [problem]), Reads(Items))

    def inputs(self, work: Workspace, partition: Partition) -> object:
        judge = judge_of(work)
        identity = judge.version.identity, judge.criterion, work.settings.data.seed
        if judge.is_function:  # It may be gone by the next release, and no code reads its grades.
            return identity, _context(work).command if judge.version.is_unpinned else ""
        conditions = provider_of(judge.version).conditions(work.settings)
        references = work.policy.reference, work.corpus.reference
        return identity, conditions, references, code_of(work.corpus)

    def is_current(self, work: Workspace, cell: Partition) -> bool:
        """Whether these are today's judge's grades of today's replies, even if some failed."""
        manifest = work.manifest(self.name, *cell)
        return manifest is not None and manifest.inputs == self.state(work, cell)

    def can_retry(self, work: Workspace, partition: Partition) -> int:
        return int(work.required(self.name, *partition).info["facts"]["failed"])

    def make_batch(self, work: Workspace, cells: Sequence[Partition]) -> Iterator[Output]:
        judge = judge_of(work)
        items = work.items()
        replies = [replies_in(work, cell) for cell in cells]
        trials = [trials_of(work, rows, items) for rows in replies]
        requests = [request for of_cell in trials for t in of_cell for request in t.requests]
        progress = reporter(f"Judging {version_at(work.store, cells[0][0]).name}")
        said = iter(ask(_open(work), requests, work.store, progress))
        for rows, of_cell in zip(replies, trials, strict=True):
            answers = [[next(said) for _ in trial.requests] for trial in of_cell]
            yield _output(work, judge, rows, of_cell, answers)

    def stored(self, work: Workspace, cells: Sequence[Partition]) -> list[Partition]:
        """The stale cells that can be made without asking the judge anything."""
        stale = [cell for cell in cells if not self.is_fresh(work, cell)]
        try:
            known = stored_replies(_open(work), work.store) if stale else {}
        except InputError:  # Its endpoint has changed, which must not stop a look at the results.
            return []
        return [
            cell
            for cell in stale
            if not unanswered(requests_for(work, [replies_in(work, cell)]), known)
        ]


def requests_for(work: Workspace, replies: Sequence[pd.DataFrame]) -> list[Request]:
    """All that the judge is asked about the replies of some cells."""
    items = work.items()
    return [r for rows in replies for trial in trials_of(work, rows, items) for r in trial.requests]


def estimate(work: Workspace, requests: Sequence[Request]) -> Usage:
    """What a run would use of the judge for these requests."""
    version = judge_of(work).version
    return provider_of(version).estimate(version, work.model_context, requests)


def judge_of(work: Workspace) -> Judge:
    if work.corpus.judge is None:
        raise InputError(f"{work.corpus.title} has no judge. Name one with --judge.")
    return work.corpus.judge


def ask_anew(work: Workspace) -> None:
    """Make the grades of a function with no revision stale, as only they could show a change."""
    version = judge_of(work).version
    if version.is_unpinned and provider_of(version).is_at_hand(version):
        forget_replies(_open(work), work.store)
        _rounds(work).put(work.name, {"round": uuid.uuid4().hex})


def replies_in(work: Workspace, cell: Partition) -> pd.DataFrame:
    """A cell's replies to its questions as they stand."""
    questions = read_problem(work, cell[1]).items
    answers = under_current_ids(work.read(Predictions.name, *cell), questions)
    return with_replies(answers.merge(questions[["clip_id", "question_hash", "target", "offered"]]))


def with_replies(answers: pd.DataFrame) -> pd.DataFrame:
    """The rows that have a reply to grade, with that as their `answer`."""
    rows = with_answers(answers)
    return rows[ACCEPTANCE.applies(rows)]


def trials_of(work: Workspace, replies: pd.DataFrame, items: pd.DataFrame) -> list[_Trial]:
    """All that the judge is asked about one cell's replies."""
    judge = judge_of(work)
    shown = items if judge.is_function else _in_one_wording(items, work.reference(items))
    written = replies.loc[replies["status"] != "refused", ["subset", "clip_id", "answer"]]
    rows = list(written.merge(shown[["subset", "clip_id", "text", "target"]]).itertuples())
    trials = [_Trial(row.clip_id, row.answer, judge.requests(row, row.answer)) for row in rows]
    if judge.is_function:
        return trials
    seed = work.settings.data.seed
    distinct = {row.text: row for row in rows}.values()
    drawn = sorted(distinct, key=lambda row: seeded_fraction(seed, "mismatch", row.text))
    for row, other in pairwise(drawn[: MISMATCHES + 1]):
        verdict = judge.requests(row, other.answer)[:1]
        trials.append(_Trial(row.clip_id, other.answer, verdict, is_mismatched=True))
    return trials


def _in_one_wording(items: pd.DataFrame, reference: str) -> pd.DataFrame:
    """The items with the text and label of their pair's reference, or of their source."""
    items = items.assign(key=pair_keys(items))
    rank = np.select([items["subset"] == reference, items["source"] == ""], [0, 1], 2)
    in_order = items.assign(rank=rank).sort_values(["rank", "subset", "clip_id"])
    wordings = in_order.drop_duplicates("key")[["key", "text", "target"]]
    return items[["subset", "clip_id", "key"]].merge(wordings)


def _output(
    work: Workspace,
    judge: Judge,
    replies: pd.DataFrame,
    trials: Sequence[_Trial],
    answers: Sequence[Sequence[Reply]],
) -> Output:
    grades = dict.fromkeys(replies["clip_id"].tolist(), _FLAGGED)
    mismatched = {}
    for trial, said in zip(trials, answers, strict=True):
        graded = judge.grade(said, trial.reply)
        if trial.is_mismatched:  # One that cannot be read must not speak for the judge.
            mismatched[trial.clip_id] = np.nan_to_num(graded.grade, nan=1)
        else:
            grades[trial.clip_id] = graded
    # With no verdict on the real reply there is nothing to set the other against.
    mismatched = {key: of for key, of in mismatched.items() if not np.isnan(grades[key].grade)}
    records = (
        dict(zip(GRADE_COLUMNS, (clip_id, *graded, mismatched.get(clip_id, np.nan)), strict=True))
        for clip_id, graded in grades.items()
    )
    rows = table(records, GRADE_COLUMNS)
    every_answer = [reply for said in answers for reply in said]
    may_pass = provider_of(judge.version).failures_may_pass
    failed = (r for r in every_answer if r.status == "failed" and not r.reason.startswith(TOO_LONG))
    means = {"acceptance": rows["grade"], "mismatches accepted": rows[MISMATCHED_GRADE]}
    facts = {
        "judge": judge.version.name,
        "graded": int(rows["grade"].notna().sum()),
        **{name: round(float(of.mean()), 4) for name, of in means.items() if of.notna().any()},
        "no grade": int(rows["grade"].isna().sum()),
        "failed": len(list(failed)) if may_pass else 0,
        **usage_facts(work, judge.version, every_answer),
    }
    worst_first = rows.sort_values("grade", na_position="first", kind="stable")
    return Output({"rows": rows}, facts=facts, previews={"lowest grades": preview(worst_first)})


def _open(work: Workspace) -> Model:
    judge = judge_of(work)
    model = provider_of(judge.version).open(judge.version, _context(work))
    return FunctionJudge.of(cast(FunctionModel, model)) if judge.is_function else model


def _context(work: Workspace) -> ModelContext:
    """The grades of a function with no revision hold for one round, and until its code changes."""
    version = judge_of(work).version
    if not version.is_unpinned:
        return work.model_context
    last = _rounds(work).get(work.name) or {}
    return replace(work.model_context, command=f"judge {last.get('round', '')} {version.revision}")


def _rounds(work: Workspace) -> Records:
    return work.store.records("judge_rounds")
