"""An import gives its name up to newer answers, and keeps all else under a numbered name.

The name has to move, since scripts and settings that use it expect the newest answers. All is
copied before anything is removed, and the next import finishes a move that was interrupted.
"""

from collections.abc import Iterator

from mmd3_assets.gate.signoffs import SUITES, SignOffs
from mmd3_assets.models.registry import ModelVersion, Registry, partition_key
from mmd3_assets.pipeline.workspace import StoredTable
from mmd3_assets.reviews.error_analysis import copy_votes
from mmd3_assets.storage import Manifest, Store


class ImportedTable(StoredTable):
    """Only `mmd3 import` writes it, so it is no asset."""

    name = "imported_answers"
    axis = "cell"


def keep_as_earlier(store: Store, version: ModelVersion) -> ModelVersion:
    """In every corpus, since a name means one model throughout the home."""
    registry = Registry(store)
    earlier, was_listed = registry.as_earlier(version), registry.get(version.name)
    key = partition_key(earlier.name)
    for stale in _cells(store, earlier):  # Of a move that stopped before it was registered.
        store.tables.remove(stale.key)
    for cell in _cells(store, version):
        corpus, stage, _, problem = cell.key
        parts = {part: store.tables.read(cell, part) for part in cell.parts}
        sources = [
            (name, key, problem) if name == ImportedTable.name else (name, *partition)
            for name, *partition in cell.info["sources"]
        ]
        info = cell.info | {"sources": sources}
        store.tables.write((corpus, stage, key, problem), parts, inputs=cell.inputs, info=info)
    for corpus in {cell.key[0] for cell in _cells(store, version)}:
        copy_votes(store, corpus, version.name, earlier.name)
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
            for corpus in {cell.key[0] for cell in _cells(store, earlier)}:
                SignOffs(store, corpus).follow(version.name, earlier.name)
            for suite in store.records("suites").names():
                SignOffs(store, SUITES, suite).follow(version.name, earlier.name)
            for cell in _cells(store, version):
                store.tables.remove(cell.key)
            registry.renew(version)


def _cells(store: Store, version: ModelVersion) -> Iterator[Manifest]:
    for corpus in store.tables.roots():
        for stage in ("predictions", ImportedTable.name):
            yield from list(store.tables.under((corpus, stage, partition_key(version.name))))
