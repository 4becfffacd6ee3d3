"""A Celery worker for dagster-celery's task.

It runs steps in its own process, so that a model stays loaded.
"""

import json
import logging
import os
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import dagster as dg
from celery import Celery, Task
from celery.exceptions import Ignore, Reject
from celery.worker import state as celery_state
from dagster_celery.tasks import create_task

from mmd3_assets.defs.assets import rebuildable_job
from mmd3_assets.defs.runtime.cluster import (
    PREFIX,
    UNACKED,
    Broker,
    celery_options,
    settings_key,
)
from mmd3_assets.defs.runtime.recovery import PROCESS, repeating
from mmd3_assets.defs.tags import COMMAND
from mmd3_assets.errors import WorkError
from mmd3_assets.process import interrupts
from mmd3_assets.process.environment import installed_version
from mmd3_assets.process.progress import LOGGER
from mmd3_assets.settings.root import Settings

_MACHINE_SETTINGS = {"home", "hardware", "cluster"}  # All others travel with the step.
_MOST_LOSSES = 3
_KEPT_SECONDS = 7 * 24 * 3600
_BEAT_SECONDS = 0.25  # A quarter of the shortest silence that can be set.
_NAME = f"{os.getpid()}@{socket.gethostname()}"


def serve(settings: Settings, instance: dg.DagsterInstance, queues: list[str]) -> None:
    """Run steps until Ctrl-C or SIGTERM, which hands the step under way back to its queue."""
    logging.getLogger("celery").addHandler(logging.NullHandler())  # A step says its own faults.
    app = Celery("mmd3", **celery_options(settings.cluster))
    with Broker.open(settings.cluster) as broker:

        class GuardedTask(Task):
            def __call__(self, execute_step_args_packed: dict[str, Any], **_: Any) -> Any:
                return _Delivery(settings, instance, broker, self, execute_step_args_packed).take()

        create_task(app, base=GuardedTask)
        alone = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True}
        broker.announce(_NAME, queues)
        try:
            with repeating(lambda: broker.announce(_NAME, queues), broker.silence_seconds / 4):
                app.WorkController(hostname=_NAME, pool="solo", queues=queues, **alone).start()
        finally:
            broker.announce(_NAME, queues, is_leaving=True)


@dataclass
class _Delivery:
    settings: Settings
    instance: dg.DagsterInstance
    broker: Broker
    task: Any
    packed: dict[str, Any]

    def __post_init__(self) -> None:
        arguments: Any = dg.deserialize_value(json.dumps(self.packed))
        self._run_id = arguments.run_id
        (self._step,) = arguments.step_keys_to_execute
        self._tag = self.task.request.properties["delivery_tag"]
        self._holder = f"{PREFIX}holder:{self.task.request.id}"
        self._is_dropped = False

    def take(self) -> Any:
        redis = self.broker.redis
        release_and_settings = redis.get(settings_key(self._run_id))
        if release_and_settings is None:
            raise WorkError(f"The run was silent for too long, so {self._step} was dropped.")
        if redis.set(self._holder, _NAME, get=True, ex=_KEPT_SECONDS):
            self._count_loss()
        LOGGER.info("Run %s: %s", self._run_id[:8], self._step)
        try:
            with self._keeping_in_touch():
                sent = json.loads(release_and_settings)
                return self._execute(sent["release"], sent["settings"])
        except (dg.DagsterExecutionInterruptedError, KeyboardInterrupt):
            raise self._after_interrupt() from None
        except Exception as error:
            message = f"The worker {_NAME} cannot run {self._step}: {error}"
            LOGGER.warning(message)
            raise WorkError(message) from None
        finally:
            if self._is_dropped:
                interrupts.forget()  # That signal was for the step, not for the worker.
            elif interrupts.was_interrupted():
                celery_state.should_stop = 0

    def _execute(self, release: str, settings_text: str) -> Any:
        """Run the step with this machine's mmd3 and instance, so no message names code to load."""
        if release != installed_version():
            raise WorkError(f"it has mmd3 {installed_version()}, and the run {release}.")
        run = self.instance.get_run_by_id(self._run_id)
        if run is None:
            raise WorkError("its Postgres does not hold the run. All must use the same database.")
        machine_settings = self.settings.model_dump(include=_MACHINE_SETTINGS)
        settings = Settings.model_validate(json.loads(settings_text) | machine_settings)
        command = f"{run.tags.get(PROCESS)} {run.tags.get(COMMAND, run.run_id)}"
        job = rebuildable_job(settings, run.asset_selection or (), command)
        instance = json.loads(dg.serialize_value(self.instance.get_ref()))
        return self.task.run(self.packed | {"instance_ref": instance}, job.to_dict())

    @contextmanager
    def _keeping_in_touch(self) -> Iterator[None]:
        """Renew the step's time, and interrupt it once its run has gone or another worker has it.

        Celery would deliver a long step again while it runs, and never stop an unwanted one.
        """
        redis = self.broker.redis

        def beat() -> None:
            run_settings, holder = redis.mget(settings_key(self._run_id), self._holder)
            if run_settings and holder == _NAME:
                redis.zadd(UNACKED, {self._tag: time.time()}, xx=True)
            elif not self._is_dropped:
                self._is_dropped = True
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)

        def notice_end() -> None:
            """Drop an ended run's step, which would go on asking beside the next command's."""
            run = self.instance.get_run_by_id(self._run_id)
            if run and run.is_finished:
                redis.delete(settings_key(self._run_id))

        with repeating(beat, _BEAT_SECONDS), repeating(notice_end, 2):
            yield

    def _after_interrupt(self) -> Exception:
        redis = self.broker.redis
        if not self._is_dropped:
            redis.delete(self._holder)
            self._tell(f"The worker {_NAME} stopped")
            return Reject(requeue=True)
        if redis.get(self._holder) == _NAME:
            LOGGER.info("The run has gone, so its step was stopped.")
            return WorkError(f"The run was silent for too long, so {self._step} was dropped.")
        LOGGER.info("Another worker has taken the step over.")
        while redis.zscore(UNACKED, self._tag):  # To acknowledge it now would be to do so for both.
            time.sleep(_BEAT_SECONDS)
        return Ignore()

    def _count_loss(self) -> None:
        """Fail a step that kills one worker after another. Celery would deliver it for ever."""
        losses = f"{self._holder}:losses"
        count, _ = self.broker.redis.pipeline().incr(losses).expire(losses, _KEPT_SECONDS).execute()
        if count >= _MOST_LOSSES:
            raise WorkError(
                f"{self._step} lost its worker {count} times, as happens when it runs out of "
                "memory. What had finished is kept: run the same command again."
            )
        self._tell("A worker was lost")

    def _tell(self, cause: str) -> None:
        message = f"{cause}, so {self._step} is queued again. Its answers are kept."
        entry = dg.EventLogEntry(
            None, logging.WARNING, message, self._run_id, time.time(), self._step
        )
        self.instance.handle_new_event(entry)
