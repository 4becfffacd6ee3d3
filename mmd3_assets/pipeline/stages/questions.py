"""What models are asked: each item of a subset, for one task."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import pandas as pd

from mmd3_assets.files.frames import Codes
from mmd3_assets.models.asking import Request
from mmd3_assets.models.functions import FunctionRequest
from mmd3_assets.models.providers import provider_of
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.stage import Export, Items, Output, Reads, Stage, preview
from mmd3_assets.pipeline.workspace import Partition, Scope, Workspace, split_problem
from mmd3_assets.stats.order import asking_order, turns_in
from mmd3_assets.storage.hashing import fingerprint
from mmd3_assets.tasks.answers import normalise
from mmd3_assets.tasks.chats import shown_chat, shown_chats, turns_of
from mmd3_assets.tasks.task import Task
from mmd3_assets.vocabulary import EvaluatedSplit

_ASKED = ["clip_id", "subset", "split", "target", "text", "pair_id", "choices"]
EXPORTED_COLUMNS = ["clip_id", "subset", "task", "messages", "question_hash"]
_PIECE_CHARACTERS = 4_000_000


class Candidates(Stage):
    """The list that a model selects from: every target of the corpus, in one order."""

    name = "candidates"
    reads = (Reads(Items, lambda known, _: known.keys["given"]),)
    exports = (Export("candidates"),)

    def inputs(self, work: Workspace, partition: Partition) -> object:
        return work.settings.data.seed, work.corpus.labels

    def make(self, work: Workspace, partition: Partition) -> Output:
        targets = {*work.items()["target"], *work.corpus.labels}
        task = next((task for task in work.corpus.tasks if task.selects), None)
        offered = task.candidates(targets, work.settings.data.seed) if task else []
        rows = pd.DataFrame({"candidate": offered}, dtype="str")
        return Output({"rows": rows}, previews={"preview": preview(rows)})


class Order(Stage):
    """The order in which items are asked, of which a limit or an early stop takes the first."""

    name = "order"
    reads = Candidates.reads

    def make(self, work: Workspace, partition: Partition) -> Output:
        rows = asking_order(work.items(), work.corpus)
        return Output({"rows": rows}, previews={"preview": preview(rows)})


def turns_of_items(work: Workspace, order: pd.DataFrame, subset: str, clip_ids: pd.Series) -> Codes:
    sources = {name: rewrite.source for name, rewrite in work.rewrites.items()}
    return turns_in(order, subset, clip_ids, sources | work.partitions.controls).item


class Questions(Stage):
    """A subset's items for one task, with the candidates if the task is to select."""

    name = "questions"
    axis = "problem"
    reads = (
        Reads(Items, lambda _, problem: [split_problem(problem)[1]]),
        Reads(Candidates, only=lambda _, problem, __: split_problem(*problem)[0].selects),
    )

    def inputs(self, work: Workspace, partition: Partition) -> object:
        return work.corpus.instruction

    def make(self, work: Workspace, partition: Partition) -> Output:
        subset = split_problem(*partition)[1]
        is_added = subset in work.corpus.rewrites_and_controls
        # Nothing reads a rewrite's source here, but without it stored answers would be stale.
        items = work.items().filter([*_ASKED, "source"] if is_added else _ASKED)
        offered = list(work.rows(Candidates).get("candidate", []))
        targets = set(map(normalise, items["target"]))
        candidates = pd.DataFrame(
            {"candidate": offered, "own": [normalise(word) in targets for word in offered]}
        ).astype({"candidate": "str", "own": bool})
        tested = items[items["split"] == "test"]
        parts = {"rows": items, "candidates": candidates}
        instruction = work.corpus.instruction
        if instruction:
            parts["instruction"] = pd.DataFrame({"text": [instruction]}, dtype="str")
        chats = [text for text in items["text"].tolist() if turns_of(text)]
        if chats:  # So that a cell in which they were sent as JSON is not fresh.
            parts["chats"] = pd.DataFrame({"count": [len(chats)]})
        return Output(
            parts,
            facts={"test items": len(tested), "candidates": len(offered)},
            previews={"preview": preview(_readable(tested[["clip_id", "target", "text"]]))},
        )


def _readable(items: pd.DataFrame) -> pd.DataFrame:
    return items.assign(text=shown_chats(items["text"]))


@dataclass(frozen=True)
class Problem:
    """The questions of one task and subset, under one choice of candidates."""

    task: Task
    items: pd.DataFrame  # With task, question_hash, and what is `offered` for each as a tuple.
    candidates: tuple[str, ...]
    instruction: str = ""

    def requests(self, version: ModelVersion, items: pd.DataFrame) -> list[Request]:
        asked = zip(items["text"], items["offered"], strict=True)
        requests = [
            self.task.request(version, text, offered, self.instruction) for text, offered in asked
        ]
        if not provider_of(version).takes_questions:
            return requests
        return [
            FunctionRequest(
                request.messages,
                shown_chat(row.text),
                row.offered,
                item=(row.clip_id, row.subset, row.task),
            )
            for request, row in zip(requests, items.itertuples(), strict=True)
        ]

    def in_split(self, split: EvaluatedSplit) -> pd.DataFrame:
        return self.items if split == "all" else self.items[self.items["split"] == "test"]

    def within(self, work: Workspace, scope: Scope, kept: Collection[str] = ()) -> pd.DataFrame:
        """`kept` has the questions that stay whatever the limit, each as its id and its hash."""
        items = self.in_split(scope.split)
        if scope.limit is None or items.empty:
            return items
        turns = turns_of_items(
            work, work.read(Order.name), items["subset"].iloc[0], items["clip_id"]
        )
        is_first = pd.Series(turns, items.index).rank(method="first") <= scope.limit
        return items[is_first | (items["clip_id"] + items["question_hash"]).isin(kept)]


def read_problem(work: Workspace, problem: str, *, own_candidates: bool = False) -> Problem:
    task, _ = split_problem(problem)
    parts = work.parts("questions", problem)
    offered = parts["candidates"]
    candidates = tuple((offered[offered["own"]] if own_candidates else offered)["candidate"])
    # The order is left out: another seed reorders the list and asks the same question.
    listed = fingerprint(sorted(candidates))
    rows = parts["rows"]
    said = list(parts["instruction"]["text"]) if "instruction" in parts else []
    lists = rows["choices"].tolist() if task.has_options else [listed] * len(rows)
    # The letter keeps a spreadsheet from reading the hash as a number.
    hashes = [
        "q" + fingerprint(task.name, turns_of(text) or text, options, *said)[:15]
        for text, options in zip(rows["text"].tolist(), lists, strict=True)
    ]
    choices = [tuple(json.loads(options)) if task.has_options else candidates for options in lists]
    items = rows.assign(
        task=task.name,
        question_hash=pd.array(hashes, dtype="str"),
        offered=pd.Series(choices, rows.index, dtype=object),
    )
    return Problem(task, items, candidates, *said)


def under_current_ids(answers: pd.DataFrame, questions: pd.DataFrame) -> pd.DataFrame:
    """One cell's answers, each with the id that its question has now.

    Row numbers serve as ids where a file has none, so one row that is added or deleted moves all
    that follow. Their answers must stay, or a baseline would be lost with them.
    """
    key = ["subset", "clip_id", "question_hash"]
    answered, asked = (pd.MultiIndex.from_frame(rows[key]) for rows in (answers, questions))
    has_moved = ~answered.isin(asked)
    if not has_moved.any():
        return answers
    content = ["subset", "question_hash"]
    moved, vacant = (
        rows.assign(repeat=rows.groupby(content).cumcount())
        for rows in (answers[has_moved][content], questions[~asked.isin(answered)][key])
    )
    new_ids = moved.merge(vacant, how="left")["clip_id"].set_axis(moved.index)
    return answers.assign(clip_id=new_ids.reindex(answers.index).fillna(answers["clip_id"]))


def exported_questions(problem: Problem, split: EvaluatedSplit) -> Iterator[pd.DataFrame]:
    """Piece by piece: every prompt may hold the whole list, so all grow with the size squared."""
    items = problem.in_split(split)
    rows = max(_PIECE_CHARACTERS // (1000 + sum(map(len, problem.candidates))), 1)
    for start in range(0, max(len(items), 1), rows):
        piece = items[start : start + rows]
        asked = zip(piece["text"], piece["offered"], strict=True)
        chats = (
            problem.task.messages(text, offered, problem.instruction) for text, offered in asked
        )
        messages = pd.array([json.dumps(chat, ensure_ascii=False) for chat in chats], dtype="str")
        yield piece.assign(messages=messages)[EXPORTED_COLUMNS]
