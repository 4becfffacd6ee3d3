"""An import counts wholly or not at all, and may give its name up to newer answers.

All that a file brings is first stored as one table. From then on the import has happened: any
command that finds that table carries it out, and each step can be done twice.

The name has to move to the newer answers, since scripts and settings that use it expect those.
"""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from filelock import FileLock

from mmd3_assets.corpora.corpus import StoredTable
from mmd3_assets.errors import WorkError
from mmd3_assets.models.registry import ModelVersion, Registry, partition_key
from mmd3_assets.pipeline.renaming import copy_results, move_sign_offs, remove_results
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage import Store

UNFINISHED = "_imports"


class ImportedTable(StoredTable):
    """Only `mmd3 import` writes it, so it is no asset."""

    name = "imported_answers"
    axis = "cell"


def commit_import(
    store: Store,
    versions: tuple[ModelVersion, ModelVersion | None],
    cells: Mapping[tuple[str, str], pd.DataFrame],
    file: tuple[str, str],
) -> None:
    """The version with the one that it displaces, its rows by corpus and problem, and its file."""
    (version, earlier), (name, digest) = versions, file
    plan = {
        "version": version.model_dump(mode="json"),
        "earlier": earlier and earlier.model_dump(mode="json"),
        "was_listed": bool(Registry(store).get(version.name)),
        "cells": list(cells),
        "file": name,
    }
    parts = {str(place): rows for place, rows in enumerate(cells.values())}
    store.tables.write((UNFINISHED, partition_key(version.name)), parts, inputs=digest, info=plan)


def moving_results(settings: Settings) -> FileLock:
    """A command and the sensor may both come."""
    settings.home.mkdir(parents=True, exist_ok=True)
    return FileLock(settings.home / "renaming.lock", is_singleton=True)


def finish_imports(settings: Settings, store: Store) -> None:
    if not any(store.tables.under((UNFINISHED,))):
        return
    if store.is_read_only:
        raise WorkError(
            f"{store.root} is read-only, and has an import to finish. Make it writable."
        )
    with moving_results(settings):
        for unfinished in list(store.tables.under((UNFINISHED,))):
            plan, model = unfinished.info, unfinished.key[1]
            _register(store, plan)
            for place, (corpus, problem) in enumerate(plan["cells"]):
                store.tables.write(
                    (corpus, ImportedTable.name, model, problem),
                    {"rows": store.tables.read(unfinished, str(place))},
                    inputs=unfinished.inputs,
                    info={"file": plan["file"], "sources": [], "findings": []},
                )
            store.tables.remove(unfinished.key)


def finish_keeping(store: Store, version: ModelVersion) -> ModelVersion:
    """An earlier release may have stopped with the answers registered under both names."""
    registry = Registry(store)
    for earlier in registry.all().values():
        is_same = (earlier.spec, earlier.registered_at) == (version.spec, version.registered_at)
        if is_same and earlier.name != version.name:
            _free_name(store, version.name, earlier.name)
            registry.put(version := registry.renewed(version))
    return version


def _register(store: Store, plan: Mapping[str, Any]) -> None:
    registry, version = Registry(store), ModelVersion.model_validate(plan["version"])
    earlier = plan["earlier"] and ModelVersion.model_validate(plan["earlier"])
    if earlier and registry.get(version.name) != version:
        if not registry.get(earlier.name):
            remove_results(store, earlier.name)  # Of a move that stopped before it was registered.
            copy_results(store, version.name, earlier.name)
            registry.put(earlier)
        _free_name(store, version.name, earlier.name)
    registry.put(version)
    if earlier and not plan["was_listed"]:  # A model that was removed stays out of the results.
        registry.remove(earlier.name)
    for kin in registry.all().values():  # Or a new family would leave its baselines behind.
        if kin.spec == version.spec and kin.family != version.family:
            registry.put(kin.model_copy(update={"family": version.family}))


def _free_name(store: Store, name: str, earlier: str) -> None:
    move_sign_offs(store, name, earlier)
    remove_results(store, name)
