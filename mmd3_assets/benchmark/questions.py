"""What models are asked: each item of a subset, for one task."""

import json
from dataclasses import dataclass

import pandas as pd

from mmd3_assets.benchmark.bench import Bench, Partition, Scope, Table, split_problem
from mmd3_assets.benchmark.stage import Output, Stage, preview
from mmd3_assets.hashing import fingerprint, seeded_fraction
from mmd3_assets.tasks.answers import normalise
from mmd3_assets.tasks.prompts import zero_shot_messages
from mmd3_assets.vocabulary import Task


class Candidates(Stage):
    """The list that TWS selects from: every target of the corpus, in one seeded order."""

    name = "candidates"
    after = ("splits",)
    code = ("tasks",)

    def sources(self, bench: Bench, partition: Partition) -> list[Table]:
        return [("splits", subset) for subset in bench.corpus.subsets]

    def inputs(self, bench: Bench, partition: Partition) -> object:
        return bench.settings.data.seed

    def make(self, bench: Bench, partition: Partition) -> Output:
        targets = {t for table in self.sources(bench, ()) for t in bench.read(*table)["target"]}
        spellings = {normalise(target): target for target in sorted(targets, reverse=True)}
        seed = bench.settings.data.seed
        order = sorted(spellings, key=lambda word: seeded_fraction(seed, "candidate", word))
        rows = pd.DataFrame({"candidate": [spellings[word] for word in order]}, dtype="str")
        return Output({"rows": rows}, previews={"preview": preview(rows)})


class Questions(Stage):
    """A subset's items for one task: predict the masked word (twp) or select it (tws)."""

    name = "questions"
    axis = "problem"
    after = ("splits", "candidates")
    code = ("tasks",)

    def sources(self, bench: Bench, partition: Partition) -> list[Table]:
        task, subset = split_problem(*partition)
        return [("splits", subset), *([("candidates",)] if task == "tws" else [])]

    def make(self, bench: Bench, partition: Partition) -> Output:
        task, subset = split_problem(*partition)
        items = bench.read("splits", subset)[["clip_id", "subset", "split", "target", "text"]]
        offered = bench.read("candidates")["candidate"].tolist() if task == "tws" else []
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
        # Drawn by clip id, so a rewrite and its source keep the same games.
        drawn = sorted(items["clip_id"], key=lambda clip: seeded_fraction(seed, "limit", clip))
        return items[items["clip_id"].isin(drawn[: scope.limit])]


def read_problem(bench: Bench, problem: str, *, own_candidates: bool = False) -> Problem:
    task, _ = split_problem(problem)
    parts = bench.parts("questions", problem)
    offered = parts["candidates"]
    candidates = tuple((offered[offered["own"]] if own_candidates else offered)["candidate"])
    # The order is left out: another seed reorders the list and asks the same question.
    listed = fingerprint(sorted(candidates))
    # The letter keeps a spreadsheet from reading the hash as a number.
    hashes = ["q" + fingerprint(task, text, listed)[:15] for text in parts["rows"]["text"]]
    items = parts["rows"].assign(task=task, question_hash=pd.array(hashes, dtype="str"))
    return Problem(task, items, candidates)


def exported_questions(problem: Problem, scope: Scope) -> pd.DataFrame:
    """The prompts are made here, as storing the list in each would grow with size squared."""
    items = problem.within(scope, seed=0)
    chats = (zero_shot_messages(problem.task, text, problem.candidates) for text in items["text"])
    rows = items.assign(messages=[json.dumps(chat, ensure_ascii=False) for chat in chats])
    return rows[["clip_id", "subset", "task", "messages", "question_hash"]]
