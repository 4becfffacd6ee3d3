"""What to ask a model next, so that it stops once its verdict is settled.

Commands and the sensor both work from this. The gate judges between two looks without storing
anything, so no report or alert speaks of a verdict that is still on its way.
"""

from collections.abc import Collection, Iterator, Sequence

from mmd3_assets.files.frames import grouped
from mmd3_assets.gate.corpus import Submission, judge_models
from mmd3_assets.gate.result import Decision, Result
from mmd3_assets.gate.slices import judged_metrics, keys_of
from mmd3_assets.gate.suites import policies_over
from mmd3_assets.gate.tables import restored
from mmd3_assets.models.providers import provider_of
from mmd3_assets.models.registry import Registry
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.models import still_askable
from mmd3_assets.pipeline.overrides import AS_STORED, PolicyOverrides
from mmd3_assets.pipeline.plan import PREDICTIONS, Step, model_step
from mmd3_assets.pipeline.stages.results import Gate, evidence_from, sign_offs
from mmd3_assets.pipeline.stages.scores import Scores
from mmd3_assets.pipeline.workspace import Scope, Workspace, problem_key, split_problem
from mmd3_assets.stats.evidence import CellKey, Evidence
from mmd3_assets.stats.order import look_sizes
from mmd3_assets.tasks.task import TASKS
from mmd3_assets.vocabulary import EvaluatedSplit, control_of


def first_steps(work: Workspace, version: ModelVersion, problems: Sequence[str]) -> list[Step]:
    """The steps that bring each cell to the first look, or complete the one that it is at."""
    split = _split(work)
    first = _next_look(work, above=0)

    def scope_of(problem: str) -> Scope:
        cell = version.id, problem
        if not work.manifest(PREDICTIONS.name, *cell):
            return first
        stored = PREDICTIONS.scope(work.with_scope(None), cell)
        if split == "all" and stored == Scope("test"):  # No part may replace a whole test split.
            return Scope("all")
        return stored if stored.covers(first) and PREDICTIONS.can_retry(work, cell) else first

    return [
        model_step(work.with_scope(scope), PREDICTIONS, version, alike)
        for scope, alike in grouped(problems, scope_of).items()
    ]


def results_so_far(
    works: Sequence[Workspace],
    version: ModelVersion,
    signed_off: Collection[str] = (),
    overrides: PolicyOverrides = AS_STORED,
) -> dict[str, Result]:
    """By corpus, what the gate would say of the model now. `signed_off` is its suite's."""
    evidence = [overrides.with_saved(_evidence(work, version, overrides)) for work in works]
    policies = policies_over(evidence, list(map(overrides.policy, works)))
    submissions = (
        Submission(its_evidence, policy, [*signed_off, *sign_offs(work).models()])
        for work, its_evidence, policy in zip(works, evidence, policies, strict=True)
    )
    judged = zip(works, judge_models(*submissions), strict=True)
    return {work.name: results[version.name] for work, results in judged if version.name in results}


def is_blocked(results: dict[str, Result]) -> bool:
    """A block on one corpus of a suite settles them all."""
    return any(result.verdict == "block" for result in results.values())


def was_left_open(work: Workspace, version: ModelVersion) -> bool:
    """Whether the stored verdict is a review that further answers could settle."""
    if not work.manifest(Gate.name):
        return False
    result = restored(work.read(Gate.name, part="results")).get(version.name)
    if result is None or result.verdict != "review":
        return False
    return any(_awaited(decision, version.name) for decision in result.decisions)


def next_steps(
    work: Workspace, version: ModelVersion, problems: Sequence[str], result: Result
) -> list[Step]:
    """The next look at those of the problems that the verdict waits for: a step for each model.

    A baseline that stopped sooner is asked further too, if it can still answer as it did.
    """
    awaited = {key for decision in result.decisions for key in _awaited(decision, version.name)}
    baselines = [
        other
        for other in still_askable(work.store)
        if other.id != version.id and provider_of(other).is_asked and not other.is_unpinned
    ]
    steps: list[Step] = []
    for asked in (*baselines, version):
        its_problems = {
            problem_key(TASKS[key.task], key.subset)
            for key in awaited
            if key.model == asked.name and not key.tuned_on
        }
        steps += _next_step(work, asked, its_problems, problems)
    return steps


def _awaited(decision: Decision, model: str) -> list[CellKey]:
    """The cells whose further answers could settle a decision."""
    if decision.awaits_baseline:
        return [keys_of(decision.slice)[1]]
    return [
        key for key in keys_of(decision.slice) if decision.awaits_answers and key.model == model
    ]


def _next_step(
    work: Workspace, version: ModelVersion, awaited: Collection[str], problems: Sequence[str]
) -> Iterator[Step]:
    as_stored = work.with_scope(None)
    limits = {
        problem: PREDICTIONS.scope(as_stored, (version.id, problem)).limit
        for problem in problems
        if problem in awaited
    }
    limited = {problem: limit for problem, limit in limits.items() if limit}
    if not limited:
        return
    scope = _next_look(work, above=min(limited.values()))
    wanted = set(limited)
    if scope.limit is None:  # A control settles nothing, and is read only beside a whole rewrite.
        wanted |= {problem_key(task, control_of(of)) for task, of in map(split_problem, limited)}
    asked = [problem for problem in problems if problem in wanted]
    yield model_step(work.with_scope(scope), PREDICTIONS, version, asked)


def _evidence(work: Workspace, version: ModelVersion, overrides: PolicyOverrides) -> Evidence:
    """Of the models that its verdict can rest on. People may have checked a judge on any."""
    policy = overrides.policy(work)
    ids = [
        other.id
        for other in Registry(work.store).all().values()
        if other.family == version.family or other.name == policy.baseline or work.corpus.judge
    ]
    return evidence_from(work, Scores().of_models(work, ids, judged_metrics(work.corpus, policy)))


def _next_look(work: Workspace, above: int) -> Scope:
    """After the last look come all the items."""
    split = _split(work)
    items = work.items()
    in_split = items if split == "all" else items[items["split"] == "test"]
    sizes = look_sizes(max(in_split["subset"].value_counts(), default=0))
    return Scope(split, next((size for size in sizes if size > above), None))


def _split(work: Workspace) -> EvaluatedSplit:
    return (work.step_options.scope or Scope()).split
