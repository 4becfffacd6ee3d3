"""A home's own Dagster instance, which the command line and the UI share."""

import logging
import shutil
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path
from typing import Any

import dagster as dg
from filelock import FileLock

from mmd3_assets.defs.runtime import databases
from mmd3_assets.defs.runtime.databases import POSTGRES_CONFIG, preparing_servers
from mmd3_assets.defs.runtime.internals import InstanceRef
from mmd3_assets.defs.runtime.recovery import database_fault, recover
from mmd3_assets.errors import DamagedStore, WorkError
from mmd3_assets.migration import open_store
from mmd3_assets.resources.gpu import GPU_POOL
from mmd3_assets.resources.hosted import API_POOL
from mmd3_assets.settings.root import Settings
from mmd3_assets.settings_file import repair_command
from mmd3_assets.storage.atomic import write_atomically

_CONFIG = """\
telemetry:
  enabled: false
nux:
  enabled: false
concurrency:
  pools:
    granularity: op
# Fails a run from the UI whose process died before it started.
run_monitoring:
  enabled: true
  start_timeout_seconds: 600
# Progress and warnings are in each run's own log; captured output would hide the terminal's.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
"""
_CORRUPT = ("disk image is malformed", "file is not a database")
_SLOTS = {GPU_POOL: 1, API_POOL: 4}
_CLUSTER_SLOTS = dict.fromkeys(_SLOTS, 64)  # A worker takes one step, so its queue is the limit.
OWN_CLASS = {"instance_class": {"module": __name__, "class": "HomeInstance"}}
_FAULTS: ContextVar[list[Exception] | None] = ContextVar("faults", default=None)
RELOAD_REQUEST = "reload"  # A file in the instance's folder, which `mmd3 ui` looks for.


class HomeInstance(dg.DagsterInstance):
    config_defaults = staticmethod(InstanceRef.config_defaults)

    @classmethod
    def config_schema(cls) -> dict[str, Any]:
        return {}

    def get_yaml_python_handlers(self) -> Sequence[logging.Handler]:
        return self._handlers_of_yaml

    @cached_property
    def _handlers_of_yaml(self) -> Sequence[logging.Handler]:
        """The log handlers that dagster.yaml names, made once.

        Dagster would configure logging for each run, which can deadlock with another thread.
        """
        has_some = self.get_python_log_dagster_handler_config()
        return super().get_yaml_python_handlers() if has_some else []

    def handle_new_event(self, *event: Any, **options: Any) -> None:
        faults = _FAULTS.get()
        try:
            if not faults:
                super().handle_new_event(*event, **options)
        except Exception as error:
            if faults is None or not database_fault(error):
                raise
            faults.append(error)


@contextmanager
def holding_database_faults() -> Iterator[None]:
    """Raise the event log's first fault once, at the end. Dagster prints one for every event.

    No later event is stored, so a step whose checks were lost is not recorded as a success.
    """
    faults: list[Exception] = []
    token = _FAULTS.set(faults)
    try:
        yield
    finally:
        _FAULTS.reset(token)
    if faults:
        raise faults[0]


def instance_folder(settings: Settings) -> Path:
    return settings.home / ("dagster-cluster" if settings.cluster.enabled else "dagster")


@contextmanager
def open_instance(settings: Settings) -> Iterator[dg.DagsterInstance]:
    """The home's instance, with the runs of dead processes failed and their slots free."""
    for stage in (dg.PreviewWarning, dg.BetaWarning):  # For good, as threads share the filters.
        warnings.simplefilter("ignore", stage)
    folder = instance_folder(settings)
    is_open = False
    try:
        with _setting_up(settings, folder):
            instance = dg.DagsterInstance.from_ref(
                InstanceRef.from_dir(str(folder), overrides=OWN_CLASS)
            )
            _open_pools(instance, _CLUSTER_SLOTS if settings.cluster.enabled else _SLOTS)
        with instance, databases.kept_open(folder):
            is_open = True
            if recover(instance):
                open_store(settings.store_location).remove_old_drafts()
            yield instance
    except Exception as error:
        if isinstance(error, dg.DagsterInvalidConfigError) and not is_open:
            raise WorkError(
                f"{folder / 'dagster.yaml'} is not valid. Delete it, and mmd3 writes it again."
            ) from error
        cause = database_fault(error)
        if cause or any(sign in str(error) for sign in _CORRUPT):
            _refuse_damage(settings, databases.damaged(folder))
        if not cause:
            raise
        where = "The cluster's Postgres" if settings.cluster.enabled else folder
        hint = " Is the disk full?" if "disk I/O" in cause or "unable to open" in cause else ""
        raise WorkError(
            f"{where}: Dagster's database cannot be used ({cause}).{hint} What had finished is "
            "kept: put that right and run the same command again."
        ) from error


def _refuse_damage(settings: Settings, paths: Iterable[Path]) -> None:
    for path in paths:
        raise DamagedStore(
            f"{path} is damaged or missing. It holds no result: `{repair_command(settings)}` sets "
            "it aside and starts a new run history."
        )


def api_slots(instance: dg.DagsterInstance) -> int:
    """How many hosted models are asked side by side."""
    pools = instance.event_log_storage
    if pools.supports_global_concurrency_limits and API_POOL in pools.get_concurrency_keys():
        return pools.get_concurrency_info(API_POOL).slot_count
    return _SLOTS[API_POOL]


def _open_pools(instance: dg.DagsterInstance, slots: dict[str, int]) -> None:
    """Give each pool its slots, unless someone has set them."""
    pools = instance.event_log_storage
    for pool in slots.keys() - pools.get_concurrency_keys():
        pools.set_concurrency_slots(pool, slots[pool])


@contextmanager
def _setting_up(settings: Settings, folder: Path) -> Iterator[None]:
    """Make the instance's databases and config, under a lock, as two first commands would race."""
    cluster = settings.cluster
    storage: AbstractContextManager[None] = (
        preparing_servers(settings) if cluster.enabled else _preparing_sqlite(folder)
    )
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "setup.lock"), storage:
        _refuse_damage(settings, databases.plainly_damaged(folder))
        if not (folder / "dagster.yaml").exists():
            config = _CONFIG + (POSTGRES_CONFIG if cluster.enabled else "")
            write_atomically(folder / "dagster.yaml", config.encode())
        yield


@contextmanager
def _preparing_sqlite(folder: Path) -> Iterator[None]:
    """Make missing databases aside and move them in, as Dagster never finishes a half-made one."""
    draft = folder / ".draft"
    shutil.rmtree(draft, ignore_errors=True)
    missing = [name for name in databases.FOLDERS if not (folder / name).exists()]
    if missing:
        draft.mkdir()
        (draft / "dagster.yaml").write_text(_CONFIG)
        with dg.DagsterInstance.from_config(str(draft)) as instance:
            _open_pools(instance, _SLOTS)
        for name in missing:
            (draft / name).rename(folder / name)
        shutil.rmtree(draft)
    yield
