"""dagster-celery's executor, with a step sent again when its worker is lost."""

import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import dagster as dg
from celery import Celery
from celery.exceptions import TaskRevokedError
from dagster._core.execution.retries import RetryMode
from dagster_celery import core_execution_loop
from dagster_celery.executor import CeleryExecutor
from dagster_shared.serdes import serialize_value
from redis import Redis

from mmd3_assets.defs.runtime.cluster import channel
from mmd3_assets.defs.runtime.cluster.channel import Channel, Note
from mmd3_assets.defs.runtime.cluster.servers import open_redis, reaching_redis, redis_url
from mmd3_assets.defs.runtime.executor import attended
from mmd3_assets.errors import WorkError
from mmd3_assets.progress import LOGGER, reporter
from mmd3_assets.settings.root import Settings

_TRIES = 3
_NOTABLE_WAIT_SECONDS = 5
_TICK_SECONDS = 0.2


def cluster_executor(settings: Settings) -> dg.ExecutorDefinition:
    # It has no config, so the URLs stay out of run config.
    @dg.executor(name="celery", requirements=dg.multiple_process_executor_requirements())
    def on_workers(_: dg.InitExecutorContext) -> dg.Executor:
        """Sends each step to an `mmd3 worker`."""
        return _ClusterExecutor(settings)

    return on_workers


class _ClusterExecutor(CeleryExecutor):
    def __init__(self, settings: Settings) -> None:
        url = redis_url(settings.cluster)
        super().__init__(RetryMode.DISABLED, url, "disabled", None, channel.CELERY_SETTINGS)
        self._settings = settings

    def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        cluster = self._settings.cluster
        # Most steps take less than the second that it would wait between two looks.
        core_execution_loop.TICK_SECONDS = _TICK_SECONDS  # type: ignore[assignment]
        with reaching_redis(cluster), open_redis(cluster) as redis:

            def submit(app: Celery, _: Any, step: Any, queue: str, __: int, state: Any) -> _Step:
                order = {
                    "run_id": plan_context.run_id,
                    "step_key": step.key,
                    "known_state": serialize_value(state),
                    "settings": channel.shared_settings(self._settings),
                    "silence_seconds": cluster.silence_seconds,
                    "release": channel.release(),
                }
                return _Step(app, redis, plan_context, queue, order)

            loop = core_execution_loop.core_celery_execution_loop
            yield from attended(plan_context, loop(plan_context, execution_plan, submit))


@dataclass
class _Step:
    """A step that was sent. dagster-celery's loop takes it for a Celery result."""

    app: Celery
    redis: Redis
    context: Any
    queue: str
    order: dict[str, Any]

    def __post_init__(self) -> None:
        self._events: list[str] | None = None
        self._is_revoked = self._has_said_waiting = False
        self._tries = 0
        self._send()

    def ready(self) -> bool:
        if self._is_revoked:
            return True
        self._channel.renew("run")
        for note in self._channel.receive():
            self._hear(note)
        if self._events is None:
            self._watch()
        return self._events is not None

    def get(self) -> list[str]:
        if self._events is None:
            raise TaskRevokedError
        return self._events

    def revoke(self) -> None:
        self._is_revoked = True
        self._channel.leave("run")

    def _send(self) -> None:
        self._channel = Channel(self.redis, uuid.uuid4().hex, self.order["silence_seconds"])
        self._channel.renew("run")
        self._sent_at = self._seen_at = time.monotonic()
        self._is_taken = False
        queue, task_id = channel.queue_name(self.queue), self._channel.task_id
        self.app.send_task(channel.TASK, [self.order], queue=queue, task_id=task_id)

    def _hear(self, note: Note) -> None:
        match note:
            case {"events": events}:
                self._events = events
            case {"progress": [label, done, total]}:
                reporter(label)(done, total)
            case {"level": level, "message": message}:
                LOGGER.log(level, message)
            case {"stopped": worker}:
                self._send_again(f"The worker {worker} stopped")
            case {"error": message}:
                raise WorkError(message)

    def _watch(self) -> None:
        now = time.monotonic()
        if self._channel.is_present("worker"):
            self._is_taken = True
            return
        if self._channel.is_queued(self.queue):
            self._seen_at = now
            self._say_if_waiting(now)
        # A worker that has only just taken it from the queue has not shown itself yet.
        elif self._is_taken or now - self._seen_at > self._channel.silence_seconds:
            self._lose()

    def _lose(self) -> None:
        self._tries += 1
        if self._tries == _TRIES:
            raise WorkError(
                f"{self.order['step_key']} lost its worker {_TRIES} times, as happens when it runs "
                "out of memory. What had finished is kept: run the same command again."
            )
        self._send_again("A worker was lost")

    def _send_again(self, cause: str) -> None:
        message = f"{cause}, so {self.order['step_key']} is queued again. Its answers are kept."
        LOGGER.warning(message)
        self.context.log.warning(message)
        self._channel.leave("run")
        self._send()

    def _say_if_waiting(self, now: float) -> None:
        if not self._has_said_waiting and now - self._sent_at > _NOTABLE_WAIT_SECONDS:
            self._has_said_waiting = True
            LOGGER.info("Waiting for a worker. `mmd3 worker --queue %s` starts one.", self.queue)
