"""Send steps to Celery workers. It needs the `cluster` extra.

Here are Celery's settings, the little that runs and workers keep in Redis beside its queues, and
what a run's leader does while dagster-celery's executor waits.
"""

import json
import logging
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any, Self

import dagster as dg
from celery import Celery
from dagster_celery import celery_executor

from mmd3_assets.defs.runtime.cancelling import is_cancelled
from mmd3_assets.defs.runtime.recovery import AttendedExecutor, recover
from mmd3_assets.errors import WorkError
from mmd3_assets.process.environment import installed_version
from mmd3_assets.process.interrupts import heed_stop
from mmd3_assets.process.progress import LOGGER, relay
from mmd3_assets.settings.models import Cluster
from mmd3_assets.settings.root import Settings
from mmd3_assets.settings_file import settings_text
from mmd3_assets.storage.servers import open_redis, reaching_redis, redis_url

QUEUES = ("gpu", "api", "default")
PREFIX = "mmd3:"
UNACKED = f"{PREFIX}unacked_index"  # Celery's own: when each step under way was last seen.

_TEND_SECONDS = 0.5
_DAGSTER_MESSAGES = ("Skipping step", "Emitting implicit")


def celery_options(cluster: Cluster) -> dict[str, Any]:
    """Celery's settings. A step is acknowledged once it is done, so a lost one comes again."""
    transport = {
        "global_keyprefix": PREFIX,
        "visibility_timeout": cluster.silence_seconds,
        "unacked_mutex_expire": 10,
        "priority_steps": [0],
    }
    settings = {
        "task_default_queue": "default",
        "task_acks_late": True,
        "worker_prefetch_multiplier": 1,
        "worker_enable_remote_control": False,
        "broker_connection_max_retries": None,
        "broker_transport_options": transport,
        "result_backend_transport_options": {"global_keyprefix": PREFIX},
    }
    url = redis_url(cluster)
    return {"broker": url, "backend": url, "config_source": settings}


def settings_key(run_id: str) -> str:
    """The key in Redis of a run's release and settings. It expires unless the run renews it."""
    return f"{PREFIX}order:{run_id}"


@dataclass(frozen=True)
class Broker:
    redis: Any
    silence_seconds: float

    @classmethod
    @contextmanager
    def open(cls, cluster: Cluster) -> Iterator[Self]:
        with reaching_redis(cluster), open_redis(cluster) as redis:
            yield cls(redis, cluster.silence_seconds)

    def announce(self, worker: str, queues: list[str], *, is_leaving: bool = False) -> None:
        """Note that a worker serves these queues. A busy one would miss Celery's roll call."""
        now = self.redis.time()[0]
        for key in (f"{PREFIX}workers:{queue}" for queue in queues):
            self.redis.zadd(key, {worker: 0 if is_leaving else now + self.silence_seconds})
            self.redis.zremrangebyscore(key, 0, now - 1)

    def workers(self, queue: str) -> int:
        return self.redis.zcount(f"{PREFIX}workers:{queue}", self.redis.time()[0], "+inf")

    def holds_steps(self) -> bool:
        return bool(self.redis.exists(UNACKED, *(PREFIX + queue for queue in QUEUES)))

    def unserved_queues(self) -> set[str]:
        return {q for q in QUEUES if self.redis.llen(PREFIX + q) and not self.workers(q)}


# dagster-celery declares its one task anew for each step.
warnings.filterwarnings("ignore", "Task name 'execute_plan' is already registered")


def cluster_executor(settings: Settings) -> dg.ExecutorDefinition:
    # It has no config, so the URLs stay out of run config.
    @dg.executor(name="celery", requirements=dg.multiple_process_executor_requirements())
    def on_workers(context: dg.InitExecutorContext) -> dg.Executor:
        """Sends each step to an `mmd3 worker`."""
        return _ClusterExecutor(context, settings)

    return on_workers


class _ClusterExecutor(AttendedExecutor):
    def __init__(self, context: dg.InitExecutorContext, settings: Settings) -> None:
        self._cluster = settings.cluster
        self._options = celery_options(settings.cluster)
        super().__init__(celery_executor, context, **self._options)
        self._release_and_settings = json.dumps(
            {"release": installed_version(), "settings": settings_text(settings)}
        )
        self._cursor: str | None = None
        self._unserved: set[str] = set()
        self._sent: set[str | None] = set()
        self._sure_at = time.monotonic()

    def lead(self, context: Any, events: Iterator[dg.DagsterEvent]) -> Iterator[dg.DagsterEvent]:
        key = settings_key(context.run_id)
        silence = round(self._cluster.silence_seconds * 1000)
        app = Celery(set_as_current=False, **self._options)
        with Broker.open(self._cluster) as broker, app.connection_for_write() as connection:
            try:
                for event in _with_breaks(events):
                    if event is None:
                        broker.redis.set(key, self._release_and_settings, px=silence)
                        # Celery's workers look for lost steps only every 100 seconds.
                        connection.default_channel.qos.restore_visible(interval=1)
                        self._show_log(context)
                        self._say_if_waiting(broker)
                        self._watch(context, broker)
                        heed_stop()
                        if is_cancelled(context.instance, context.run_id):
                            raise dg.DagsterExecutionInterruptedError
                    elif _is_interruption(event):  # It would wait for steps that no worker has.
                        raise dg.DagsterExecutionInterruptedError
                    else:
                        if event.is_engine_event and event.engine_event_data.marker_start:
                            self._sent.add(event.step_key)
                        else:
                            self._sent.discard(event.step_key)
                        self._sure_at = time.monotonic()
                        yield event
            except dg.DagsterSubprocessError as error:
                message = error.subprocess_error_infos[0].message
                raise WorkError(message.partition(": ")[2].strip()) from None
            finally:
                broker.redis.delete(key)
        self._show_log(context)

    def _show_log(self, context: Any) -> None:
        """Pass on what the workers have logged, for whoever waits at a terminal."""
        page = context.instance.get_records_for_run(context.run_id, self._cursor)
        self._cursor = page.cursor
        for entry in (record.event_log_entry for record in page.records):
            if entry.is_dagster_event or entry.user_message.startswith(_DAGSTER_MESSAGES):
                continue
            if entry.step_key and entry.level >= logging.INFO:
                relay(entry.level, entry.user_message)

    def _watch(self, context: Any, broker: Broker) -> None:
        """Fail the run if a step has vanished.

        Celery cannot deliver again what it never saw arrive, or what Redis has forgotten.
        """
        if self._sent and broker.holds_steps():
            self._sure_at = time.monotonic()
        elif time.monotonic() - self._sure_at > broker.silence_seconds:
            if self._sent:
                raise WorkError(
                    "A step was lost between Redis and a worker. What had finished is kept: run "
                    "the same command again."
                )
            recover(context.instance)  # It waits for a slot, which a dead run may hold.
            self._sure_at = time.monotonic()

    def _say_if_waiting(self, broker: Broker) -> None:
        for queue in sorted(broker.unserved_queues() - self._unserved):
            self._unserved.add(queue)
            LOGGER.info("Waiting for a worker. `mmd3 worker --queue %s` starts one.", queue)


def _with_breaks(events: Iterator[dg.DagsterEvent]) -> Iterator[dg.DagsterEvent | None]:
    """The events, with None first and then at intervals, as the stock loop blocks between them."""
    ready: SimpleQueue[Any] = SimpleQueue()

    def fetch() -> None:
        try:
            ready.put(next(events))
        except BaseException as error:
            ready.put(error)

    due = 0.0
    is_fetching = False
    while True:
        if time.monotonic() >= due:
            yield None
            due = time.monotonic() + _TEND_SECONDS
        if not is_fetching:
            threading.Thread(target=fetch, name="mmd3-celery", daemon=True).start()
        try:
            event_or_error = ready.get(timeout=max(due - time.monotonic(), 0))
        except Empty:
            is_fetching = True
            continue
        is_fetching = False
        if isinstance(event_or_error, StopIteration):
            return
        if isinstance(event_or_error, BaseException):
            raise event_or_error
        yield event_or_error


def _is_interruption(event: dg.DagsterEvent) -> bool:
    return event.is_engine_event and "steps_interrupted" in event.engine_event_data.metadata
