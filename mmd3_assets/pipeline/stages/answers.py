"""The rows in which a cell's answers are kept, and what is shown about them."""

from abc import abstractmethod
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import islice, starmap
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mmd3_assets.files.frames import grouped, table, text
from mmd3_assets.models.asking import Ask, Request
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.models import usage_facts
from mmd3_assets.pipeline.stage import Output, Stage, preview
from mmd3_assets.pipeline.stages.questions import read_problem
from mmd3_assets.pipeline.workspace import Partition, Scope, Workspace
from mmd3_assets.tasks.metric import refusals_in
from mmd3_assets.tasks.task import TASKS
from mmd3_assets.vocabulary import TOO_LONG

NOT_APPLICABLE = "not applicable"  # The fact that says why a cell is empty.
# Nothing is scored here, so a corrected target or normalisation needs no model.
ANSWER_COLUMNS = text("subset task clip_id question_hash raw status reason")


class AnswerStage(Stage):
    """A model's cells are made together, so that they share batches, prefixes and one ETA."""

    outlives_upgrades = True

    @abstractmethod
    def can_retry(self, work: Workspace, partition: Partition) -> int:
        """How many answers failed for a cause that may pass. A prompt stays too long."""

    def passing_failures(self, work: Workspace, partition: Partition) -> int:
        """How many of a cell's answers failed, less those whose prompt is too long."""
        cell = work.required(self.name, *partition)
        if not cell.info["facts"].get("failed"):
            return 0
        reasons = work.store.tables.read(cell).query("status == 'failed'")["reason"]
        return int((~reasons.str.startswith(TOO_LONG)).sum())

    def is_fresh(self, work: Workspace, partition: Partition) -> bool:
        return super().is_fresh(work, partition) and not self.can_retry(work, partition)

    def make(self, work: Workspace, partition: Partition) -> Output:
        return next(iter(self.make_batch(work, [partition])))

    def batches(self, work: Workspace, wanted: Sequence[Partition]) -> Iterable[list[Partition]]:
        further = [(cell[0], problem) for cell in wanted for problem in work.step_options.together]
        cells = dict.fromkeys([*wanted, *further])
        return grouped(cells, partial(self.answerer, work)).values()

    def answerer(self, work: Workspace, cell: Partition) -> Hashable:
        return cell[0]


class Asking(NamedTuple):
    """What one cell asks, and what its table is to note."""

    items: pd.DataFrame
    requests: list[Request]
    notes: dict[str, Any]


def asking(
    work: Workspace,
    version: ModelVersion,
    scopes: Mapping[str, Scope],
    kept: Mapping[str, Collection[str]] = {},
    **notes: object,
) -> Asking:
    """The items and requests of some problems, each within its scope."""
    frames, requests = [], []
    for key, scope in scopes.items():
        problem = read_problem(work, key, own_candidates=version.protocol.candidates == "own")
        items = problem.within(work, scope, kept.get(key, ()))
        frames.append(items)
        requests += problem.requests(version, items)
    return Asking(pd.concat(frames, ignore_index=True), requests, notes)


def answer(
    work: Workspace, version: ModelVersion, asker: Ask, askings: Collection[Asking]
) -> Iterator[Output]:
    replies = iter(asker([request for asked in askings for request in asked.requests]))
    for items, requests, notes in askings:
        its_replies = list(islice(replies, len(requests)))
        said = {
            name: [getattr(reply, name) for reply in its_replies]
            for name in ("raw", "status", "reason")
        }
        output = answers_output(items.assign(**said), **notes)
        yield replace(output, facts={**output.facts, **usage_facts(work, version, its_replies)})


def with_answers(rows: pd.DataFrame) -> pd.DataFrame:
    """Add answer, correct and unclear to rows with task, offered, target, raw, status, reason."""
    tasks = [TASKS[name] for name in rows["task"].tolist()]
    replies = list(zip(tasks, rows["raw"].tolist(), rows["offered"].tolist(), strict=True))
    # By identity, as hashing a long list for every row would be slow.
    distinct = {(task, raw, id(offered)): offered for task, raw, offered in replies}
    read = {key: key[0].read(key[1], offered) for key, offered in distinct.items()}
    answers = [read[task, raw, id(offered)] for task, raw, offered in replies]
    unclosed = (rows["status"] == "ok") & pd.array([a is None for a in answers], dtype=bool)
    rows = rows.assign(
        answer=pd.array([answer or "" for answer in answers], dtype="str"),
        status=rows["status"].mask(unclosed, "truncated"),
        reason=rows["reason"].mask(unclosed, "its reasoning never ends"),
    )
    said = zip(tasks, rows["answer"].tolist(), rows["target"].tolist(), strict=True)
    is_correct = cache(lambda task, answer, target: task.is_correct(answer, target))
    matches = list(starmap(is_correct, said))
    is_ok, targets = (rows["status"] == "ok").to_numpy(bool), rows["target"].tolist()
    unclear = np.zeros(len(rows), bool)
    for at in np.flatnonzero(is_ok & ~np.array(matches, bool)).tolist():
        task, raw, offered = replies[at]
        unclear[at] = task.is_unclear(raw, answers[at] or "", targets[at], offered)
    return rows.assign(correct=is_ok & np.array(matches, bool), unclear=unclear)


def answers_output(rows: pd.DataFrame, **notes: object) -> Output:
    """A cell, from items with their replies."""
    scored = with_answers(rows.astype(ANSWER_COLUMNS))
    counts = scored["status"].value_counts()
    facts = {
        "answers": len(scored),
        **_headline(scored),
        **{status: int(counts.get(status, 0)) for status in ("truncated", "refused", "failed")},
    }
    shown = scored[["clip_id", "target", "answer", "status"]]
    if "correct" in facts:
        shown = shown.assign(correct=scored["correct"])
    return Output(
        {"rows": table(rows, ANSWER_COLUMNS)},
        facts=facts,
        previews={"preview": preview(shown)},
        notes=notes,
    )


def _headline(scored: pd.DataFrame) -> dict[str, float]:
    if len(scored) and TASKS[scored["task"].iloc[0]].is_free:
        return {"refusals": int(refusals_in(scored).sum())}
    accuracy = {"accuracy": round(float(scored["correct"].mean()), 4)} if len(scored) else {}
    return {"correct": int(scored["correct"].sum()), **accuracy}


def not_applicable(reason: str) -> Output:
    """An empty cell. Giving no output at all would make Dagster skip all that follows."""
    return Output({"rows": table([], ANSWER_COLUMNS)}, facts={NOT_APPLICABLE: reason})
