"""Evaluate the models that `mmd3 run` names."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from mmd3_assets.cli.common.choices import chosen_subsets, chosen_tasks
from mmd3_assets.cli.common.console import say, warn
from mmd3_assets.cli.common.options import Tuning
from mmd3_assets.cli.common.results import show_results
from mmd3_assets.cli.common.session import Session, warn_of
from mmd3_assets.cli.run.ability import able_models
from mmd3_assets.cli.run.dry_run import show_estimate
from mmd3_assets.cli.run.tuning import plan_tuning, require_test_split, say_trainings, tune
from mmd3_assets.errors import Mmd3Error, WorkError
from mmd3_assets.models.registry import ModelVersion, Registry, partition_key
from mmd3_assets.pipeline.model_selection import Variation, select_models
from mmd3_assets.pipeline.models import ledger_of
from mmd3_assets.pipeline.plan import PREDICTIONS, Step, model_step
from mmd3_assets.pipeline.stages.report import data_findings
from mmd3_assets.pipeline.workspace import Order, Workspace, problems_of

_MOST_WARNINGS = 4


def evaluate(
    session: Session,
    models: Sequence[str],
    variation: Variation,
    named_subsets: Sequence[str],
    named_tasks: Sequence[str],
    tuning: Tuning | None = None,
    *,
    dry_run: bool,
) -> None:
    work = session.work
    subsets, tasks = chosen_subsets(work, named_subsets), chosen_tasks(work, named_tasks)
    plan = plan_tuning(work, tuning, subsets, tasks) if tuning else None
    selected = select_models(models, variation, work.settings, work.store)
    require_test_split(work, selected, tuning=plan is not None)
    versions, unfit = able_models(session, selected, tasks, are_named=bool(models))
    if dry_run:
        show_estimate(session, versions, subsets, tasks)
        if plan:
            say_trainings(session, versions, plan)
        return
    session.build([*subsets, *(plan.subsets if plan else ())], ask_models=True)
    _warn_of_data(work, subsets)
    steps = [
        model_step(PREDICTIONS, version.name, problems_of(subsets, tasks)) for version in versions
    ]
    try:
        for version, step in zip(versions, steps, strict=True):
            with _registered(work, version):
                session.launcher.complete([step])
        _record_as_not_applicable(session, unfit, problems_of(subsets, tasks))
        failed = tune(session, versions, plan) if plan else 0
    finally:
        _say_usage(work)
    _say_if_limit_was_ignored(work, steps)
    show_results(session, [version.name for version in versions])
    failed += sum(PREDICTIONS.can_retry(work, cell) for s in steps for cell in s.partitions)
    if failed:
        raise WorkError(
            f"{failed} requests failed, so their cells are partial. The other answers are kept: "
            "run the same command again to ask for these alone."
        )


@contextmanager
def _registered(work: Workspace, version: ModelVersion) -> Iterator[None]:
    """A new model that cannot be asked, such as a misspelt one, must not stop every later run."""
    registry = Registry(work.store)
    is_new = registry.get(version.name) is None
    registry.add(version)
    try:
        yield
    except Mmd3Error:
        if is_new and not work.manifests(PREDICTIONS.name, partition_key(version.name)):
            registry.remove(version.name, has_results=False)
        raise


def _record_as_not_applicable(
    session: Session, versions: Sequence[ModelVersion], problems: list[str]
) -> None:
    """So that the report and the UI say why these models have no results."""
    for version in versions:
        Registry(session.work.store).add(version)
        step = model_step(PREDICTIONS, version.name, problems)
        session.launcher.with_order(Order()).complete([step])


def _warn_of_data(work: Workspace, subsets: Sequence[str]) -> None:
    failed = [
        (table, f) for table, f in data_findings(work) if table[1] in subsets and not f.passed
    ]
    if len(failed) <= _MOST_WARNINGS:
        warn_of(failed)
    else:
        names = ", ".join(dict.fromkeys(finding.check for _, finding in failed))
        warn(f"{len(failed)} data checks warn ({names}). `mmd3 build` and the report list them.")


def _say_usage(work: Workspace) -> None:
    usage = ledger_of(work).run_usage()
    if usage.requests:
        cost = "" if usage.unpriced_tokens else f", which cost {usage.cost:,.4f}"
        say(f"Hosted models: {usage.requests:,} requests and {usage.tokens:,} tokens{cost}.")


def _say_if_limit_was_ignored(work: Workspace, steps: Sequence[Step]) -> None:
    cells = [cell for step in steps for cell in step.partitions]
    if any(PREDICTIONS.scope(work, cell) != work.order.scope for cell in cells):
        say("Cells that already had all their answers are shown in full, whatever the limit.")
