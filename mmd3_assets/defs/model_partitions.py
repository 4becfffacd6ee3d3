"""Keep Dagster's model partitions and the registry in step."""

import json
import threading

import dagster as dg

from mmd3_assets.defs.partitions import MODELS, model_key
from mmd3_assets.errors import InputError
from mmd3_assets.models.registry import Registry, stored_cells
from mmd3_assets.pipeline.model_selection import named_in_ui
from mmd3_assets.pipeline.options import RunOptions
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage import Store

_NAME = str(MODELS.name)
_SYNCED = "mmd3/model-partitions"  # A cursor, which tells mmd3's own keys from typed ones.
_NOT_IN_KEYS = "|,[]"
_SYNCING = threading.Lock()  # Two threads would add the same key twice.


def sync_model_partitions(
    instance: dg.DagsterInstance, store: Store, *, heed_deletions: bool = False
) -> list[str]:
    """The partitions follow the registry. Gives the keys that were typed and are no model yet.

    With `heed_deletions`, a model without results leaves the registry with its partition.
    """
    with _SYNCING:
        return _sync(instance, store, heed_deletions)


def _sync(instance: dg.DagsterInstance, store: Store, heed_deletions: bool) -> list[str]:
    cursors, registry = instance.daemon_cursor_storage, Registry(store)
    # Read in the reverse of the order of writing, since another process may be adding a model.
    synced = json.loads(cursors.get_cursor_values({_SYNCED}).get(_SYNCED, "[]"))
    present = instance.get_dynamic_partitions(_NAME)
    wanted = {model_key(version): version for version in registry.all().values()}
    for key in (wanted.keys() & synced).difference(present) if heed_deletions else ():
        if not any(stored_cells(store, wanted[key].id)):
            registry.remove(wanted.pop(key).id, has_results=False)
    if missing := [key for key in wanted if key not in present]:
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
