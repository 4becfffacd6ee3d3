"""What models are asked: each item of a subset, for one task."""

import json
from dataclasses import dataclass

import pandas as pd

from mmd3_assets.hashing import fingerprint, seeded_fraction
from mmd3_assets.pipeline.stage import Export, Items, Output, Reads, Stage, preview
from mmd3_assets.pipeline.workspace import Partition, Scope, Workspace, split_problem
from mmd3_assets.tasks.answers import normalise
from mmd3_assets.tasks.task import Task


class Candidates(Stage):
    """The list that a model selects from: every target of the corpus, in one seeded order."""

    name = "candidates"
    reads = (Reads(Items, lambda known, _: known.keys["given"]),)
    exports = (Export("candidates"),)

    def inputs(self, work: Workspace, partition: Partition) -> object:
        return work.settings.data.seed

    def make(self, work: Workspace, partition: Partition) -> Output:
        targets = set(work.items()["target"])
        spellings = {normalise(target): target for target in sorted(targets, reverse=True)}
        seed = work.settings.data.seed
        order = sorted(spellings, key=lambda word: seeded_fraction(seed, "candidate", word))
        rows = pd.DataFrame({"candidate": [spellings[word] for word in order]}, dtype="str")
        return Output({"rows": rows}, previews={"preview": preview(rows)})


class Questions(Stage):
    """A subset's items for one task, with the candidates if the task is to select."""

    name = "questions"
    axis = "problem"
    reads = (
        Reads(Items, lambda _, problem: [split_problem(problem)[1]]),
        Reads(Candidates, only=lambda _, own, __: split_problem(*own)[0].selects),
    )

    def make(self, work: Workspace, partition: Partition) -> Output:
        items = work.items()[["clip_id", "subset", "split", "target", "text"]]
        offered = list(work.rows(Candidates).get("candidate", []))
        own = set(map(normalise, items["target"]))
        candidates = pd.DataFrame(
            {"candidate": offered, "own": [normalise(word) in own for word in offered]}
        ).astype({"candidate": "str", "own": bool})
        tested = items[items["split"] == "test"]
        return Output(
            {"rows": items, "candidates": candidates},
            facts={"test items": len(tested), "candidates": len(offered)},
            previews={"preview": preview(tested[["clip_id", "target", "text"]])},
        )


@dataclass(frozen=True)
class Problem:
    """The questions of one task and subset, under one choice of candidates."""

    task: Task
    items: pd.DataFrame  # clip_id, subset, split, target, text, task, question_hash
    candidates: tuple[str, ...]

    def within(self, scope: Scope, seed: int) -> pd.DataFrame:
        items = self.items if scope.split == "all" else self.items[self.items["split"] == "test"]
        if scope.limit is None:
            return items
        # Drawn by clip id, so a rewrite and its source keep the same items.
        drawn = sorted(items["clip_id"], key=lambda clip: seeded_fraction(seed, "limit", clip))
        return items[items["clip_id"].isin(drawn[: scope.limit])]


def read_problem(work: Workspace, problem: str, *, own_candidates: bool = False) -> Problem:
    task, _ = split_problem(problem)
    parts = work.parts("questions", problem)
    offered = parts["candidates"]
    candidates = tuple((offered[offered["own"]] if own_candidates else offered)["candidate"])
    # The order is left out: another seed reorders the list and asks the same question.
    listed = fingerprint(sorted(candidates))
    # The letter keeps a spreadsheet from reading the hash as a number.
    hashes = ["q" + fingerprint(task.name, text, listed)[:15] for text in parts["rows"]["text"]]
    items = parts["rows"].assign(task=task.name, question_hash=pd.array(hashes, dtype="str"))
    return Problem(task, items, candidates)


def exported_questions(problem: Problem, scope: Scope) -> pd.DataFrame:
    """The prompts are made here, as storing the list in each would grow with size squared."""
    items = problem.within(scope, seed=0)
    chats = (problem.task.messages(text, problem.candidates) for text in items["text"])
    rows = items.assign(messages=[json.dumps(chat, ensure_ascii=False) for chat in chats])
    return rows[["clip_id", "subset", "task", "messages", "question_hash"]]
