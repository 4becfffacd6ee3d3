"""Evaluate the models that are named."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import product

from mmd3_assets.console import say, warn
from mmd3_assets.errors import InputError, Mmd3Error, WorkError
from mmd3_assets.files.wording import listed, shown
from mmd3_assets.models.asking import forget_replies
from mmd3_assets.models.providers import provider_of
from mmd3_assets.models.registry import Registry
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.models import open_model, select_models
from mmd3_assets.pipeline.options import RunOptions, narrowed
from mmd3_assets.pipeline.overrides import PolicyOverrides
from mmd3_assets.pipeline.plan import PREDICTIONS, Step, model_step
from mmd3_assets.pipeline.recipients import note_recipients
from mmd3_assets.pipeline.settling import first_steps
from mmd3_assets.pipeline.stages.report import data_findings
from mmd3_assets.pipeline.superseded import note_failure, note_success
from mmd3_assets.pipeline.workspace import Workspace, problems_of
from mmd3_assets.process.interrupts import Job, raise_first
from mmd3_assets.runner.drift import Questioning, as_it_answers_now
from mmd3_assets.runner.dry_run import Estimates, end_estimates, show_estimate
from mmd3_assets.runner.eligibility import Recipients, able_models
from mmd3_assets.runner.runner import Made, Runner, introduce, require_answers, warn_of
from mmd3_assets.runner.settling import settle
from mmd3_assets.runner.tuning import (
    TuningPlan,
    plan_tuning,
    require_test_split,
    say_trainings,
    tune,
)
from mmd3_assets.runner.verdicts import NO_POLICY_FLAGS, PolicyFlags, overrides_of
from mmd3_assets.tasks.task import Task

_MOST_WARNINGS = 4


@dataclass
class _Plan:
    """What is asked on one corpus."""

    work: Workspace
    subsets: list[str]
    tasks: list[Task]
    tuning: TuningPlan | None
    able: list[ModelVersion] = field(default_factory=list)
    unfit: list[ModelVersion] = field(default_factory=list)  # They can do none of its tasks.
    jobs: list[Job] = field(default_factory=list)  # One for each model that is able.

    @property
    def problems(self) -> list[str]:
        return problems_of(self.subsets, self.tasks)

    def problems_for(self, version: ModelVersion) -> list[str]:
        return problems_of(self.subsets, [task for task in self.tasks if task.suits(version)])

    def step(self, version: ModelVersion) -> Step:
        return model_step(self.work, PREDICTIONS, version, self.problems)

    def first_steps(self, version: ModelVersion) -> list[Step]:
        if self.work.step_options.until_settled:
            return first_steps(self.work, version, self.problems)
        return [self.step(version)]


def evaluate(
    runner: Runner,
    models: Sequence[str | ModelVersion],
    options: RunOptions,
    show_results: Callable[[Runner, Sequence[str]], None],
    flags: PolicyFlags = NO_POLICY_FLAGS,
) -> None:
    """Ask the models, and hand the names of those that answered to `show_results`.

    `flags` are those under which a verdict is to be settled.
    """
    plans = _plans(runner.works, options)
    selected = select_models(models, options, runner.settings, runner.store)
    require_test_split(runner.store, selected, options)
    works = [plan.work for plan in plans.values()]
    recipients = Recipients.among(selected, works, are_named=bool(models))
    selected = recipients.anywhere()
    if runner.suite:
        runner.build_all()  # First, so that a broken corpus shows before any model is asked.

    def on_each(action: Callable[[Runner, _Plan], Made]) -> list[Made]:
        def on(work: Workspace) -> Made | None:
            plan = plans.get(work.name)
            if plan is None:
                return None
            if runner.suite:
                introduce(work.corpus)
            plan.able, plan.unfit = able_models(
                runner, work, recipients.of(work), plan.tasks, are_named=bool(models)
            )
            return action(runner, plan)

        return [made for made in runner.each(on) if made is not None]

    if options.dry_run:
        end_estimates(on_each(_estimate), selected)
        if options.until_settled:
            say("This is the most that --until-settled would ask.")
        runner.require_every_corpus()
        return
    try:
        prepared = on_each(_prepare)
        now, failures = _as_they_answer_now(prepared)
        for plan in prepared:
            _add_jobs(runner, plan, now, failures)
        _ask(runner, prepared)
        if options.until_settled:
            _settle_each(runner, prepared, overrides_of(runner.store, flags))
        asked, failed = _finish(runner, prepared)
    finally:
        _drop_passing_replies(runner.works, selected)
        runner.say_usage()
    if runner.suite:
        asked |= Registry(runner.store).all().keys()
    names = [now.get(version.name, version).name for version in selected]
    answered = [name for name in names if name in asked]
    if answered:
        show_results(runner, answered)
    runner.require_every_corpus()
    require_answers(failed)


def _plans(works: Sequence[Workspace], options: RunOptions) -> dict[str, _Plan]:
    """A plan for each corpus. In a suite, --tune-on applies to those that have its subsets."""
    chosen = narrowed(works, options.subset, options.task)
    plans, refusals = {}, []
    for work in works:
        if work.name not in chosen:
            continue
        subsets, tasks = chosen[work.name]
        tuning = None
        try:
            tuning = plan_tuning(work, options, subsets, tasks) if options.tunes else None
        except InputError as error:
            refusals.append(error)
        plans[work.name] = _Plan(work, subsets, tasks, tuning)
    if refusals and len(refusals) == len(plans):
        raise refusals[0]
    return plans


def _estimate(runner: Runner, plan: _Plan) -> Estimates:
    runner.build(plan.work, plan.subsets)
    estimates = show_estimate(plan.work, plan.able, plan.subsets, plan.tasks)
    if plan.tuning and _is_trainable(runner, plan.work):
        runner.build(plan.work, plan.tuning.subsets)
        say_trainings(plan.work, plan.able, plan.tuning)
    return estimates


def _prepare(runner: Runner, plan: _Plan) -> _Plan:
    tuned_on = plan.tuning.subsets if plan.tuning else []
    runner.build(plan.work, [*plan.subsets, *tuned_on], ask_models=True)
    if plan.tuning and not _is_trainable(runner, plan.work):
        plan.tuning = None
    _warn_of_data(plan.work, plan.subsets)
    note_recipients(plan.work, plan.able)
    return plan


def _as_they_answer_now(
    plans: Sequence[_Plan],
) -> tuple[dict[str, ModelVersion], dict[str, Mmd3Error]]:
    """By the name that was selected: the version to ask, and why a function could not be asked."""
    now, failures = {}, {}
    for name, version in {v.name: v for plan in plans for v in plan.able}.items():
        questionings = [
            Questioning(plan.work, plan.problems_for(version))
            for plan in plans
            if version in plan.able
        ]
        try:
            now[name] = as_it_answers_now(version, questionings)
        except Mmd3Error as error:
            now[name] = version
            failures[name] = error
    return now, failures


def _drop_passing_replies(works: Sequence[Workspace], versions: Sequence[ModelVersion]) -> None:
    """Forget the replies of each function with no revision, which hold for one command."""
    for work, version in product(works, versions):
        if version.is_unpinned:
            forget_replies(open_model(work, version), work.store)


def _add_jobs(
    runner: Runner,
    plan: _Plan,
    now: Mapping[str, ModelVersion],
    failures: Mapping[str, Mmd3Error],
) -> None:
    def ask(version: ModelVersion) -> None:
        if version.name in failures:  # Raised here, so that the models before it are still asked.
            raise failures[version.name]
        runner.complete(plan.first_steps(version))

    plan.able = list({now[v.name].name: now[v.name] for v in plan.able}.values())
    plan.jobs = [
        runner.job(plan.work, v.name, partial(ask, v), waits=provider_of(v).is_hosted)
        for v in plan.able
    ]


def _ask(runner: Runner, plans: Sequence[_Plan]) -> None:
    registry = Registry(runner.store)
    versions = {version.name: version for plan in plans for version in plan.able}
    new = [version for version in versions.values() if not registry.has(version)]
    jobs = [job for plan in plans for job in plan.jobs]
    try:
        for version in versions.values():  # Here, as the order says which of a family is newest.
            registry.add(version)
        runner.at_once(jobs)
    finally:
        for version in new:
            tried = [job for job in jobs if job.title == version.name]
            if not _stays(runner, version, tried):
                registry.withdraw(version.id)
        for plan in plans:
            _note_outcomes(plan)


def _note_outcomes(plan: _Plan) -> None:
    """The gate must not pass an earlier version in place of one that has left no answers."""
    for version, job in zip(plan.able, plan.jobs, strict=True):
        if not plan.work.manifests(PREDICTIONS.name, version.id):
            note_failure(plan.work, version)
        elif job.has_started and not job.error:
            note_success(plan.work, version)


def _settle_each(runner: Runner, plans: Sequence[_Plan], overrides: PolicyOverrides) -> None:
    """Baselines come first, since a later version's verdict rests on their answers."""
    sound = [plan for plan in plans if not any(job.error for job in plan.jobs)]
    named = {overrides.policy(plan.work).baseline for plan in sound}
    oldest_first = Registry(runner.store).all().values()
    for version in sorted(oldest_first, key=lambda version: version.name not in named):
        problems = {
            plan.work.name: plan.problems
            for plan in sound
            if version.name in (able.name for able in plan.able)
        }
        if problems:
            settle(runner, version, problems, overrides)


def _stays(runner: Runner, version: ModelVersion, jobs: Sequence[Job]) -> bool:
    """Whether a new model stays registered. A misspelt one would stop every later run."""
    for error in (job.error for job in jobs if job.has_started):
        if not isinstance(error, Mmd3Error):
            return True
        if runner.step_options.from_ui and isinstance(error, WorkError):  # The sensor resumes it.
            return True
    return any(work.manifests(PREDICTIONS.name, version.id) for work in runner.works)


def _finish(runner: Runner, plans: Sequence[_Plan]) -> tuple[set[str], int]:
    """The models that were asked, and how many requests failed for a cause that may pass."""
    by_corpus = {plan.work.name: plan for plan in plans}
    asked: set[str] = set()

    def finish(work: Workspace) -> int:
        plan = by_corpus.get(work.name)
        if plan is None:
            return 0
        raise_first(plan.jobs)
        _record_as_not_applicable(runner, plan)
        failed = tune(runner, work, plan.able, plan.tuning) if plan.tuning else 0
        failed += runner.grade(work)
        cells = [cell for version in plan.able for cell in plan.step(version).partitions]
        scope = work.step_options.scope
        if scope and scope.limit and any(PREDICTIONS.scope(work, cell) != scope for cell in cells):
            say("Cells that already had more answers than the limit are shown in full.")
        asked.update(version.name for version in plan.able)
        return failed + sum(PREDICTIONS.can_retry(work, cell) for cell in cells)

    failed = sum(runner.each(finish))
    return asked, failed


def _is_trainable(runner: Runner, work: Workspace) -> bool:
    items = work.items()
    is_test = items["split"] == "test"
    if not is_test.all():
        untaught = set(items["target"][is_test]).difference(items["target"][~is_test])
        if untaught and any(task.has_labels for task in work.corpus.tasks):
            warn(f"No item to tune on has these labels: {listed(sorted(map(shown, untaught)))}.")
        return True
    cause = f"Models cannot be tuned on {work.corpus.title}, which has only test items."
    if not runner.suite:
        raise InputError(f"{cause} A file of your own needs a split column, with train in it.")
    say(cause)
    return False


def _record_as_not_applicable(runner: Runner, plan: _Plan) -> None:
    """Store empty cells, so that the report and the UI say why these models have no results."""
    unscoped = plan.work.with_scope(None)
    for version in plan.unfit:
        Registry(runner.store).add(version)
        runner.complete([model_step(unscoped, PREDICTIONS, version, plan.problems)])


def _warn_of_data(work: Workspace, subsets: Sequence[str]) -> None:
    failed = [
        (table, finding)
        for table, finding in data_findings(work)
        if table[1] in subsets and not finding.passed
    ]
    if len(failed) <= _MOST_WARNINGS:
        warn_of(failed)
    else:
        names = ", ".join(dict.fromkeys(finding.check for _, finding in failed))
        warn(f"{len(failed)} data checks warn ({names}). `mmd3 build` and the report list them.")
