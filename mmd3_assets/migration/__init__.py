"""Open a home's store, and migrate one of format 1 to format 2 first."""

import errno
from pathlib import Path

from mmd3_assets.errors import InputError
from mmd3_assets.storage.store import FORMAT_VERSION, REPAIR, Format, Store

__all__ = ["open_store"]


def open_store(location: str | Path, *, create: bool = True, repair: str = REPAIR) -> Store:
    """The store in today's format. `create` and `repair` are as for `Store`."""
    store = Store(location, create=create, repair=repair, for_migration=True)
    if store.format.must_migrate:
        _migrate(store)
    elif store.format.number < FORMAT_VERSION and create and not store.is_read_only:
        # It has no models yet, and an older mmd3 must not misread those that it gets.
        store.write_format(Format(FORMAT_VERSION))
    return store


def _migrate(store: Store) -> None:
    from mmd3_assets.migration.steps import migrate  # Its imports take a while.

    read_only = InputError(
        f"{store.root} has to be migrated to format {FORMAT_VERSION}, and it is read-only. "
        "Run `mmd3 doctor` once as a user who may write to it, or on a copy."
    )
    if store.is_read_only:
        raise read_only
    try:
        migrate(store)
    except OSError as error:
        if isinstance(error, PermissionError) or error.errno == errno.EROFS:
            raise read_only from error
        raise
