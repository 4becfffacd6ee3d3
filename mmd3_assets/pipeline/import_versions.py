"""An import gives its name up to newer answers, and keeps all else under a numbered name.

The name has to move, since scripts and settings that use it expect the newest answers. All is
copied before anything is removed, and the next import finishes a move that was interrupted.
"""

from mmd3_assets.models.registry import ModelVersion, Registry
from mmd3_assets.pipeline.renaming import copy_results, move_sign_offs, remove_results
from mmd3_assets.pipeline.workspace import StoredTable
from mmd3_assets.storage import Store


class ImportedTable(StoredTable):
    """Only `mmd3 import` writes it, so it is no asset."""

    name = "imported_answers"
    axis = "cell"


def keep_as_earlier(store: Store, version: ModelVersion) -> ModelVersion:
    registry = Registry(store)
    earlier, was_listed = registry.as_earlier(version), registry.get(version.name)
    remove_results(store, earlier.name)  # Of a move that stopped before it was registered.
    copy_results(store, version.name, earlier.name)
    registry.put(earlier)
    finish_keeping(store, version)
    if not was_listed:  # A model that was removed stays out of the results.
        registry.remove(earlier.name)
    return earlier


def finish_keeping(store: Store, version: ModelVersion) -> None:
    """Free the name, if its answers have been registered under another."""
    registry = Registry(store)
    for earlier in registry.all().values():
        is_same = (earlier.spec, earlier.registered_at) == (version.spec, version.registered_at)
        if is_same and earlier.name != version.name:
            move_sign_offs(store, version.name, earlier.name)
            remove_results(store, version.name)
            registry.renew(version)
