"""The work that a corpus is owed, in the order in which to do it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mmd3_assets.automation.evaluations import Evaluation, close_evaluation
from mmd3_assets.automation.hosted import spending_refusal
from mmd3_assets.benchmark.bench import Bench, Order, Partition, Scope, problems_of
from mmd3_assets.benchmark.graph import PREDICTIONS, REWRITES
from mmd3_assets.benchmark.models import declared_entry
from mmd3_assets.benchmark.pinning import parse_spec
from mmd3_assets.benchmark.plan import IsDone, Step, data_steps, due, prediction_step, result_step
from mmd3_assets.benchmark.stage import Stage, require_sound
from mmd3_assets.errors import Mmd3Error
from mmd3_assets.hashing import fingerprint
from mmd3_assets.models.registry import Registry, partition_key
from mmd3_assets.models.revisions import is_folder
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.vocabulary import TASKS


@dataclass(frozen=True)
class Work:
    title: str
    step: Step
    order: Order
    key: str  # The same for as long as a second try would meet the same inputs.


class Refresh:
    """Iterating gives work, and the reasons why other work is held back.

    Whoever passes over a piece of work gets the next that does not depend on it.
    """

    def __init__(
        self, bench: Bench, evaluations: Sequence[Evaluation], is_reported: IsDone
    ) -> None:
        self._bench, self._is_reported = bench, is_reported
        self._evaluations = [e for e in evaluations if e.corpus == bench.corpus.name]

    def __iter__(self) -> Iterator[Work | str]:
        bench = self._bench
        if not self._evaluations and not bench.manifest("stats"):
            return
        if obstacle := self._data():
            yield obstacle
            return
        yield from self._stale_cells()
        # Before the next new version, so that a stream of checkpoints cannot put results off.
        results = self._due(result_step()) if self._has_results() else None
        if results:
            yield self._work("results", results)
        for evaluation in self._evaluations:
            if work := self._evaluate(evaluation):
                yield work
            elif not results:
                close_evaluation(evaluation, bench.store)

    def _due(self, step: Step, order: Order | None = None) -> Step | None:
        bench = replace(self._bench, order=order) if order else self._bench

        def is_done(stage: Stage, partition: Partition) -> bool:
            try:
                return stage.is_fresh(bench, partition) and self._is_reported(stage, partition)
            except (Mmd3Error, OSError):
                return False  # A run meets the same error, and shows it where people look.

        return due(step, is_done)

    def _data(self) -> Work | str | None:
        bench = self._bench
        named = {subset for e in self._evaluations for subset in e.watch.subsets}
        for step in data_steps(bench, named):
            if wanted := self._due(step):
                if REWRITES in wanted.stages and (held := self._paid_rewrite(wanted)):
                    return held
                return self._work(", ".join(stage.name for stage in wanted.stages), wanted)
            try:
                require_sound(bench, [(s.name, *p) for s in step.stages for p in step.partitions])
            except Mmd3Error as error:
                return str(error)
        return None

    def _paid_rewrite(self, step: Step) -> str:
        bench = self._bench
        for (subset,) in step.partitions:
            if model := bench.rewrites[subset].model:
                entry = declared_entry(model, bench.settings)
                spec = (entry or Registry(bench.store).find(model)).spec
                if parse_spec(spec)[0] == "openai" and (held := self._held(subset)):
                    return held
        return ""

    def _stale_cells(self) -> Iterator[Work | str]:
        waiting = {evaluation.version.name for evaluation in self._evaluations}
        problems = problems_of(self._bench.built_subsets())
        for version in _still_askable(list(Registry(self._bench.store).all().values())):
            if version.name in waiting:
                continue
            asked = [problem for problem in problems if self._has_cell(version, problem)]
            if step := self._due(prediction_step(version.name, asked)):
                held = self._held(version.name) if version.kind == "openai" else ""
                yield held or self._work(version.name, step)

    def _evaluate(self, evaluation: Evaluation) -> Work | str | None:
        bench, version, watch = self._bench, evaluation.version, evaluation.watch
        if unknown := set(watch.subsets).difference(bench.subsets):
            return f"{version.name} waits: {bench.corpus.location} has no subset {min(unknown)}."
        if version not in _still_askable(list(Registry(bench.store).all().values())):
            return None
        tasks = tuple(task for task in watch.tasks or TASKS if task in version.tasks)
        problems = problems_of(list(watch.subsets) or bench.built_subsets(), tasks)
        order = Order(Scope(watch.split))
        step = self._due(prediction_step(version.name, problems), order)
        return self._work(version.name, step, order) if step else None

    def _has_results(self) -> bool:
        keys = (partition_key(evaluation.version.name) for evaluation in self._evaluations)
        answered = any(self._bench.manifests(PREDICTIONS.name, key) for key in keys)
        return answered or self._bench.manifest("scores") is not None

    def _has_cell(self, version: ModelVersion, problem: str) -> bool:
        return bool(self._bench.manifest(PREDICTIONS.name, partition_key(version.name), problem))

    def _held(self, name: str) -> str:
        refusal = spending_refusal(self._bench.settings, self._bench.store)
        return refusal and f"{name} needs a hosted model, and is left to `mmd3 run`: {refusal}."

    def _work(self, title: str, step: Step, order: Order | None = None) -> Work:
        bench = self._bench
        title = f"{bench.corpus.name}: {title}"
        data = bench.manifest("stats")
        # Retries share one command, so that together they keep to the budget of one run.
        command = fingerprint(title, data.inputs if data else "")
        states = [self._state(step.stages[0], partition) for partition in step.partitions]
        key = fingerprint(title, step.partitions, states, bench.settings.model_dump(mode="json"))
        return Work(title, step, replace(order or Order(), command=command), key)

    def _state(self, stage: Stage, partition: Partition) -> str:
        try:
            return stage.state(self._bench, partition)
        except (Mmd3Error, OSError) as error:
            return str(error)


def _still_askable(versions: list[ModelVersion]) -> list[ModelVersion]:
    """Newest first. An alias or a folder that has moved on can no longer answer as it was."""
    now = {(v.source, v.address): v.revision for v in versions}
    adapters = {v.adapter: v.adapter_revision for v in versions}

    def is_askable(version: ModelVersion) -> bool:
        is_local = version.kind in ("hf", "embed") and is_folder(version.source)
        is_current = now[version.source, version.address] == version.revision
        folders = [version.source if is_local else "", version.adapter]
        return (
            (is_current or not (is_local or version.kind == "openai"))
            and adapters[version.adapter] == version.adapter_revision
            and all(Path(folder).is_dir() for folder in folders if folder)
        )

    return list(filter(is_askable, reversed(versions)))
