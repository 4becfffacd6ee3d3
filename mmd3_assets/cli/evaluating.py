"""`mmd3 run`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from mmd3_assets.benchmark.bench import Bench, problems_of
from mmd3_assets.benchmark.graph import PREDICTIONS
from mmd3_assets.benchmark.models import ledger_of
from mmd3_assets.benchmark.plan import Step, prediction_step
from mmd3_assets.benchmark.reporting import data_findings
from mmd3_assets.benchmark.selection import Variation, select_models
from mmd3_assets.cli.choices import chosen_subsets, chosen_tasks
from mmd3_assets.cli.console import say, warn
from mmd3_assets.cli.dry_run import show_estimate
from mmd3_assets.cli.results import show_results
from mmd3_assets.cli.session import Session, warn_of
from mmd3_assets.cli.tuning import plan_tuning, require_test_split, say_trainings, tune
from mmd3_assets.cli.tuning_options import Tuning
from mmd3_assets.errors import InputError, Mmd3Error, WorkError
from mmd3_assets.models.registry import Registry, partition_key
from mmd3_assets.models.version import ModelVersion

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
    bench = session.bench
    subsets, tasks = chosen_subsets(bench, named_subsets), chosen_tasks(named_tasks)
    plan = plan_tuning(bench, tuning, subsets, tasks) if tuning else None
    selected = select_models(models, variation, bench.settings, bench.store)
    versions = [version for version in selected if set(version.tasks) & set(tasks)]
    if not versions:
        raise InputError(
            "An embed: model can only select a word. Use --task tws, or another model."
        )
    require_test_split(bench, versions, tuning=plan is not None)
    if dry_run:
        show_estimate(session, versions, subsets, tasks)
        if plan:
            say_trainings(session, versions, plan)
        return
    session.build([*subsets, *(plan.subsets if plan else ())], ask_models=True)
    _warn_of_data(bench, subsets)
    steps = [prediction_step(version.name, problems_of(subsets, tasks)) for version in versions]
    try:
        for version, step in zip(versions, steps, strict=True):
            with _registered(bench, version):
                session.launcher.complete([step])
        failed = tune(session, versions, plan) if plan else 0
    finally:
        _say_usage(bench)
    _say_if_limit_was_ignored(bench, steps)
    show_results(session, [version.name for version in versions])
    failed += sum(PREDICTIONS.can_retry(bench, cell) for s in steps for cell in s.partitions)
    if failed:
        raise WorkError(
            f"{failed} requests failed, so their cells are partial. The other answers are kept: "
            "run the same command again to ask for these alone."
        )


@contextmanager
def _registered(bench: Bench, version: ModelVersion) -> Iterator[None]:
    """A new model that cannot be asked, such as a misspelt one, must not stop every later run."""
    registry = Registry(bench.store)
    is_new = registry.get(version.name) is None
    registry.add(version)
    try:
        yield
    except Mmd3Error:
        if is_new and not bench.manifests(PREDICTIONS.name, partition_key(version.name)):
            registry.remove(version.name, has_results=False)
        raise


def _warn_of_data(bench: Bench, subsets: Sequence[str]) -> None:
    failed = [
        (table, f) for table, f in data_findings(bench) if table[1] in subsets and not f.passed
    ]
    if len(failed) <= _MOST_WARNINGS:
        warn_of(failed)
    else:
        names = ", ".join(dict.fromkeys(finding.check for _, finding in failed))
        warn(f"{len(failed)} data checks warn ({names}). `mmd3 build` and the report list them.")


def _say_usage(bench: Bench) -> None:
    usage = ledger_of(bench).run_usage()
    if usage.requests:
        cost = "" if usage.unpriced_tokens else f", which cost {usage.cost:,.4f}"
        say(f"Hosted models: {usage.requests:,} requests and {usage.tokens:,} tokens{cost}.")


def _say_if_limit_was_ignored(bench: Bench, steps: Sequence[Step]) -> None:
    cells = [cell for step in steps for cell in step.partitions]
    if any(PREDICTIONS.scope(bench, cell) != bench.order.scope for cell in cells):
        say("Cells that already had all their answers are shown in full, whatever the limit.")
