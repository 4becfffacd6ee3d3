"""Run what is due as Dagster runs on a home's instance, and wait for them."""

import uuid
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import dagster as dg

from mmd3_assets.defs.assets import asset_key
from mmd3_assets.defs.definitions import asset_definitions, rebuildable_job
from mmd3_assets.defs.history import CorpusHistory
from mmd3_assets.defs.model_partitions import sync_model_partitions
from mmd3_assets.defs.partitions import Partitioning, PartitionKeys
from mmd3_assets.defs.runtime.executor import attending
from mmd3_assets.defs.runtime.instance import HomeInstance, api_slots, holding_database_faults
from mmd3_assets.defs.runtime.op_context import EXIT_CODE
from mmd3_assets.defs.runtime.recovery import process_tag
from mmd3_assets.defs.suites import is_suite_done, suite_key
from mmd3_assets.defs.tags import order_tags
from mmd3_assets.errors import InputError, Mmd3Error, WorkError
from mmd3_assets.interrupts import was_interrupted
from mmd3_assets.pipeline.plan import Step, due
from mmd3_assets.pipeline.stage import Stage, require_sound
from mmd3_assets.pipeline.suites import Suite
from mmd3_assets.pipeline.workspace import (
    CELL_AXES,
    Order,
    Partition,
    Workspace,
    with_remembered_pools,
)
from mmd3_assets.progress import LOGGER
from mmd3_assets.side_by_side import heed_stop

_MOST_RUNS_ON_WORKERS = 16  # Each keeps asking Redis and Postgres how it stands.
QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
ExecutionResult = dg.ExecuteInProcessResult | dg.JobExecutionResult


class Launcher:
    def __init__(self, work: Workspace, instance: dg.DagsterInstance | None) -> None:
        """Without an instance, as in a read-only home, it only makes sure that nothing is due."""
        self._work, self._instance = work, instance
        self._partitioning = Partitioning(work.corpus, work.settings)

    def with_order(self, order: Order) -> "Launcher":
        """It also has partitions for the pools that are remembered by now."""
        settings = with_remembered_pools(self._work.settings, self._work.store)
        return Launcher(replace(self._work, settings=settings, order=order), self._instance)

    @property
    def most_at_once(self) -> int:
        """Of runs that wait for a hosted model, or for workers."""
        if not isinstance(self._instance, HomeInstance):  # A host's cannot start two at once.
            return 1
        return _MOST_RUNS_ON_WORKERS if self._work.is_on_workers else api_slots(self._instance)

    def complete(self, steps: Iterable[Step]) -> None:
        """Launch nothing for a step that is done, and stop at the first that fails."""
        history = None
        if self._instance:
            sync_model_partitions(self._instance, self._work.store)
            history = CorpusHistory(self._instance, self._work)

        def is_done(stage: Stage, partition: Partition) -> bool:
            is_fresh = stage.is_fresh(self._work, partition)
            return is_fresh and (history is None or history.is_reported(stage, partition))

        for step in steps:
            if wanted := due(step, is_done):
                self._launch(wanted)
            tables = [(stage.name, *p) for stage in step.stages for p in step.partitions]
            require_sound(self._work, tables)

    def _launch(self, step: Step) -> None:
        if (instance := self._instance) is None:
            stale = self._work.title((step.stages[0].name, *step.partitions[0]))
            raise WorkError(
                f"{self._work.settings.home} is read-only, and {stale} is not up to date for this "
                "mmd3 and these settings. Work on a writable copy, with --home."
            )
        axis, keys = step.stages[0].axis, PartitionKeys(self._work.store)
        LOGGER.info("Making %s", ", ".join(stage.name for stage in step.stages))
        together = tuple(p[1] for p in step.partitions) if axis in CELL_AXES else ()
        for partitions in self._partitioning.ranges(axis, step.partitions):
            order = replace(self._work.order, together=together)
            together = ()
            assets = [asset_key(self._work.corpus, stage) for stage in step.stages]
            result = self._execute(
                instance, assets, keys.range_tags(partitions) | order_tags(order)
            )
            if _failed_a_check(result):
                tables = [(stage.name, *p) for stage in step.stages for p in partitions]
                require_sound(self._work, [t for t in tables if self._work.manifest(*t)])
            if not result.success:
                raise _error(result)

    def _execute(
        self, instance: dg.DagsterInstance, assets: list[dg.AssetKey], tags: dict[str, str]
    ) -> ExecutionResult:
        if not self._work.is_on_workers:
            return _execute(instance, self._job, assets, tags)
        chosen = self._work.settings.model_copy(update={"corpus": self._work.corpus.location})
        return _execute(instance, rebuildable_job(chosen, assets, uuid.uuid4().hex), assets, tags)

    @cached_property
    def _job(self) -> dg.JobDefinition:
        definitions = asset_definitions(self._work.settings, [self._work.corpus])
        return definitions.resolve_implicit_global_asset_job_def()


def complete_suite(instance: dg.DagsterInstance, standing: Suite, order: Order) -> None:
    """In this process even beside a cluster, since it asks no model."""
    if is_suite_done(instance, standing):
        return
    LOGGER.info("Making the suite's verdict and report")
    definitions = asset_definitions(standing.settings, standing.corpora, suites=[standing])
    job = definitions.resolve_implicit_global_asset_job_def()
    if not (
        result := _execute(instance, job, [suite_key(standing.name)], order_tags(order))
    ).success:
        raise _error(result)


def _execute(
    instance: dg.DagsterInstance, job: Any, assets: list[dg.AssetKey], tags: dict[str, str]
) -> ExecutionResult:
    heed_stop()
    run: dict[str, Any] = {
        "instance": instance,
        "asset_selection": assets,
        "tags": tags | process_tag(),
        "run_config": QUIET,
        "raise_on_error": False,
    }
    result: ExecutionResult
    with holding_database_faults():
        if isinstance(job, dg.JobDefinition):
            with attending(instance, run_id := str(uuid.uuid4())):
                result = job.execute_in_process(run_id=run_id, **run)
        else:
            result = dg.execute_job(job, **run)
    if was_interrupted():  # Dagster drops a signal that comes after the run's last step.
        raise KeyboardInterrupt
    return result


def _failed_a_check(result: ExecutionResult) -> bool:
    errors = (event.step_failure_data.error for event in result.get_step_failure_events())
    return any(error and error.cls_name == "DagsterAssetCheckFailedError" for error in errors)


def _error(result: ExecutionResult) -> Mmd3Error:
    for event in result.get_step_failure_events():
        failure, error = (
            event.step_failure_data.user_failure_data,
            event.step_failure_data.error,
        )
        if failure and EXIT_CODE in failure.metadata:
            is_input = failure.metadata[EXIT_CODE].value == InputError.exit_code
            return (InputError if is_input else WorkError)(failure.description)
        if error and "Interrupt" in str(error.cls_name):
            raise KeyboardInterrupt
        if error:
            cause = (error.cause or error).message.strip()
            return WorkError(
                f"{event.step_key} failed: {cause}\nWhat had finished is kept. "
                f"`mmd3 ui` shows the details under run {result.run_id[:8]}."
            )
    for event in result.filter_events(lambda event: event.is_job_failure):
        if (error := event.job_failure_data.error) and "Interrupt" in str(error.cls_name):
            raise KeyboardInterrupt
        if error and error.cls_name == WorkError.__name__:
            return WorkError(error.message.partition(": ")[2].strip())
        if error:
            return WorkError(f"Run {result.run_id[:8]} failed: {error.message.strip()}")
    return WorkError(f"Run {result.run_id[:8]} did not finish. `mmd3 ui` shows why.")
