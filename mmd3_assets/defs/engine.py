"""Make tables through Dagster runs on an instance, and wait for them."""

import uuid
from dataclasses import replace
from typing import Any

import dagster as dg

from mmd3_assets.defs.assets import asset_definitions, assets_of, rebuildable_job
from mmd3_assets.defs.history import InstanceHistory, disown_former_cells
from mmd3_assets.defs.partitions import range_tags, runs_of, sync_model_partitions
from mmd3_assets.defs.runtime.cancelling import cancellable, is_cancelled, is_interrupt
from mmd3_assets.defs.runtime.instance import HomeInstance, api_slots, holding_database_faults
from mmd3_assets.defs.runtime.op_context import EXIT_CODE
from mmd3_assets.defs.runtime.recovery import attendance_tags, attending, process_tag
from mmd3_assets.defs.tags import option_tags
from mmd3_assets.errors import InputError, Mmd3Error, WorkError
from mmd3_assets.pipeline.models import version_at
from mmd3_assets.pipeline.plan import Step
from mmd3_assets.pipeline.stage import BaseStage, require_sound
from mmd3_assets.pipeline.suites import SuiteVerdict
from mmd3_assets.pipeline.workspace import CELL_AXES, Partition, TableGroup, Workspace
from mmd3_assets.process.interrupts import heed_stop, was_interrupted
from mmd3_assets.process.progress import LOGGER
from mmd3_assets.storage import Store

_MOST_RUNS_ON_WORKERS = 16  # Each keeps asking Redis and Postgres how it stands.
QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
_ExecutionResult = dg.ExecuteInProcessResult | dg.JobExecutionResult


class DagsterEngine:
    def __init__(self, instance: dg.DagsterInstance, outer_run: str = "") -> None:
        """`outer_run` is the run on whose behalf it works, as the form's."""
        self.instance = instance
        self._outer_run = outer_run
        self._jobs: dict[tuple[str, ...], dg.JobDefinition] = {}

    def show_models(self, store: Store) -> None:
        sync_model_partitions(self.instance, store)
        disown_former_cells(self.instance, store)

    def is_reported(self, work: TableGroup, stage: BaseStage[Any], partition: Partition) -> bool:
        return InstanceHistory(self.instance, work.store).is_reported(work, stage, partition)

    def most_at_once(self, *, on_workers: bool) -> int:
        if not isinstance(self.instance, HomeInstance):  # A host's cannot start two at once.
            return 1
        return _MOST_RUNS_ON_WORKERS if on_workers else api_slots(self.instance)

    def launch(self, step: Step) -> None:
        work = step.work
        asks_models = step.stages[0].axis in CELL_AXES
        whose = f" for {version_at(work.store, step.partitions[0][0]).name}" if asks_models else ""
        LOGGER.info("Making %s%s", ", ".join(stage.title for stage in step.stages), whose)
        together = tuple(cell[1] for cell in step.partitions) if asks_models else ()
        assets = assets_of(step)
        for run in runs_of(step):
            tags = range_tags(run) | option_tags(replace(work.step_options, together=together))
            together = ()
            result = _execute(self.instance, self._job(step), assets, tags)
            # Dagster drops a signal that comes after a run's last step.
            stopped = filter(None, (result.run_id, self._outer_run))
            if was_interrupted() or any(is_cancelled(self.instance, run) for run in stopped):
                raise KeyboardInterrupt
            if _failed_a_check(result):
                require_sound(work, [table for table in run.tables if work.manifest(*table)])
            if not result.success:
                raise _error(result)

    def _job(self, step: Step) -> Any:
        work = step.work
        if not isinstance(work, Workspace):
            suites = [stage.suite for stage in step.stages if isinstance(stage, SuiteVerdict)]
            corpora = [corpus for suite in suites for corpus in suite.corpora]
            definitions = asset_definitions(work.settings, corpora, suites=suites)
            return definitions.resolve_implicit_global_asset_job_def()
        if work.is_on_workers:
            chosen = work.settings.model_copy(update={"corpus": work.corpus.location})
            return rebuildable_job(
                chosen, assets_of(step), work.step_options.command or uuid.uuid4().hex
            )
        key = (work.name, *work.settings.tuning.pools)
        if key not in self._jobs:
            definitions = asset_definitions(work.settings, [work.corpus])
            self._jobs[key] = definitions.resolve_implicit_global_asset_job_def()
        return self._jobs[key]


def _execute(
    instance: dg.DagsterInstance, job: Any, assets: list[dg.AssetKey], tags: dict[str, str]
) -> _ExecutionResult:
    heed_stop()
    run: dict[str, Any] = {
        "instance": instance,
        "asset_selection": assets,
        "tags": tags | process_tag(),
        "run_config": QUIET,
        "raise_on_error": False,
    }
    with holding_database_faults():
        if not isinstance(job, dg.JobDefinition):
            return dg.execute_job(job, **run)
        run_id = str(uuid.uuid4())
        run["tags"] |= attendance_tags(run_id)
        with attending(instance, run_id), cancellable(instance, run_id):
            return job.execute_in_process(run_id=run_id, **run)


def _failed_a_check(result: _ExecutionResult) -> bool:
    errors = (event.step_failure_data.error for event in result.get_step_failure_events())
    return any(error and error.cls_name == "DagsterAssetCheckFailedError" for error in errors)


def _error(result: _ExecutionResult) -> Mmd3Error:
    for event in result.get_step_failure_events():
        failure = event.step_failure_data.user_failure_data
        error = event.step_failure_data.error
        if failure and EXIT_CODE in failure.metadata:
            is_input = failure.metadata[EXIT_CODE].value == InputError.exit_code
            return (InputError if is_input else WorkError)(failure.description)
        if is_interrupt(event):
            raise KeyboardInterrupt
        if error:
            cause = (error.cause or error).message.strip()
            return WorkError(
                f"{event.step_key} failed: {cause}\nWhat had finished is kept. "
                f"`mmd3 ui` shows the details under run {result.run_id[:8]}."
            )
    for event in result.filter_events(lambda event: event.is_job_failure):
        error = event.job_failure_data.error
        if is_interrupt(event):
            raise KeyboardInterrupt
        if error and error.cls_name == WorkError.__name__:
            return WorkError(error.message.partition(": ")[2].strip())
        if error:
            return WorkError(f"Run {result.run_id[:8]} failed: {error.message.strip()}")
    return WorkError(f"Run {result.run_id[:8]} did not finish. `mmd3 ui` shows why.")
