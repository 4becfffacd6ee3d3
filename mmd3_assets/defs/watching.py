"""One tick of the sensor that registers models: declared, typed into the UI, or watched."""

import time
from dataclasses import dataclass, field

import dagster as dg

from mmd3_assets.automation.hosted import look_for_shutdowns
from mmd3_assets.automation.watches import Outcome, look_at_watches, watch_subject
from mmd3_assets.defs.model_partitions import (
    can_run,
    delete_partition,
    register_typed,
    sync_model_partitions,
)
from mmd3_assets.errors import Mmd3Error
from mmd3_assets.hashing import fingerprint
from mmd3_assets.models.registry import Registry, stored_cells
from mmd3_assets.pipeline.model_selection import offer_models
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage import Store

_SECONDS_BETWEEN_SHUTDOWN_LOOKS = 6 * 3600
_SECONDS_TO_SEE_A_REFUSAL = 600  # Until then, a run of the partition gives the reason.


@dataclass
class Cursor:
    offered: str = ""  # The list of models that was last registered in full.
    declared: list[str] = field(default_factory=list)  # The ids of its models.
    watches: list[str] = field(default_factory=list)
    refused: dict[str, float] = field(default_factory=dict)  # Typed keys, and since when.
    shutdowns: str = ""


def look_for_models(
    instance: dg.DagsterInstance, settings: Settings, store: Store, cursor: Cursor
) -> Outcome:
    outcome, watches = Outcome(), list(map(watch_subject, settings.watch))
    _take_declared(settings, store, cursor, outcome)
    look_at_watches(settings, store, outcome)
    outcome.in_order += set(cursor.watches).difference(watches)
    cursor.watches = watches
    _take_typed(instance, settings, store, cursor, outcome)
    period = time.time() // _SECONDS_BETWEEN_SHUTDOWN_LOOKS
    if cursor.shutdowns != (look := fingerprint(period, list(Registry(store).all()))):
        look_for_shutdowns(settings, store, outcome)
        cursor.shutdowns = look
    return outcome


def _take_declared(settings: Settings, store: Store, cursor: Cursor, outcome: Outcome) -> None:
    """Once for each list of models, so that one that was removed stays removed."""
    listed = fingerprint([entry.model_dump(mode="json") for entry in settings.models])
    if cursor.offered == listed:
        return
    ids, errors = offer_models(settings, store)
    outcome.add_errors("declared models", "a model cannot be registered", errors)
    if errors:
        cursor.offered, cursor.declared = "", sorted({*cursor.declared, *ids})
        return
    # A misspelt one that stayed after its correction would fail every later backfill.
    for model in set(cursor.declared).difference(ids):
        if not any(stored_cells(store, model)):
            Registry(store).remove(model, has_results=False)
    cursor.offered, cursor.declared = listed, ids


def _take_typed(
    instance: dg.DagsterInstance, settings: Settings, store: Store, cursor: Cursor, outcome: Outcome
) -> None:
    refused, errors = {}, []
    for key in sync_model_partitions(instance, store, heed_deletions=True):
        try:
            register_typed(key, settings, store)
            outcome.notes.append(f"{key} is registered.")
        except Mmd3Error as error:
            errors.append(error)
            refused[key] = cursor.refused.get(key, time.time())
            if not can_run(key) or time.time() - refused[key] > _SECONDS_TO_SEE_A_REFUSAL:
                delete_partition(instance, key)
    cursor.refused = refused
    outcome.add_errors("typed models", "a partition names no model", errors, may_pass=False)
