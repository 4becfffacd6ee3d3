"""A Celery worker that runs one step at a time in its own process, so its model stays loaded."""

import json
import logging
import os
import signal
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import dagster as dg
from celery import Celery
from celery.worker import state as celery_state
from dagster._core.definitions.reconstruct import ReconstructableJob
from dagster._core.execution.api import create_execution_plan, execute_plan_iterator
from dagster._core.execution.plan.state import KnownExecutionState
from dagster._core.execution.retries import RetryMode
from dagster._utils.interrupts import capture_interrupts
from dagster_shared.serdes import deserialize_value, serialize_value
from redis import RedisError

from mmd3_assets import interrupts
from mmd3_assets.defs.definitions import rebuildable_job
from mmd3_assets.defs.runtime.cluster import channel
from mmd3_assets.defs.runtime.cluster.channel import Channel
from mmd3_assets.defs.runtime.cluster.servers import open_redis, redis_url
from mmd3_assets.defs.runtime.recovery import repeating
from mmd3_assets.errors import WorkError
from mmd3_assets.progress import LOGGER, progress_of
from mmd3_assets.settings.root import Settings

_LONGEST_BEAT_SECONDS = 2


@dataclass(frozen=True)
class Worker:
    settings: Settings
    instance: dg.DagsterInstance

    @property
    def name(self) -> str:
        return f"{os.getpid()}@{socket.gethostname()}"

    def serve(self, queues: Sequence[str]) -> None:
        """Returns after Ctrl-C or SIGTERM, which hands the step in hand back to its queue."""
        app = Celery("mmd3", broker=redis_url(self.settings.cluster))
        app.conf.update(channel.CELERY_SETTINGS)
        redis = open_redis(self.settings.cluster)

        @app.task(name=channel.TASK, bind=True)
        def step(task: Any, order: dict[str, Any]) -> None:
            line = Channel(redis, task.request.id, order["silence_seconds"])
            # Its run may have ended while it was queued, and Redis may deliver it twice.
            if line.is_present("run") and line.renew("worker", only_if_new=True):
                self._take(line, order)
            if interrupts.was_interrupted():
                celery_state.should_stop = 0

        names = list(map(channel.queue_name, queues))
        alone = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True}
        app.WorkController(hostname=self.name, pool="solo", queues=names, **alone).start()

    def _take(self, line: Channel, order: dict[str, Any]) -> None:
        LOGGER.info("Run %s: %s", order["run_id"][:8], order["step_key"])
        try:
            with capture_interrupts(), _keeping_in_touch(line):
                events = self._execute(order)
        except (dg.DagsterExecutionInterruptedError, KeyboardInterrupt):
            line.send(stopped=self.name)
        except Exception as error:
            message = f"The worker {self.name} cannot run {order['step_key']}: {error}"
            LOGGER.warning(message)
            line.send(error=message)
        else:
            line.send(events=events)

    def _execute(self, order: dict[str, Any]) -> list[str]:
        if order["release"] != channel.release():
            raise WorkError(f"it has mmd3 {channel.release()}, and the run {order['release']}.")
        run = self.instance.get_run_by_id(order["run_id"])
        if run is None:
            raise WorkError("its Postgres does not hold the run. All must use the same database.")
        job = self._job(run, order["settings"])
        plan = create_execution_plan(
            job,
            run.run_config,
            step_keys_to_execute=[order["step_key"]],
            known_state=deserialize_value(order["known_state"], KnownExecutionState),
        )
        self.instance.report_engine_event(
            f"Taken by the worker {self.name}.", run, step_key=order["step_key"]
        )
        events = execute_plan_iterator(
            plan, job, run, self.instance, RetryMode.DISABLED, run.run_config
        )
        return [serialize_value(event) for event in events]

    def _job(self, run: dg.DagsterRun, shared: str) -> ReconstructableJob:
        """Built from this machine's mmd3: a message names no code to load."""
        own = self.settings.model_dump(include=channel.OWN_SETTINGS)
        settings = Settings.model_validate(json.loads(shared) | own)
        # The store may have gained a corpus since the last step.
        ReconstructableJob.get_repository_definition.cache_clear()
        ReconstructableJob.get_definition.cache_clear()
        return rebuildable_job(settings, run.job_name).get_subset(
            op_selection=run.op_selection,
            asset_selection=run.asset_selection,
            asset_check_selection=run.asset_check_selection,
        )


@contextmanager
def _keeping_in_touch(line: Channel) -> Iterator[None]:
    """Pass on the step's log and signs of life, and interrupt it when its run has gone."""
    is_abandoned = threading.Event()

    def beat() -> None:
        line.renew("worker")
        if not is_abandoned.is_set() and not line.is_present("run"):
            is_abandoned.set()
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)

    relay = _Relay(line)
    LOGGER.addHandler(relay)
    try:
        with repeating(beat, min(line.silence_seconds / 4, _LONGEST_BEAT_SECONDS)):
            yield
    finally:
        LOGGER.removeHandler(relay)
        if is_abandoned.is_set():
            interrupts.forget()  # That signal was for the step, not for the worker.
            LOGGER.info("The run has gone, so its step was stopped.")


class _Relay(logging.Handler):
    def __init__(self, line: Channel) -> None:
        super().__init__()
        self._line = line

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(RedisError):
            if progress := progress_of(record):
                self._line.send(progress=progress)
            else:
                self._line.send(level=record.levelno, message=record.getMessage())
