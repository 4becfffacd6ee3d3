"""What Dagster shows of the stored tables, which can differ from what the store holds."""

from collections.abc import Mapping
from datetime import datetime
from functools import cached_property
from typing import Any

import dagster as dg

from mmd3_assets.automation.refresh import RunAttempt
from mmd3_assets.defs.assets import asset_key
from mmd3_assets.defs.events import disown, last_materialization, shows
from mmd3_assets.defs.partitions import PartitionKeys, model_key
from mmd3_assets.defs.runtime.op_context import OVER_BUDGET
from mmd3_assets.defs.runtime.recovery import process_of
from mmd3_assets.defs.tags import options_of
from mmd3_assets.models.registry import Registry, partition_key, stored_cells
from mmd3_assets.pipeline.stage import BaseStage, Stage
from mmd3_assets.pipeline.workspace import Partition, TableGroup, Workspace
from mmd3_assets.storage import Manifest, Store


class InstanceHistory:
    """An instance's runs and events, by stage and partition. It is made anew for each look."""

    def __init__(self, instance: dg.DagsterInstance, store: Store) -> None:
        self._instance = instance
        self._keys = PartitionKeys(store)

    def is_reported(self, work: TableGroup, stage: BaseStage[Any], partition: Partition) -> bool:
        manifest = work.required(stage.name, *partition)
        asset = asset_key(work.name, stage.name)
        return was_reported(self._instance, asset, manifest, self._keys.key(partition))

    def failures(self, work: Workspace, stage: Stage) -> Mapping[Partition, RunAttempt]:
        """The partitions that are red because of a fault, each with what was asked of it."""
        if not self._has_failed_runs:  # It spares each tick several queries for every asset.
            return {}
        asset = asset_key(work.name, stage.name)
        runs: dict[Partition, str]
        if stage.axis == "none":
            runs = {(): _unfulfilled(self._instance, asset)}
        else:
            events = self._instance.event_log_storage
            tried = (
                events.get_latest_asset_partition_materialization_attempts_without_materializations(
                    asset
                )
            )
            runs = {
                self._keys.partition(key): run_id
                for key, (run_id, _) in tried.items()
                if not self._keys.unknown_model(key)  # No run can mend one under a former name.
            }
        records = map(self._instance.get_run_record_by_id, set(filter(None, runs.values())))
        tries = {
            record.dagster_run.run_id: _attempt(record)
            for record in records
            if record and self._met_a_fault(record.dagster_run)
        }
        return {key: tries[run_id] for key, run_id in runs.items() if run_id in tries}

    def maker(self, work: Workspace, stage: Stage, partition: Partition) -> RunAttempt | None:
        """The last run that made a table."""
        asset = asset_key(work.name, stage.name)
        made = last_materialization(self._instance, asset, self._keys.key(partition))
        record = self._instance.get_run_record_by_id(made.run_id) if made else None
        return _attempt(record) if record else None

    @cached_property
    def _has_failed_runs(self) -> bool:
        failed = dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE])
        return bool(self._instance.get_run_ids(failed, limit=1))

    def _met_a_fault(self, run: dg.DagsterRun) -> bool:
        """Whether a fault ended it. What a person or a budget stopped must not start unasked."""
        if run.status != dg.DagsterRunStatus.FAILURE:
            return False
        steps = self._instance.all_logs(run.run_id, of_type=dg.DagsterEventType.STEP_FAILURE)
        failures = (step.get_dagster_event().step_failure_data.user_failure_data for step in steps)
        noted = (
            failure.metadata[OVER_BUDGET]
            for failure in failures
            if failure and OVER_BUDGET in failure.metadata
        )
        never_began = not steps and not process_of(run)  # As when the settings were broken.
        return never_began or any(not is_over.value for is_over in noted)


def was_reported(
    instance: dg.DagsterInstance, asset: dg.AssetKey, manifest: Manifest, partition: str = ""
) -> bool:
    """Whether the last step reported the table as it is now, and lived to report its checks too."""
    made = last_materialization(instance, asset, partition)
    written = datetime.fromisoformat(manifest.written_at).timestamp()
    if made is None or made.timestamp < written or not shows(made, manifest):
        return False
    planned = instance.get_latest_planned_materialization_info(asset, partition or None)
    if planned and planned.storage_id > made.storage_id:
        return False  # A later try has left it red, though its input may be as it was.
    event = made.event_log_entry
    run = instance.get_run_by_id(event.run_id)
    if run and run.is_success:
        return True
    successes = instance.all_logs(event.run_id, of_type=dg.DagsterEventType.STEP_SUCCESS)
    return any(success.step_key == event.step_key for success in successes)


def disown_former_cells(instance: dg.DagsterInstance, store: Store) -> None:
    """Take a model's figures off the partitions of a name that another model now has.

    Where that one has a cell of its own, the next run reports it.
    """
    versions = Registry(store).all().values()
    holders = {model_key(version): version for version in versions}
    for version in versions:
        names = filter(None, (*version.former_names, version.gave_up))
        for key in holders.keys() & set(map(partition_key, names)) - {model_key(version)}:
            for cell in stored_cells(store, version.id):
                corpus, stage, _, problem = cell.key
                if store.tables.manifest((corpus, stage, holders[key].id, problem)):
                    continue
                asset, partition = asset_key(corpus, stage), f"{key}|{problem}"
                made = last_materialization(instance, asset, partition)
                if made and shows(made, cell):
                    disown(instance, asset, partition)


def _attempt(record: dg.RunRecord) -> RunAttempt:
    run = record.dagster_run
    return RunAttempt(options_of(run.tags, run.run_id), record.end_time or 0)


def _unfulfilled(instance: dg.DagsterInstance, asset: dg.AssetKey) -> str:
    """The last run that set out to make an asset without partitions, if it did not."""
    planned = instance.get_latest_planned_materialization_info(asset)
    made = last_materialization(instance, asset)
    return planned.run_id if planned and not (made and made.storage_id > planned.storage_id) else ""
