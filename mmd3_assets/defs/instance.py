"""A home's own Dagster instance, which the command line and the UI share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
from filelock import FileLock

from mmd3_assets.resources.gpu import GPU_POOL
from mmd3_assets.resources.hosted import API_POOL
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage.atomic import write_atomically

_CONFIG = """\
telemetry:
  enabled: false
concurrency:
  pools:
    granularity: op
# Progress and warnings are in each run's own log; captured output would hide the terminal's.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
"""
_SLOTS = {GPU_POOL: 1, API_POOL: 1}


def instance_folder(settings: Settings) -> Path:
    return settings.home / "dagster"


@contextmanager
def open_instance(settings: Settings) -> Iterator[dg.DagsterInstance]:
    folder = instance_folder(settings)
    folder.mkdir(parents=True, exist_ok=True)
    # Two first commands would race to make the same SQLite tables.
    with FileLock(folder / "setup.lock"):
        if not (folder / "dagster.yaml").exists():
            write_atomically(folder / "dagster.yaml", _CONFIG.encode())
        instance = dg.DagsterInstance.from_config(str(folder))
        open_pools(instance)
    with instance:
        yield instance


def open_pools(instance: dg.DagsterInstance) -> None:
    """Give each pool its slots, unless someone has set them."""
    pools = instance.event_log_storage
    for pool in _SLOTS.keys() - pools.get_concurrency_keys():
        pools.set_concurrency_slots(pool, _SLOTS[pool])
