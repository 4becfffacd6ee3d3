"""Spare a command that has nothing to do the seconds that Dagster takes to start.

A command notes what the home's instance showed when it ended. The next one trusts those notes for
as long as the instance's files are untouched.
"""

import json
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import product
from typing import TYPE_CHECKING, Any

from mmd3_assets.automation.alerts import Delivery, open_alerts
from mmd3_assets.models.registry import Registry
from mmd3_assets.pipeline.plan import Step
from mmd3_assets.pipeline.stage import BaseStage
from mmd3_assets.pipeline.workspace import Partition, TableGroup
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage import Store
from mmd3_assets.storage.atomic import write_atomically
from mmd3_assets.storage.hashing import fingerprint
from mmd3_assets.storage.records import as_object

if TYPE_CHECKING:
    from mmd3_assets.defs.engine import DagsterEngine

_WATCHED = ("dagster.yaml", "history/runs.db*", "history/runs/index.db*", "schedules/schedules.db*")


class LazyEngine:
    """An engine that answers from the notes where it can, and otherwise starts Dagster."""

    def __init__(self, settings: Settings, store: Store, stack: ExitStack) -> None:
        self._settings = settings
        self._store = store
        self._stack = stack
        self._folder = settings.home / "dagster"
        self._engine: DagsterEngine | None = None
        self._starting = threading.Lock()
        self._is_settled = False
        self._notes: dict[str, Any] = {}
        self._shown_as: dict[str, str] = {}  # By a model's id, what its partition is named after.
        with suppress(OSError):
            noted = as_object((self._folder / "notes.json").read_bytes()) or {}
            if noted.get("files") == self._files() and not settings.cluster.enabled:
                self._notes = noted["notes"]
        if not self._notes:  # Now, so that a dead run or a damaged database is seen to.
            self._started()

    def show_models(self, store: Store) -> None:
        versions = Registry(store).all().values()
        self._shown_as = {version.id: version.typed_as or version.name for version in versions}
        models = fingerprint([(version.name, version.typed_as) for version in versions])
        if self._notes.get("models") != models:
            self._started().show_models(store)
            self._notes["models"] = models

    def is_reported(self, work: TableGroup, stage: BaseStage[Any], partition: Partition) -> bool:
        manifest = work.required(stage.name, *partition)
        key = "/".join(manifest.key)
        # A cell stays where it is when its model is renamed, but Dagster then has another key.
        note = [manifest.written_at, *map(self._shown_as.get, partition[:-1])]
        if self._notes.get(key) == note or self._started().is_reported(work, stage, partition):
            self._notes[key] = note
            return True
        return False

    def launch(self, step: Step) -> None:
        for table in step.tables:
            self._notes.pop("/".join((step.work.name, *table)), None)
        self._started().launch(step)
        for stage, partition in product(step.stages, step.partitions):
            self.is_reported(step.work, stage, partition)

    def most_at_once(self, *, on_workers: bool) -> int:
        if "at once" not in self._notes:
            self._notes["at once"] = self._started().most_at_once(on_workers=on_workers)
        return self._notes["at once"]

    def send_alerts(self) -> Delivery:
        if self._engine is None:  # No run has ended since, but a channel may have been down.
            with open_alerts(self._settings, self._store) as alerts:
                return alerts.outbox.deliver()
        from mmd3_assets.defs.alerts import is_settled, send_alerts

        delivery = send_alerts(self._engine.instance, self._settings, self._store)
        self._is_settled = is_settled(self._engine.instance, self._settings)
        return delivery

    def keep_notes(self) -> None:
        """Write the notes. Call it once the instance is closed, as closing writes to its files."""
        if self._is_settled and not self._settings.cluster.enabled:
            with suppress(OSError):
                notes = json.dumps({"files": self._files(), "notes": self._notes})
                write_atomically(self._folder / "notes.json", notes.encode(), durable=False)

    def _started(self) -> "DagsterEngine":
        with self._starting:
            if self._engine is None:
                from mmd3_assets.defs.engine import DagsterEngine
                from mmd3_assets.defs.runtime.instance import open_instance

                (self._folder / "notes.json").unlink(missing_ok=True)
                self._engine = DagsterEngine(
                    self._stack.enter_context(open_instance(self._settings))
                )
            return self._engine

    def _files(self) -> str:
        paths = sorted(path for pattern in _WATCHED for path in self._folder.glob(pattern))
        states = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in paths]
        return fingerprint(self._settings.store_location, states)


@contextmanager
def open_engine(settings: Settings, store: Store) -> Iterator[LazyEngine]:
    with ExitStack() as stack:
        engine = LazyEngine(settings, store, stack)
        yield engine
    engine.keep_notes()
