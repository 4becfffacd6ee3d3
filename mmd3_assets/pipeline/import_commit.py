"""An import counts wholly or not at all, and may take its name from earlier answers.

All that a file brings is first stored as one table. From then on the import has happened: any
command that finds that table carries it out, and each step can be done twice.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from mmd3_assets.corpora.corpus import StoredTable
from mmd3_assets.errors import WorkError
from mmd3_assets.models.registry import Registry
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.storage import Store
from mmd3_assets.storage.hashing import file_digest
from mmd3_assets.storage.lock import only_one_process

UNFINISHED = "_imports"


class ImportedTable(StoredTable):
    """Only `mmd3 import` writes it, so it is no asset."""

    name = "imported_answers"
    axis = "cell"


def commit_import(
    store: Store,
    version: ModelVersion,
    earlier: ModelVersion | None,
    cells: Mapping[tuple[str, str], pd.DataFrame],
    path: Path,
) -> None:
    """Store a version, the one that it takes its name from, and its rows by corpus and problem.

    The caller holds the store's lock.
    """
    plan = {
        "version": version.model_dump(mode="json"),
        "earlier": earlier.model_dump(mode="json") if earlier else None,
        "was_listed": Registry(store).has(earlier or version),
        "cells": list(cells),
        "file": path.name,
    }
    parts = {str(place): rows for place, rows in enumerate(cells.values())}
    store.tables.write((UNFINISHED, version.id), parts, inputs=file_digest(path), info=plan)
    carry_out_imports(store)


def finish_imports(store: Store) -> None:
    """Carry out the imports that were stopped."""
    if not any(store.tables.under((UNFINISHED,))):
        return
    if store.is_read_only:
        raise WorkError(
            f"{store.root} is read-only, and has an import to finish. Make it writable."
        )
    with only_one_process(store.root):
        carry_out_imports(store)


def carry_out_imports(store: Store) -> None:
    """As `finish_imports`, for a caller that holds the store's lock."""
    for unfinished in list(store.tables.under((UNFINISHED,))):
        plan = unfinished.info
        _register(Registry(store), plan)
        for place, (corpus, problem) in enumerate(plan["cells"]):
            store.tables.write(
                (corpus, ImportedTable.name, plan["version"]["id"], problem),
                {"rows": store.tables.read(unfinished, str(place))},
                inputs=unfinished.inputs,
                info={"file": plan["file"], "sources": [], "findings": []},
            )
        store.tables.remove(unfinished.key)


def _register(registry: Registry, plan: Mapping[str, Any]) -> None:
    version = ModelVersion.model_validate(plan["version"])
    if plan["earlier"]:
        earlier = ModelVersion.model_validate(plan["earlier"])
        registry.put(earlier)
        if not plan["was_listed"]:  # A model that was removed stays out of the results.
            registry.remove(earlier.id)
    registry.put(version)
    for kin in registry.all().values():  # Or a new family would leave its baselines behind.
        if kin.spec == version.spec and kin.family != version.family:
            registry.put(kin.model_copy(update={"family": version.family}))
