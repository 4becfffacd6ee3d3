"""Spare the tests work that Dagster repeats on every connection and run. It changes no result."""

import gc
from functools import cache, lru_cache

from alembic.script import ScriptDirectory
from dagster._core.storage.event_log.sqlite import sqlite_event_log
from dagster._core.storage.runs.sqlite import sqlite_run_storage


def _keep_engines(module):
    """An engine remembers its compiled statements. These hold no connection open."""
    create, options = module.create_engine, {}

    @lru_cache(maxsize=16)
    def engine(url):
        return create(url, **options)

    def create_once(url, **given):
        options.update(given)
        return engine(url)

    module.create_engine = create_once


def speed_up():
    _keep_engines(sqlite_event_log)
    _keep_engines(sqlite_run_storage)
    ScriptDirectory.from_config = cache(ScriptDirectory.from_config)
    gc.set_threshold(50_000)  # With torch and Dagster loaded, each full collection is slow.
