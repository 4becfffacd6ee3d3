"""The steps that are owed, in the order in which the sensor is to launch them."""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from itertools import chain
from typing import Any, NamedTuple, Protocol

from mmd3_assets.automation.evaluations import (
    Evaluation,
    close_evaluation,
    settled_evaluations,
    waiting_evaluations,
)
from mmd3_assets.automation.hosted import endpoint_answers, spending_refusal
from mmd3_assets.corpora.catalogue import remember, suite_named
from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.errors import Mmd3Error
from mmd3_assets.files.frames import grouped
from mmd3_assets.gate.result import Result
from mmd3_assets.models.asking import forget_replies
from mmd3_assets.models.providers import parse_spec, provider_of
from mmd3_assets.models.registry import Registry
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.audits import audit_step
from mmd3_assets.pipeline.models import declared_entry, open_model, still_askable, version_at
from mmd3_assets.pipeline.plan import (
    ADAPTERS,
    GRADES,
    PREDICTIONS,
    TUNED_PREDICTIONS,
    Step,
    data_steps,
    due,
    grading_steps,
    model_step,
    result_step,
    stages_of,
)
from mmd3_assets.pipeline.recipients import note_recipients
from mmd3_assets.pipeline.settling import (
    first_steps,
    is_blocked,
    next_steps,
    results_so_far,
    was_left_open,
)
from mmd3_assets.pipeline.stage import BaseStage, Stage, require_sound
from mmd3_assets.pipeline.stages.questions import Candidates
from mmd3_assets.pipeline.suites import Suite, suite_step
from mmd3_assets.pipeline.workspace import (
    Partition,
    Scope,
    StepOptions,
    TableGroup,
    Workspace,
    problems_of,
)
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage import Store
from mmd3_assets.storage.hashing import fingerprint

_SECONDS_TO_RESUME = 7 * 24 * 3600  # So that a long forgotten failure costs nothing.


@dataclass(frozen=True)
class OwedStep:
    title: str
    step: Step
    key: str  # The same for as long as a second try would meet the same inputs.


class RunAttempt(NamedTuple):
    step_options: StepOptions
    ended: float


class RunHistory(Protocol):
    """What the UI shows."""

    def is_reported(
        self, work: TableGroup, stage: BaseStage[Any], partition: Partition
    ) -> bool: ...

    def failures(self, work: Workspace, stage: Stage) -> Mapping[Partition, RunAttempt]: ...

    def maker(self, work: Workspace, stage: Stage, partition: Partition) -> RunAttempt | None: ...


def owed_work(
    settings: Settings,
    store: Store,
    history: RunHistory,
    corpora: Sequence[Corpus],
    audits: Sequence[str],
    suites: Sequence[Suite],
) -> Iterator[OwedStep | str]:
    """Steps in the order of their turn, and the reasons why others are held back.

    Whoever passes over a step gets the next that does not depend on it.
    """
    for name in audits:
        step = audit_step(name, settings, store)
        if _due(step, history):
            yield _owed(f"The audit {name}", step)
    evaluations = waiting_evaluations(settings, store)
    for corpus in corpora:
        try:
            for owed in _CorpusBacklog(Workspace(settings, store, corpus), evaluations, history):
                if isinstance(owed, OwedStep):
                    remember(store, corpus, as_last=False)
                yield owed
        except Mmd3Error as error:
            yield f"{corpus.name}: {error}"
    for suite in suites:
        standing = suite.as_it_stands()
        step = suite_step(standing)
        if (standing.corpora or step.work.manifest(suite.name)) and _due(step, history):
            yield _owed(f"The suite {suite.name}", step)


class _CorpusBacklog:
    """What one corpus is owed: its data, its stale answers, its results, and new versions."""

    def __init__(
        self, work: Workspace, evaluations: Sequence[Evaluation], history: RunHistory
    ) -> None:
        self._work = work
        self._history = history
        self._failed = {s.name: history.failures(work, s) for s in stages_of(work.corpus)}
        self._evaluations = [e for e in evaluations if e.corpus == work.name]

    def __iter__(self) -> Iterator[OwedStep | str]:
        work = self._work
        if not (self._evaluations or work.manifest(Candidates.name) or any(self._failed.values())):
            return
        obstacle = self._data({name for e in self._evaluations for name in e.watch.subsets})
        if obstacle:
            yield obstacle
            return
        # Apart from the rest, which a rewrite that cannot be made must not hold up.
        rewrites = self._failed_rewrites()
        owed = self._data(rewrites) if rewrites else None
        if owed:
            yield owed
        yield from self._unreported_cells()
        yield from self._stale_cells()
        yield from self._stale_grades()
        # Results between two looks would alert on a review that is still being settled.
        begun = (e for e in self._evaluations if e.watch.until_settled and self._has_begun(e))
        yield from filter(None, map(self._evaluate, begun))
        # Before the next new version, so that a stream of checkpoints cannot put results off.
        results = _due(result_step(work), self._history) if self._has_results() else None
        yield from self._reopened_looks(are_results_due=bool(results))
        if results:
            yield self._owed("results", results)
        for evaluation in self._evaluations:
            owed = self._evaluate(evaluation)
            if owed:
                yield owed
            elif not results:
                close_evaluation(evaluation, work.settings, work.store)

    def _failed_rewrites(self) -> set[str]:
        work = self._work
        partitions = chain.from_iterable(self._failed.values())
        keys = {partition[-1] for partition in partitions if partition}
        unbuilt = set(work.rewrites).difference(work.built_subsets())
        return {name for name in unbuilt if keys & {name, *problems_of([name], work.corpus.tasks)}}

    def _data(self, rewrites: Collection[str]) -> OwedStep | str | None:
        work = self._work
        for step in data_steps(work, rewrites):
            wanted = _due(step, self._history)
            if wanted:
                held = self._paid_rewrite(wanted) if wanted.stages[0].axis == "derived" else ""
                title = ", ".join(stage.name for stage in wanted.stages)
                return held or self._owed(title, wanted, is_data=True)
            try:
                require_sound(work, step.tables)
            except Mmd3Error as error:
                return str(error)
        return None

    def _paid_rewrite(self, step: Step) -> str:
        work = self._work
        for (subset,) in step.partitions:
            model = work.rewrites[subset].model
            if not model:
                continue
            entry = declared_entry(model, work.settings)
            spec = (entry or Registry(work.store).find(model)).spec
            held = self._held(subset) if parse_spec(spec).provider.is_hosted else ""
            if held:
                return held
        return ""

    def _unreported_cells(self) -> Iterator[OwedStep]:
        """Steps for fresh cells that the UI lacks. They ask no model, and so need no budget."""
        work = self._work
        for stage in (PREDICTIONS, ADAPTERS, TUNED_PREDICTIONS):
            keys = work.partitions.keys[stage.axis]
            for version in Registry(work.store).all().values():
                stored = [manifest.key[2:] for manifest in work.manifests(stage.name, version.id)]
                cells = [
                    cell
                    for cell in stored
                    if cell[1] in keys
                    and not self._history.is_reported(work, stage, cell)
                    and _is_fresh(work, stage, cell)
                ]
                if cells:
                    yield self._owed(f"{version.name} {stage.name}", Step(work, (stage,), cells))

    def _stale_cells(self) -> Iterator[OwedStep | str]:
        work = self._work
        waiting = {evaluation.version.name for evaluation in self._evaluations}
        problems = work.built_problems()
        for version in still_askable(work.store):
            if version.name in waiting:
                continue
            cells = model_step(work, PREDICTIONS, version, problems).partitions
            for step_options, alike in grouped(cells, partial(self._unfinished, version)).items():
                asked = [
                    cell for cell in alike if step_options or work.manifest(PREDICTIONS.name, *cell)
                ]
                as_asked = replace(work, step_options=step_options or StepOptions())
                step = _due(Step(as_asked, (PREDICTIONS,), asked), self._history)
                if step:
                    needs_budget = provider_of(version).is_hosted and not step_options
                    held = self._held(version.name) if needs_budget else ""
                    yield held or self._owed(version.name, step, version)

    def _stale_grades(self) -> Iterator[OwedStep | str]:
        work = self._work
        judge = work.corpus.judge
        for step in grading_steps(work):
            wanted = _due(step, self._history)
            if judge is None or wanted is None:
                continue
            provider = provider_of(judge.version)
            held = self._held(f"The judge {judge.version.name}") if provider.is_hosted else ""
            if held or not provider.can_still_answer(judge.version, is_newest=True):
                fresh = [cell for cell in wanted.partitions if _is_fresh(work, GRADES, cell)]
                cells = [*fresh, *GRADES.stored(work, wanted.partitions)]
                if not cells:
                    yield from filter(None, [held])
                    continue
                wanted = replace(wanted, partitions=cells)
            name = version_at(work.store, step.partitions[0][0]).name
            yield self._owed(f"{name} {GRADES.name}", wanted, None if held else judge.version)

    def _reopened_looks(self, *, are_results_due: bool) -> Iterator[OwedStep | str]:
        """Whatever outdates the results may also leave a verdict open that had stopped early."""
        work = self._work
        for evaluation in settled_evaluations(work.settings, work.store):
            version = evaluation.version
            if evaluation.corpus != work.name or not self._has_begun(evaluation):
                continue
            may_be_open = are_results_due or was_left_open(work, version)
            owed = self._evaluate(evaluation) if may_be_open else None
            if owed:
                held = self._held(version.name) if provider_of(version).is_hosted else ""
                yield held or owed

    def _unfinished(self, version: ModelVersion, cell: Partition) -> StepOptions | None:
        """The options of a launch in the UI that left this cell undone. Its budget still holds."""
        work = self._work
        attempt = self._failed[PREDICTIONS.name].get(cell)
        stored = work.manifest(PREDICTIONS.name, *cell)
        has_gaps = stored and PREDICTIONS.can_retry(work, cell)
        if not attempt and stored and has_gaps and stored.inputs == _state(work, PREDICTIONS, cell):
            attempt = self._history.maker(work, PREDICTIONS, cell)
        if attempt is None or not attempt.step_options.from_ui:
            return None
        # An earlier run was for another model of that name.
        registered = datetime.fromisoformat(version.registered_at).timestamp()
        is_current = attempt.ended > max(registered, time.time() - _SECONDS_TO_RESUME)
        return replace(attempt.step_options, together=()) if is_current else None

    def _evaluate(self, evaluation: Evaluation) -> OwedStep | str | None:
        work = self._work
        version, watch = evaluation.version, evaluation.watch
        unknown = set(watch.subsets).difference(work.subsets)
        if unknown:
            return f"{version.name} waits: {work.corpus.location} has no subset {min(unknown)}."
        if version not in still_askable(work.store):
            return None
        tasks = [task for task in work.corpus.tasks if task.name in watch.tasks or not watch.tasks]
        # A classifier that can do none is asked all the same, so that its refusal alerts.
        must_ask = version.classes and not evaluation.suite
        tasks = [task for task in tasks if task.suits(version) or must_ask]
        problems = problems_of(list(watch.subsets) or work.built_subsets(), tasks)
        step_options = StepOptions(
            Scope(watch.split),
            command=self._command(version.name),
            until_settled=watch.until_settled,
        )
        scoped = replace(work, step_options=step_options)
        note_recipients(work, [version])
        if watch.until_settled:
            owed = self._next_look(evaluation, scoped, problems)
            if owed is None and version.is_unpinned:  # Its replies were kept from look to look.
                forget_replies(open_model(scoped, version), work.store)
            return owed
        step = _due(model_step(scoped, PREDICTIONS, version, problems), self._history)
        return self._owed(version.name, step, version) if step else None

    def _has_begun(self, evaluation: Evaluation) -> bool:
        return bool(self._work.manifests(PREDICTIONS.name, evaluation.version.id))

    def _next_look(
        self, evaluation: Evaluation, work: Workspace, problems: Sequence[str]
    ) -> OwedStep | str | None:
        version = evaluation.version
        has_begun = self._has_begun(evaluation)
        for step in first_steps(work, version, problems) if has_begun else ():
            wanted = _due(step, self._history)
            if wanted:
                return self._owed(version.name, wanted, version)
        grading = (step for step in grading_steps(work) if step.partitions[0][0] == version.id)
        if any(_due(step, self._history) for step in grading):
            return f"{version.name} waits for its grades."
        results = _results_so_far(work, evaluation)
        if is_blocked(results):
            return None
        if not has_begun:
            steps = first_steps(work, version, problems)
            return self._owed(version.name, steps[0], version) if steps else None
        result = results.get(work.name)
        for step in next_steps(work, version, problems, result) if result else ():
            asked = version_at(work.store, step.partitions[0][0])
            return self._owed(asked.name, step, asked)
        return None

    def _has_results(self) -> bool:
        work = self._work
        stages = result_step(work).stages
        is_red = any(self._failed[stage.name] for stage in stages)
        return bool(work.manifest("scores") or is_red or work.in_use(type(PREDICTIONS)))

    def _held(self, name: str) -> str:
        refusal = spending_refusal(self._work.settings, self._work.store)
        if not refusal:
            return ""
        return f"{name} needs a hosted model, and is left to `mmd3 run`: {refusal}."

    def _command(self, task: str) -> str:
        """Retries and looks share one command, so that together they keep to one run's budget.

        So do the steps of one build, which then gives one alert.
        """
        data = self._work.manifest(Candidates.name)
        return fingerprint(f"{self._work.name}: {task}", data.inputs if data else "")

    def _owed(
        self, title: str, step: Step, asks: ModelVersion | None = None, *, is_data: bool = False
    ) -> OwedStep:
        work = self._work
        step_options = step.work.step_options
        command = step_options.command or self._command("data" if is_data else title)
        title = f"{work.name}: {title}"
        is_up = asks and provider_of(asks).is_hosted and endpoint_answers(work.settings, asks)
        key = fingerprint(_owed(title, replace(step, work=work)).key, step_options.scope, is_up)
        ordered = replace(work, step_options=replace(step_options, command=command))
        return OwedStep(title, replace(step, work=ordered), key)


def _results_so_far(work: Workspace, evaluation: Evaluation) -> dict[str, Result]:
    """On this corpus, or on each of its suite's that the model has answered."""
    version = evaluation.version
    works, signed_off = [work], []
    if evaluation.suite:
        suite = suite_named(evaluation.suite, work.settings, work.store)
        works, signed_off = list(map(suite.work, suite.corpora)), suite.sign_offs.models()
    answered = [work for work in works if work.manifests(PREDICTIONS.name, version.id)]
    return results_so_far(answered, version, signed_off)


def _due(step: Step, history: RunHistory) -> Step | None:
    def is_done(work: TableGroup, stage: BaseStage[Any], partition: Partition) -> bool:
        return _is_fresh(work, stage, partition) and history.is_reported(work, stage, partition)

    return due(step, is_done)


def _owed(title: str, step: Step) -> OwedStep:
    states = [_state(step.work, step.stages[0], partition) for partition in step.partitions]
    settings = step.work.settings.model_dump(mode="json")
    return OwedStep(title, step, fingerprint(title, step.partitions, states, settings))


def _state(work: TableGroup, stage: BaseStage[Any], partition: Partition) -> str:
    try:
        return stage.state(work, partition)
    except (Mmd3Error, OSError) as error:
        return str(error)


def _is_fresh(work: TableGroup, stage: BaseStage[Any], partition: Partition) -> bool:
    try:
        return stage.is_fresh(work, partition)
    except (Mmd3Error, OSError):
        return False  # A run meets the same error, and shows it where people look.
