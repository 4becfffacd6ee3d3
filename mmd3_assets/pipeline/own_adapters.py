"""What an adapter that a user gives by its folder was trained on, as far as that can be known."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from mmd3_assets.checks.tuning import with_other_wordings
from mmd3_assets.errors import InputError
from mmd3_assets.hashing import file_digest
from mmd3_assets.models.revisions import pinned_folder
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.speakers import circles_of, holds_out_speakers
from mmd3_assets.pipeline.training_sets import (
    cluster_digests,
    digests_of,
    text_digests,
    training_set_of,
)
from mmd3_assets.pipeline.workspace import Workspace, problem_key
from mmd3_assets.settings.tuning import Recipe
from mmd3_assets.storage import Store
from mmd3_assets.storage.atomic import AnyPath, children, content_of
from mmd3_assets.storage.records import as_object
from mmd3_assets.tasks.task import Task
from mmd3_assets.tuning.adapters import LEARNT, RECORD, WEIGHTS
from mmd3_assets.vocabulary import members


def training_record(store: Store, version: ModelVersion) -> dict[str, Any] | None:
    """mmd3's record of the training, with the digests under `learnt`; None for an outside adapter.

    It is kept in the store, since the answers outlast the folder.
    """
    records = store.records("own_adapters")
    kept = records.get(version.adapter_revision)
    if kept and kept["learnt"]:
        return kept
    try:
        folder = pinned_folder(Path(version.adapter), version.adapter_revision)
    except InputError:
        return kept
    record = _record_in(folder)
    if not (record and record["learnt"]):
        record = _record_of_same_weights(store, folder) or record
    if record and record != kept:
        with suppress(OSError):  # Whoever may only read the store finds the same each time.
            records.put(version.adapter_revision, record)
    return record


def seen_items(
    work: Workspace, version: ModelVersion, task: Task, items: pd.DataFrame
) -> pd.DataFrame:
    """Those that it learnt in any wording, or whose speakers it did. All, if that is lost."""
    if (record := training_record(work.store, version)) is None:
        return items[:0]
    learnt = record["learnt"] or _learnt_here(work, version, task, items, record)
    if not learnt:
        return items
    is_seen = text_digests(items).isin(learnt["texts"])
    if holds_out_speakers(work, version):
        circles = circles_of(work, items)
        is_seen |= cluster_digests(items).isin(learnt["clusters"]) & (items["cluster"] != "")
        is_seen = circles.isin(circles[is_seen])
    return with_other_wordings(items[is_seen], items)


def _record_in(folder: AnyPath) -> dict[str, Any] | None:
    record, learnt = (content_of(folder / name) for name in (RECORD, LEARNT))
    if record is None and learnt is None:
        return None
    return {**(as_object(record) or {}), "learnt": as_object(learnt)}


def _record_of_same_weights(store: Store, folder: Path) -> dict[str, Any] | None:
    """For a copy of PEFT's own two files alone."""
    if not (folder / WEIGHTS).is_file():
        return None
    digest = file_digest(folder / WEIGHTS)
    for stored in children(store.file("adapters")):
        record = as_object(content_of(stored / RECORD)) or {}
        if record.get("files", {}).get(WEIGHTS) == digest:
            return _record_in(stored)
    return None


def _learnt_here(
    work: Workspace, version: ModelVersion, task: Task, items: pd.DataFrame, record: dict[str, Any]
) -> dict[str, list[str]] | None:
    """A folder without digests still tells whether this corpus's training data is what it had."""
    tuned_on = record.get("tuned_on")
    if not tuned_on or not set(members(tuned_on)) <= set(work.built_subsets()):
        return None
    recipe = Recipe.model_validate(record["recipe"])
    training = training_set_of(work, version, recipe, problem_key(task, tuned_on), items)
    is_same = training.data.fingerprint == record["data_fingerprint"]
    return digests_of(training.items, items) if is_same else None
