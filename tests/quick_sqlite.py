"""Make Dagster's SQLite databases cheaper in the tests' own process, through SQLAlchemy's hooks.

Dagster makes a new engine for each query, so every statement would be compiled anew and synced to
the disk. Commands that a test starts as processes have neither shortcut.
"""

import sqlite3
from contextlib import suppress

from sqlalchemy import Dialect, Engine, Pool, event


class SharedStatements(dict):
    """Compiled statements by their kind of dialect, as each engine has an instance of its own."""

    def get(self, key):
        return super().get(_by_kind(key))

    def __setitem__(self, key, compiled):
        super().__setitem__(_by_kind(key), compiled)


def _by_kind(key):
    return tuple(type(part) if isinstance(part, Dialect) else part for part in key)


def quicken_sqlite():
    statements = SharedStatements()

    @event.listens_for(Engine, "engine_connect")
    def share_statements(connection):
        if connection.dialect.name == "sqlite":
            connection.execution_options(compiled_cache=statements)

    @event.listens_for(Pool, "connect")
    def do_not_sync(connection, _):
        if isinstance(connection, sqlite3.Connection):
            with suppress(sqlite3.DatabaseError):  # Damage is for mmd3 to find.
                connection.execute("pragma synchronous = off")
