"""A model's answers, one cell for each task and subset."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import pandas as pd

from mmd3_assets.benchmark.answers import answered, answers_output, not_applicable, requests_for
from mmd3_assets.benchmark.bench import Bench, Partition, Scope, Table, split_problem
from mmd3_assets.benchmark.imports import IMPORTED, imported_output
from mmd3_assets.benchmark.models import open_model, usage_facts, version_at
from mmd3_assets.benchmark.questions import read_problem
from mmd3_assets.benchmark.stage import Output, Stage, require_sound
from mmd3_assets.hashing import fingerprint
from mmd3_assets.models.asking import ask
from mmd3_assets.models.protocol import Request
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.progress import reporter
from mmd3_assets.storage import Manifest
from mmd3_assets.tasks.prompts import prompt_key


@dataclass(frozen=True)
class Asking:
    """What one cell asks."""

    scope: Scope
    items: pd.DataFrame
    requests: list[Request]


class Predictions(Stage):
    """Each model's raw answers to one task on one subset. Only missing answers are asked for."""

    name = "predictions"
    axis = "cell"
    after = ("questions",)

    def sources(self, bench: Bench, partition: Partition) -> list[Table]:
        imported = [(IMPORTED, *partition)] if bench.manifest(IMPORTED, *partition) else []
        return [("questions", partition[1]), *imported]

    def inputs(self, bench: Bench, partition: Partition) -> object:
        version = version_at(bench.store, partition[0])
        if version.kind == "import":
            return None
        prompt = prompt_key(version, split_problem(partition[1])[0])
        return version.spec, version.revision, version.protocol.key, prompt

    def state(self, bench: Bench, partition: Partition) -> str:
        scope = self.scope(bench, partition)
        drawn_by = bench.settings.data.seed if scope.limit else None
        return fingerprint(super().state(bench, partition), scope, drawn_by)

    def scope(self, bench: Bench, partition: Partition) -> Scope:
        """The one ordered, except that a limited cell never replaces a full one that holds."""
        manifest = bench.manifest(self.name, *partition)
        noted = manifest.info["notes"].get("scope") if manifest else None
        wanted = bench.order.scope
        if manifest is None or noted is None:
            return wanted or Scope()
        stored = Scope(*noted)
        if wanted is None:
            return stored
        is_full = stored.limit is None and not manifest.info["facts"]["failed"]
        return stored if wanted.limit and is_full and _holds(bench, manifest, stored) else wanted

    def is_fresh(self, bench: Bench, partition: Partition) -> bool:
        return super().is_fresh(bench, partition) and not self.can_retry(bench, partition)

    def can_retry(self, bench: Bench, partition: Partition) -> int:
        """How many answers failed for a cause that may pass. A prompt stays too long."""
        failed = bench.required(self.name, *partition).info["facts"].get("failed", 0)
        return failed if failed and version_at(bench.store, partition[0]).kind == "openai" else 0

    def ensure(self, bench: Bench, partitions: Sequence[Partition]) -> None:
        """One pass over each model, so that its cells share batches, prefixes and one ETA."""
        for model in dict.fromkeys(partition[0] for partition in partitions):
            problems = [*(p for m, p in partitions if m == model), *bench.order.together]
            cells = [(model, problem) for problem in dict.fromkeys(problems)]
            require_sound(bench, [table for cell in cells for table in self.sources(bench, cell)])
            states = {c: self.state(bench, c) for c in cells if not self.is_fresh(bench, c)}
            outputs = self._answer(bench, list(states)) if states else []
            for (cell, state), output in zip(states.items(), outputs, strict=True):
                self.publish(bench, cell, state, output)

    def make(self, bench: Bench, partition: Partition) -> Output:
        return self._answer(bench, [partition])[0]

    def asking(self, bench: Bench, version: ModelVersion, partition: Partition) -> Asking:
        own = version.protocol.candidates == "own"
        problem = read_problem(bench, partition[1], own_candidates=own)
        scope = self.scope(bench, partition)
        items = problem.within(scope, bench.settings.data.seed)
        return Asking(scope, items, requests_for(version, problem, items))

    def _answer(self, bench: Bench, cells: Sequence[Partition]) -> list[Output]:
        version = version_at(bench.store, cells[0][0])
        if version.kind == "import":
            return [imported_output(bench, cell) for cell in cells]
        askings = {
            cell: self.asking(bench, version, cell)
            for cell in cells
            if split_problem(cell[1])[0] in version.tasks
        }
        requests = [request for asking in askings.values() for request in asking.requests]
        replies = iter(
            ask(open_model(bench, version), requests, bench.store, reporter(version.name))
        )
        outputs = {}
        for cell, asking in askings.items():
            own = list(islice(replies, len(asking.requests)))
            output = answers_output(answered(asking.items, own), scope=asking.scope)
            usage = usage_facts(bench, version, own)
            outputs[cell] = replace(output, facts={**output.facts, **usage})
        cannot = not_applicable("An embedding model can only select a word.")
        return [outputs.get(cell, cannot) for cell in cells]


def _holds(bench: Bench, cell: Manifest, scope: Scope) -> bool:
    """Whether the cell answers every question that its scope has now, with either candidates."""
    answered = set(bench.store.tables.read(cell)["question_hash"])
    problems = (read_problem(bench, cell.key[-1], own_candidates=own) for own in (False, True))
    return any(answered.issuperset(p.within(scope, seed=0)["question_hash"]) for p in problems)
