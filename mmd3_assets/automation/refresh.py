"""The work that a corpus is owed, in the order in which to do it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mmd3_assets.automation.evaluations import Evaluation, close_evaluation
from mmd3_assets.automation.hosted import spending_refusal
from mmd3_assets.errors import Mmd3Error
from mmd3_assets.hashing import fingerprint
from mmd3_assets.models.registry import ModelVersion, Registry, partition_key
from mmd3_assets.models.revisions import is_folder
from mmd3_assets.pipeline.model_specs import parse_spec
from mmd3_assets.pipeline.models import declared_entry
from mmd3_assets.pipeline.plan import (
    PREDICTIONS,
    IsDone,
    Step,
    data_steps,
    due,
    model_step,
    result_step,
)
from mmd3_assets.pipeline.stage import Stage, require_sound
from mmd3_assets.pipeline.stages.questions import Candidates
from mmd3_assets.pipeline.workspace import Order, Partition, Scope, Workspace, problems_of


@dataclass(frozen=True)
class OwedStep:
    title: str
    step: Step
    order: Order
    key: str  # The same for as long as a second try would meet the same inputs.


class Refresh:
    """Iterating gives work, and the reasons why other work is held back.

    Whoever passes over a piece of work gets the next that does not depend on it.
    """

    def __init__(
        self, work: Workspace, evaluations: Sequence[Evaluation], is_reported: IsDone
    ) -> None:
        self._work, self._is_reported = work, is_reported
        self._evaluations = [e for e in evaluations if e.corpus == work.corpus.name]

    def __iter__(self) -> Iterator[OwedStep | str]:
        work = self._work
        if not self._evaluations and not work.manifest(Candidates.name):
            return
        if obstacle := self._data():
            yield obstacle
            return
        yield from self._stale_cells()
        # Before the next new version, so that a stream of checkpoints cannot put results off.
        results = self._due(result_step(work.corpus)) if self._has_results() else None
        if results:
            yield self._owed("results", results)
        for evaluation in self._evaluations:
            if owed := self._evaluate(evaluation):
                yield owed
            elif not results:
                close_evaluation(evaluation, work.settings, work.store)

    def _due(self, step: Step, order: Order | None = None) -> Step | None:
        work = replace(self._work, order=order) if order else self._work

        def is_done(stage: Stage, partition: Partition) -> bool:
            try:
                return stage.is_fresh(work, partition) and self._is_reported(stage, partition)
            except (Mmd3Error, OSError):
                return False  # A run meets the same error, and shows it where people look.

        return due(step, is_done)

    def _data(self) -> OwedStep | str | None:
        work = self._work
        named = {subset for e in self._evaluations for subset in e.watch.subsets}
        for step in data_steps(work, named):
            if wanted := self._due(step):
                if wanted.stages[0].axis == "derived" and (held := self._paid_rewrite(wanted)):
                    return held
                return self._owed(", ".join(stage.name for stage in wanted.stages), wanted)
            try:
                require_sound(work, [(s.name, *p) for s in step.stages for p in step.partitions])
            except Mmd3Error as error:
                return str(error)
        return None

    def _paid_rewrite(self, step: Step) -> str:
        work = self._work
        for (subset,) in step.partitions:
            if model := work.rewrites[subset].model:
                entry = declared_entry(model, work.settings)
                spec = (entry or Registry(work.store).find(model)).spec
                if parse_spec(spec)[0] == "openai" and (held := self._held(subset)):
                    return held
        return ""

    def _stale_cells(self) -> Iterator[OwedStep | str]:
        waiting = {evaluation.version.name for evaluation in self._evaluations}
        problems = self._work.built_problems()
        for version in _still_askable(list(Registry(self._work.store).all().values())):
            if version.name in waiting:
                continue
            asked = [problem for problem in problems if self._has_cell(version, problem)]
            if step := self._due(model_step(PREDICTIONS, version.name, asked)):
                held = self._held(version.name) if version.kind == "openai" else ""
                yield held or self._owed(version.name, step)

    def _evaluate(self, evaluation: Evaluation) -> OwedStep | str | None:
        work, version, watch = self._work, evaluation.version, evaluation.watch
        if unknown := set(watch.subsets).difference(work.subsets):
            return f"{version.name} waits: {work.corpus.location} has no subset {min(unknown)}."
        if version not in _still_askable(list(Registry(work.store).all().values())):
            return None
        tasks = [task for task in work.corpus.tasks if task.name in watch.tasks or not watch.tasks]
        # A classifier that can do none is asked all the same, so that its refusal alerts.
        must_ask = version.classes and not evaluation.suite
        tasks = [task for task in tasks if task.suits(version) or must_ask]
        problems = problems_of(list(watch.subsets) or work.built_subsets(), tasks)
        order = Order(Scope(watch.split))
        step = self._due(model_step(PREDICTIONS, version.name, problems), order)
        return self._owed(version.name, step, order) if step else None

    def _has_results(self) -> bool:
        keys = (partition_key(evaluation.version.name) for evaluation in self._evaluations)
        answered = any(self._work.manifests(PREDICTIONS.name, key) for key in keys)
        return answered or self._work.manifest("scores") is not None

    def _has_cell(self, version: ModelVersion, problem: str) -> bool:
        return bool(self._work.manifest(PREDICTIONS.name, partition_key(version.name), problem))

    def _held(self, name: str) -> str:
        refusal = spending_refusal(self._work.settings, self._work.store)
        return refusal and f"{name} needs a hosted model, and is left to `mmd3 run`: {refusal}."

    def _owed(self, title: str, step: Step, order: Order | None = None) -> OwedStep:
        work = self._work
        title = f"{work.corpus.name}: {title}"
        data = work.manifest(Candidates.name)
        # Retries share one command, so that together they keep to the budget of one run.
        command = fingerprint(title, data.inputs if data else "")
        states = [self._state(step.stages[0], partition) for partition in step.partitions]
        key = fingerprint(title, step.partitions, states, work.settings.model_dump(mode="json"))
        return OwedStep(title, step, replace(order or Order(), command=command), key)

    def _state(self, stage: Stage, partition: Partition) -> str:
        try:
            return stage.state(self._work, partition)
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
