"""The steps from format 1 to format 2, in order.

A step that was stopped is taken again from its start, and all are taken again if the store's
marker is lost. So a step must do no harm on a store that has had it, or that began as format 2.
"""

from collections.abc import Callable, Iterator

from mmd3_assets.migration.first_release import withdraw_wrong_answers
from mmd3_assets.migration.model_ids import (
    key_by_ids,
    note_imported_answers,
    settle_stopped_imports,
    settle_stopped_renames,
)
from mmd3_assets.models.registry import Registry
from mmd3_assets.process.progress import LOGGER
from mmd3_assets.storage.copies import CELL_TABLES, KEPT_ROOTS, Damage
from mmd3_assets.storage.lock import only_one_process
from mmd3_assets.storage.store import FORMAT_VERSION, Format, Store


def restore_from_copies(store: Store) -> None:
    """Restore what is damaged now, as a later repair would bring it back unmigrated.

    Those that have no copy yet get one.
    """
    for damage in _damage(store):
        if damage.restore:
            damage.restore()


def _damage(store: Store) -> Iterator[Damage]:
    yield from Registry(store).damage()
    for kind in ("retired_models", "evaluations", "sign-offs"):
        yield from store.damaged_records(kind)
    for root in KEPT_ROOTS:
        yield from store.damaged_tables(root)
    for corpus in store.tables.roots():
        for stage in CELL_TABLES:
            yield from store.damaged_tables(corpus, stage)


def delete_unused_records(store: Store) -> None:
    records = store.records("sound-cells")
    for name in records.names():
        records.delete(name)


STEPS: list[Callable[[Store], None]] = [
    restore_from_copies,
    settle_stopped_renames,
    settle_stopped_imports,
    key_by_ids,
    note_imported_answers,
    withdraw_wrong_answers,
    delete_unused_records,
]


def migrate(store: Store) -> None:
    """Take the steps that are still due, or wait for the process that is taking them."""
    LOGGER.warning(
        "Migrating %s to store format %d. This is done once.", store.root, FORMAT_VERSION
    )
    with only_one_process(store.root):
        store.format = store.read_format()
        if not store.format.must_migrate:
            return
        for number in range(store.format.steps_done, len(STEPS)):
            # The marker has the new format before the first change, so an older mmd3 keeps out.
            store.write_format(Format(FORMAT_VERSION, must_migrate=True, steps_done=number))
            STEPS[number](store)
        store.write_format(Format(FORMAT_VERSION))
