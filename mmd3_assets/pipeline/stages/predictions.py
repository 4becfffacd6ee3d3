"""A model's answers, one cell for each task and subset, and whether a function's still hold."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from enum import Enum, auto
from itertools import chain, pairwise, zip_longest

import pandas as pd

from mmd3_assets.errors import InputError, WorkError
from mmd3_assets.files.frames import grouped
from mmd3_assets.models.asking import Request, asker_of, forget_replies
from mmd3_assets.models.providers import provider_of
from mmd3_assets.models.registry import Registry
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.holds import answer_cells, confirm, doubt_line
from mmd3_assets.pipeline.import_commit import ImportedTable
from mmd3_assets.pipeline.models import open_model, version_at
from mmd3_assets.pipeline.recipients import NOT_NAMED, may_receive
from mmd3_assets.pipeline.stage import Output, Reads, require_sound
from mmd3_assets.pipeline.stages.answers import (
    NOT_APPLICABLE,
    AnswerStage,
    Asking,
    answer,
    asking,
    not_applicable,
)
from mmd3_assets.pipeline.stages.imports import imported_output
from mmd3_assets.pipeline.stages.questions import (
    Order,
    Questions,
    read_problem,
    turns_of_items,
    under_current_ids,
)
from mmd3_assets.pipeline.workspace import Partition, Scope, Workspace, split_problem
from mmd3_assets.stats.order import look_sizes
from mmd3_assets.storage import Manifest
from mmd3_assets.storage.hashing import fingerprint
from mmd3_assets.tasks.labelled import mismatch

_Question = tuple[str, ...]
_QUESTION = ["subset", "task", "clip_id", "question_hash"]


class Likeness(Enum):
    SAME = auto()
    UNSURE = auto()  # None differs, but some got no reply or lie beyond the limit.
    DIFFERENT = auto()


def compare_replies(
    work: Workspace, version: ModelVersion, scopes: Mapping[str, Scope]
) -> Likeness:
    """`scopes` is by problem. The new replies are kept for this command, so none is asked twice."""
    earlier = _earlier_replies(work, version, scopes)
    if not earlier:
        return Likeness.SAME
    requests = _by_question(asking(work, version, scopes, _kept(work, version, scopes)))
    due = {question: request for question, request in requests.items() if question in earlier}
    doubt_line(work, version)
    ask = asker_of(open_model(work, version), work.store, version.name)
    confirmed = 0
    for questions in _in_rounds(work, version, scopes, list(due)):
        replies = zip(questions, ask([due[question] for question in questions]), strict=True)
        now = {question: reply.raw for question, reply in replies if reply.status != "failed"}
        if any(raw != earlier[question] for question, raw in now.items()):
            return Likeness.DIFFERENT
        confirmed += len(now)
    if confirmed < len(due):
        return Likeness.UNSURE
    confirm(work, version)
    return Likeness.SAME


def _in_rounds(
    work: Workspace, version: ModelVersion, problems: Collection[str], due: list[_Question]
) -> Iterator[list[_Question]]:
    """The questions to ask again: all, those within a limit, or look by look until one differs."""
    scope = work.step_options.scope
    if work.step_options.until_settled:
        for subset_looks in zip_longest(*_by_look(work, due), fillvalue=()):
            yield list(chain(*subset_looks))
    elif scope and scope.limit:
        drawn = _by_question(asking(work, version, dict.fromkeys(problems, scope)))
        yield [question for question in due if question in drawn]
    else:
        yield due


def _by_look(work: Workspace, questions: list[_Question]) -> Iterator[list[list[_Question]]]:
    """For each subset and task, the questions that each look adds."""
    order = work.read(Order.name)
    for (subset, _), alike in grouped(questions, lambda question: question[:2]).items():
        turns = turns_of_items(work, order, subset, pd.Series([question[2] for question in alike]))
        in_order = [alike[at] for at in turns.argsort()]
        ends = [0, *look_sizes(len(alike)), len(alike)]
        yield [in_order[start:end] for start, end in pairwise(ends)]


def _earlier_replies(
    work: Workspace, version: ModelVersion, problems: Collection[str]
) -> dict[_Question, str]:
    """On every corpus, since an edited DataFrame is another one with the same questions."""
    replies: dict[_Question, str] = {}
    for cell in answer_cells(work.store, version):
        if cell.key[-1] in problems:
            rows = _replied(work, version, cell)
            replies.update(zip(_questions(rows), rows["raw"], strict=True))
    return replies


def _replied(work: Workspace, version: ModelVersion, cell: Manifest) -> pd.DataFrame:
    """The rows of a stored cell that have a reply, under this corpus's ids."""
    is_own = version.protocol.candidates == "own"
    questions = read_problem(work, cell.key[-1], own_candidates=is_own).items
    return under_current_ids(work.store.tables.read(cell), questions).query("status != 'failed'")


def _kept(
    work: Workspace, version: ModelVersion, scopes: Mapping[str, Scope]
) -> dict[str, pd.Series]:
    """By problem, what is answered already. A limit drops none of it, as it may prove a block."""
    kept = {}
    for problem, scope in scopes.items():
        cell = work.manifest(Predictions.name, version.id, problem) if scope.limit else None
        if cell and work.store.tables.is_whole(cell):
            rows = _replied(work, version, cell)
            kept[problem] = rows["clip_id"] + rows["question_hash"]
    return kept


def _by_question(asked: Asking) -> dict[_Question, Request]:
    return dict(zip(_questions(asked.items), asked.requests, strict=True))


def _questions(rows: pd.DataFrame) -> list[_Question]:
    return list(zip(*(rows[name].tolist() for name in _QUESTION), strict=True))


class Predictions(AnswerStage):
    """Each model's raw answers to one task on one subset. Only missing answers are asked for."""

    name = "predictions"
    axis = "cell"
    reads = (
        Reads(Questions, lambda _, problem: [problem]),
        # A sample that is paid for stays. If it is no longer a look, the next one completes it.
        Reads(
            Order, only=lambda work, cell, _: Predictions().scope(work, cell).limit, outdates=False
        ),
        Reads(ImportedTable, only=lambda work, cell, _: work.manifest(ImportedTable.name, *cell)),
    )

    def inputs(self, work: Workspace, partition: Partition) -> object:
        version = version_at(work.store, partition[0])
        if not provider_of(version).is_asked:
            return None
        if not may_receive(work, version):
            return NOT_NAMED
        prompt = split_problem(partition[1])[0].prompt_key(version)
        asked = version.spec, version.revision, version.protocol.key, prompt
        return *asked, *provider_of(version).conditions(work.settings)

    def state(self, work: Workspace, partition: Partition) -> str:
        scope = self.scope(work, partition)
        seed = work.settings.data.seed if scope.limit else None  # Stored cells are fresh under it.
        return fingerprint(super().state(work, partition), scope, seed)

    def scope(self, work: Workspace, partition: Partition) -> Scope:
        """The scope that was asked for. But a limit never replaces a larger cell that holds."""
        manifest = work.manifest(self.name, *partition)
        noted = manifest.info["notes"].get("scope") if manifest else None
        wanted = work.step_options.scope
        if manifest is None or noted is None:
            return wanted or Scope()
        stored = Scope(*noted)
        if wanted is None:
            return stored
        may_stay = stored.covers(wanted) and not self.passing_failures(work, partition)
        return stored if may_stay and _holds(work, manifest, stored) else wanted

    def can_retry(self, work: Workspace, partition: Partition) -> int:
        failed = self.passing_failures(work, partition)
        version = version_at(work.store, partition[0]) if failed else None
        return failed if version and provider_of(version).failures_may_pass else 0

    def asking(self, work: Workspace, version: ModelVersion, partition: Partition) -> Asking:
        scope = self.scope(work, partition)
        scopes = {partition[1]: scope}
        return asking(work, version, scopes, _kept(work, version, scopes), scope=scope)

    def ask_again(
        self, work: Workspace, version: ModelVersion, problems: Collection[str]
    ) -> Likeness:
        """Ask a function with no revision all that its verdict will rest on, and compare.

        That is these problems as they are ordered, and its other cells as they are stored.
        """
        model, built = version.id, work.built_problems()
        as_stored = work.with_scope(None)
        stored = (cell.key[-1] for cell in work.manifests(self.name, model) if cell.info["rows"])
        scopes = {
            problem: self.scope(work if problem in problems else as_stored, (model, problem))
            for problem in (*problems, *stored)
            if problem in built
        }
        require_sound(work, [(Questions.name, problem) for problem in scopes])
        return compare_replies(work, version, scopes)

    def ensure(self, work: Workspace, partitions: Sequence[Partition]) -> None:
        for cells in self.batches(work, partitions):
            version = version_at(work.store, cells[0][0])
            if version.is_unpinned and not all(self.is_fresh(work, cell) for cell in cells):
                self._ensure_unmixed(work, version, cells)
            else:
                super().ensure(work, cells)

    def _ensure_unmixed(
        self, work: Workspace, version: ModelVersion, cells: Sequence[Partition]
    ) -> None:
        """For the UI and the sensor too, new replies may join only those that still hold."""
        try:
            if self.ask_again(work, version, [cell[1] for cell in cells]) is Likeness.DIFFERENT:
                corpus = work.corpus.location
                again = work.store.command("run", "--corpus", corpus, "--model", version.spec)
                raise WorkError(
                    f"{version.name} no longer replies as it did. Evaluate it as a new version, "
                    f"with `{again}` or the UI's form."
                )
            super().ensure(work, cells)
        finally:
            if not work.step_options.until_settled:  # The next look needs them, and then they go.
                forget_replies(open_model(work, version), work.store)

    def make_batch(self, work: Workspace, cells: Sequence[Partition]) -> list[Output]:
        version = version_at(work.store, cells[0][0])
        if not provider_of(version).is_asked:
            return [imported_output(work, cell) for cell in cells]
        obstacles = {cell: obstacle(work, version, cell[1]) for cell in cells}
        able = [cell for cell in cells if not obstacles[cell]]
        is_asked_for = work.step_options.scope is not None  # As by a watch.
        if version.classes and not able and is_asked_for:
            raise InputError(f"{version.name}: {obstacles[cells[0]]}")
        askings = [self.asking(work, version, cell) for cell in able]
        asker = asker_of(open_model(work, version), work.store, version.name)
        outputs = dict(zip(able, answer(work, version, asker, askings), strict=True))
        return [outputs.get(cell) or not_applicable(obstacles[cell]) for cell in cells]


def obstacle(work: Workspace, version: ModelVersion, problem: str) -> str:
    """Why a model cannot answer these questions; empty if it can."""
    if not may_receive(work, version):
        return NOT_NAMED
    cannot = split_problem(problem)[0].obstacle(version)
    if cannot or not version.classes:
        return cannot
    labels = work.read(Questions.name, problem, part="candidates")["candidate"]
    return mismatch(version, tuple(labels))


def models_not_applicable(work: Workspace) -> dict[str, str]:
    """The models that could answer none of their cells, each with the reason."""
    unfit = {}
    for key, version in Registry(work.store).by_id().items():
        cells = work.manifests(Predictions.name, key) if provider_of(version).is_asked else []
        reasons = [cell.info["facts"].get(NOT_APPLICABLE) for cell in cells]
        if reasons and all(reasons):
            unfit[version.name] = reasons[0]
    return unfit


def _holds(work: Workspace, cell: Manifest, scope: Scope) -> bool:
    """Whether the cell answers every question that its scope has now, with either candidates."""
    work = replace(work, handed=None)  # This decides what the stage is handed.
    answered = set(work.store.tables.read(cell)["question_hash"])
    problems = (read_problem(work, cell.key[-1], own_candidates=is_own) for is_own in (False, True))
    return any(answered.issuperset(p.within(work, scope)["question_hash"]) for p in problems)
