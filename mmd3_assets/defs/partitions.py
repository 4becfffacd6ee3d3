"""The partitions of each stage, how they map to earlier stages, and those of the models."""

import json
import threading
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import dagster as dg

from mmd3_assets.corpora.corpus import Axis
from mmd3_assets.errors import InputError
from mmd3_assets.models.registry import Registry, partition_key, stored_cells
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.models import named_in_ui
from mmd3_assets.pipeline.options import RunOptions
from mmd3_assets.pipeline.plan import Step
from mmd3_assets.pipeline.stage import Reads
from mmd3_assets.pipeline.workspace import CELL_AXES, Partition, Partitions, Workspace
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage import Store

MODELS = dg.DynamicPartitionsDefinition(name="mmd3_models")
RANGE_START = "dagster/asset_partition_range_start"
RANGE_END = "dagster/asset_partition_range_end"

_NAME = str(MODELS.name)
_SYNCED = "mmd3/model-partitions"  # A cursor, which tells mmd3's own keys from typed ones.
_NOT_IN_KEYS = "|,[]"
_SYNCING = threading.Lock()  # Two threads would add the same key twice.


class Partitioning(Partitions):
    def definition(self, axis: Axis) -> dg.PartitionsDefinition[str] | None:
        if axis == "none":
            return None
        static = dg.StaticPartitionsDefinition(self.keys[axis])
        if axis in CELL_AXES:
            return dg.MultiPartitionsDefinition({"model": MODELS, "problem": static})
        return static

    def mapping(self, reads: Reads, axis: Axis) -> dg.PartitionMapping | None:
        """None where Dagster's default is right: the same partition, or the only one."""
        upstream = reads.stage.axis
        if upstream == "none" or (upstream == axis and not reads.keys):
            return None
        if not reads.keys:
            return dg.AllPartitionMapping()
        if axis == "none":
            return dg.SpecificPartitionsPartitionMapping(list(reads.keys(self, "")))
        readers: dict[str, list[str]] = {}
        for key in self.keys[axis]:
            for read in reads.keys(self, key):
                readers.setdefault(read, []).append(key)
        if (upstream, axis) == ("given", "subset"):
            # A backfill follows only the first path that it finds, so this one must reach them all.
            for name, rewrite in self.rewrites.items():
                readers.setdefault(rewrite.source, []).append(name)
        if axis not in CELL_AXES:
            return dg.StaticPartitionMapping(readers)
        # Dagster maps a cell to its own problem or to all, and to nothing in between.
        is_own = readers == {key: [key] for key in self.keys[upstream]}
        return None if is_own else dg.AllPartitionMapping()


class PartitionKeys:
    """Translates between the store's partitions, which have a model's id, and Dagster's keys."""

    def __init__(self, store: Store) -> None:
        versions = Registry(store).all().values()
        self._shown = {version.id: model_key(version) for version in versions}
        self._stored = {shown: stored for stored, shown in self._shown.items()}

    def key(self, partition: Partition) -> str:
        return "|".join([*(self._shown.get(m, m) for m in partition[:-1]), *partition[-1:]])

    def partition(self, key: str) -> Partition:
        *model, last = key.split("|")
        return (*(self._stored.get(m, m) for m in model), last)

    def unknown_model(self, key: str) -> str:
        """A key's model if no model has that partition, else "". It may still be a model's id."""
        model = key.rpartition("|")[0]
        return "" if model in self._stored else model


def runs_of(step: Step) -> Iterator[Step]:
    """The step in unbroken ranges, since a run takes all between its first and last partition."""
    axis = step.stages[0].axis
    if axis == "none" or not isinstance(step.work, Workspace):
        yield step
        return
    position = {key: index for index, key in enumerate(step.work.partitions.keys[axis])}
    ordered = sorted(step.partitions, key=lambda p: (p[:-1], position[p[-1]]))

    def range_of(entry: tuple[int, Partition]) -> tuple[Partition, int]:
        place, partition = entry
        return partition[:-1], position[partition[-1]] - place

    for _, run in groupby(enumerate(ordered), range_of):
        yield replace(step, partitions=[partition for _, partition in run])


def range_tags(run: Step) -> dict[str, str]:
    if run.partitions == [()]:
        return {}
    keys = PartitionKeys(run.work.store)
    return {RANGE_START: keys.key(run.partitions[0]), RANGE_END: keys.key(run.partitions[-1])}


def partitions_of(context: dg.AssetExecutionContext, store: Store) -> list[Partition]:
    return list(map(PartitionKeys(store).partition, context.partition_keys))


def model_key(version: ModelVersion) -> str:
    """A model's partition in Dagster: its name, or the key that was typed to add it there."""
    return version.typed_as or partition_key(version.name)


def sync_model_partitions(
    instance: dg.DagsterInstance, store: Store, *, heed_deletions: bool = False
) -> list[str]:
    """The partitions follow the registry. Gives the keys that were typed and are no model yet.

    With `heed_deletions`, a model without results leaves the registry with its partition.
    """
    with _SYNCING:
        cursors = instance.daemon_cursor_storage
        registry = Registry(store)
        # Read in the reverse of the order of writing, since another process may be adding a model.
        synced = json.loads(cursors.get_cursor_values({_SYNCED}).get(_SYNCED, "[]"))
        present = instance.get_dynamic_partitions(_NAME)
        wanted = {model_key(version): version for version in registry.all().values()}
        for key in (wanted.keys() & synced).difference(present) if heed_deletions else ():
            if not any(stored_cells(store, wanted[key].id)):
                registry.withdraw(wanted.pop(key).id)
        missing = [key for key in wanted if key not in present]
        if missing:
            instance.add_dynamic_partitions(_NAME, missing)
        for key in set(synced).intersection(present).difference(wanted):
            delete_partition(instance, key)
        if synced != list(wanted):
            cursors.set_cursor_values({_SYNCED: json.dumps(list(wanted))})
        return [key for key in present if key not in wanted and key not in synced]


def register_typed(key: str, settings: Settings, store: Store) -> None:
    registry = Registry(store)
    try:
        if not can_run(key):
            raise InputError(f"A partition cannot hold any of {' '.join(_NOT_IN_KEYS)}.")
        version = named_in_ui(key, RunOptions(), settings, store)
        known = registry.with_id(version.id)
        if known and model_key(known) != key:
            raise InputError(f"That model has the partition {model_key(known)} already.")
    except InputError as error:
        raise InputError(f"The partition {key} is refused. {error}") from None
    registry.add(version.model_copy(update={"typed_as": key}))


def can_run(key: str) -> bool:
    return set(key).isdisjoint(_NOT_IN_KEYS)


def delete_partition(instance: dg.DagsterInstance, key: str) -> None:
    instance.delete_dynamic_partition(_NAME, key)
