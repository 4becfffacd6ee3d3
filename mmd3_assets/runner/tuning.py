"""The part of `mmd3 run` that trains adapters and tests them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from mmd3_assets.console import say, warn
from mmd3_assets.errors import InputError
from mmd3_assets.models.hosted.usage import message_tokens, text_tokens
from mmd3_assets.models.providers import provider_of
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.options import RunOptions, subset_named
from mmd3_assets.pipeline.plan import ADAPTERS, TUNED_PREDICTIONS, model_step
from mmd3_assets.pipeline.stage import findings_of
from mmd3_assets.pipeline.stages.answers import NOT_APPLICABLE
from mmd3_assets.pipeline.stages.training_sets import stored_adapter, training_record, training_set
from mmd3_assets.pipeline.stages.tuned_predictions import ONLY_TEST
from mmd3_assets.pipeline.workspace import (
    Partition,
    Workspace,
    problems_of,
    remember_pool,
    split_problem,
    with_remembered_pools,
)
from mmd3_assets.process.interrupts import raise_first
from mmd3_assets.runner.runner import Runner
from mmd3_assets.storage import Store
from mmd3_assets.tasks.task import NOT_TUNABLE, Task
from mmd3_assets.tuning.adapters import TrainingData
from mmd3_assets.tuning.recipes import obstacle, summary
from mmd3_assets.vocabulary import members, pool_of

_LONGEST_POOL = 200  # It is a folder's name.


@dataclass(frozen=True)
class TuningPlan:
    tuned_on: list[str]
    test_on: tuple[str, ...]  # Empty: each adapter answers its own subset.
    tasks: list[Task]
    controls: tuple[str, ...] = ()  # Tested on, and never learnt from.

    def of(self, version: ModelVersion) -> "TuningPlan":
        """The plan for one model. Parity pools all subsets, unless a flag has chosen some."""
        if self.test_on or not version.protocol.is_parity:
            return self
        pool = pool_of(self.tuned_on)
        if len(pool) > _LONGEST_POOL:
            raise InputError(
                f"One adapter is named by all its varieties, and {len(pool):,} characters are over "
                f"the limit of {_LONGEST_POOL}. Choose fewer with --subset, or shorten their names."
            )
        return replace(self, tuned_on=[pool], test_on=(*self.tuned_on, *self.controls))

    @property
    def subsets(self) -> list[str]:
        return [subset for pool in self.tuned_on for subset in members(pool)]

    @property
    def problems(self) -> list[str]:
        return problems_of(self.tuned_on, self.tasks)


def plan_tuning(
    work: Workspace, options: RunOptions, subsets: list[str], tasks: list[Task]
) -> TuningPlan:
    if any(task.is_free for task in tasks):
        raise InputError(f"{NOT_TUNABLE} To test an adapter of your own, give --adapter.")
    named = [
        pool_of(subset_named(work, member.strip()) for member in members(pool))
        for text in options.tune_on
        for pool in text.split(",")
    ]
    controls = tuple(subset for subset in subsets if subset in work.corpus.controls)
    taught = [subset for subset in subsets if subset not in controls]
    singly = taught if options.transfer or not named else []
    test_on = tuple(subsets) if named or options.transfer else ()
    return TuningPlan(list(dict.fromkeys([*singly, *named])), test_on, tasks, controls)


def require_test_split(store: Store, versions: Sequence[ModelVersion], options: RunOptions) -> None:
    trained_here = [v for v in versions if v.adapter and training_record(store, v)]
    if options.split == "test":
        return
    if options.tunes or trained_here or any(version.protocol.tuning for version in versions):
        raise InputError(f"{ONLY_TEST} Leave out --split all.")
    if any(version.adapter for version in versions):
        say("An adapter may have been trained on train and valid, so only its test items count.")


def tune(
    runner: Runner, work: Workspace, versions: Sequence[ModelVersion], usual: TuningPlan
) -> int:
    """Train and test. Returns how many requests failed and can be asked again."""
    failed: list[int] = []

    def tune_one(version: ModelVersion) -> None:
        plan = usual.of(version)
        for pool in plan.tuned_on:
            remember_pool(work.store, pool)
        settings = with_remembered_pools(work.settings, work.store)
        pooled = replace(
            work, settings=settings, step_options=replace(work.step_options, test_on=plan.test_on)
        )
        recipe = version.protocol.tuning
        if recipe:
            say(f"Tuning {version.name}: {summary(version, recipe)}.")
        # All training comes first, so that the base is then loaded once for every adapter.
        steps = [
            model_step(pooled, s, version, plan.problems) for s in (ADAPTERS, TUNED_PREDICTIONS)
        ]
        runner.complete(steps)
        _say_outcome(work, version, steps[0].partitions)
        failed.extend(TUNED_PREDICTIONS.can_retry(work, cell) for cell in steps[0].partitions)

    jobs = [runner.job(work, version.name, partial(tune_one, version)) for version in versions]
    for version, job in zip(versions, jobs, strict=True):
        if provider_of(version).is_hosted:  # Hosts allow few tuning jobs at once.
            job.mostly_waits = False
    runner.at_once(jobs)
    raise_first(jobs)
    return sum(failed)


def say_trainings(work: Workspace, versions: Sequence[ModelVersion], usual: TuningPlan) -> None:
    """Tell a dry run what would be trained."""
    items = work.items()
    built = set(work.built_subsets())
    for version in versions:
        recipe = version.protocol.tuning
        if recipe is None:
            say(f"{version.name}: tuning is not applicable. {obstacle(version)}")
            continue
        say(f"{version.name} would be tuned: {summary(version, recipe)}.")
        plan = usual.of(version)
        earlier: dict[str, str] = {}
        for problem in plan.problems:
            trained_on = members(split_problem(problem)[1])
            if not built.issuperset(trained_on):
                say(f"  {problem}: one training, once its subset is rewritten.")
                continue
            data = training_set(work, version, recipe, problem, items).data
            first = earlier.setdefault(data.fingerprint, problem)
            size = _size(work, version, problem, data) if first == problem else f"as for {first}"
            say(f"  {problem}: {size}; tested on {', '.join(plan.test_on or trained_on)}.")
    say("Nothing was trained. The table leaves out training and the tuned models' answers.")


def _size(work: Workspace, version: ModelVersion, problem: str, data: TrainingData) -> str:
    manifest = work.manifest(ADAPTERS.name, version.id, problem)
    noted = manifest.info["notes"] if manifest else {}
    on_host = "hosted_as" in noted and noted["data"] == data.fingerprint
    if on_host or stored_adapter(work, version, data).record():
        return "already trained"
    tokens = sum(
        message_tokens(request.messages) + text_tokens(request.prompt + answer)
        for request, answer in data.train
    )
    return f"{len(data.train):,} items, about {tokens:,} tokens an epoch"


def _say_outcome(work: Workspace, version: ModelVersion, cells: Sequence[Partition]) -> None:
    """Say how each training went. Failed checks are left to the warnings with the results."""
    manifests = [work.required(ADAPTERS.name, *cell) for cell in cells]
    reasons = (manifest.info["facts"].get(NOT_APPLICABLE) for manifest in manifests)
    for reason in dict.fromkeys(filter(None, reasons)):
        tell = warn if version.protocol.tuning else say
        tell(f"{version.name}: tuning is not applicable. {reason}")
    for manifest in (manifest for manifest in manifests if manifest.info["rows"]):
        passed = [finding.message for finding in findings_of(manifest) if finding.passed]
        facts = manifest.info["facts"]
        say(f"{manifest.key[-1]}: {' '.join(passed)}")
        say(f"  Adapter: {facts.get('path') or facts['tuned model']}", "dim")
        if facts.get("pulled") == 0:
            warn(
                f"{manifest.key[-1]}: no item of another variety has a counterpart among the "
                "reference's training items, so none was pulled towards the reference."
            )
        too_long = facts.get("too long")
        if too_long:
            warn(f"{manifest.key[-1]}: {too_long} items are too long for the model, and left out.")
