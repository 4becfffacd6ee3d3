"""Notice runs whose process has died, and give their pool slots to those that wait.

For that, Dagster's own executors are led by a process that shows that it lives.
"""

import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import dagster as dg
import psutil
from sqlalchemy.exc import DatabaseError, OperationalError

from mmd3_assets.process.progress import LOGGER

PROCESS = "mmd3/process"  # A run's tag: host, process id and start time.
BEAT_SECONDS = 15
INTERRUPTS = (KeyboardInterrupt, dg.DagsterExecutionInterruptedError)

_PROCESS_OF = "mmd3/process-of"  # The run to which that tag was given.
_SILENCE_SECONDS = 120
_START_TOLERANCE_SECONDS = 2
_ENDED = {dg.DagsterRunStatus[name] for name in ("SUCCESS", "FAILURE", "CANCELED")}
UNFINISHED = dg.RunsFilter(
    statuses=[status for status in dg.DagsterRunStatus if status not in _ENDED]
)


def process_tag() -> dict[str, str]:
    process = psutil.Process()
    return {PROCESS: f"{_host()} {process.pid} {_start(process):.1f}"}


def attendance_tags(run_id: str) -> dict[str, str]:
    return process_tag() | {_PROCESS_OF: run_id}


def process_of(run: dg.DagsterRun) -> str:
    """The process that leads a run, or "". One that is launched again inherits another's tag."""
    tagged = run.tags.get(_PROCESS_OF, run.parent_run_id or run.run_id)
    return run.tags.get(PROCESS, "") if tagged == run.run_id else ""


def begin_cancelling(instance: dg.DagsterInstance, run_id: str) -> bool:
    """Have an interrupted run end as cancelled, and not as failed. False if it has ended."""
    run = instance.get_run_by_id(run_id)
    if run is None or run.is_finished:
        return False
    if run.status != dg.DagsterRunStatus.CANCELING:
        instance.report_run_canceling(run, "It is being stopped. What had finished is kept.")
    return True


def recover(instance: dg.DagsterInstance) -> int:
    """Fail mmd3's dead runs and free the slots of all ended ones. Returns how many were dead."""
    dead = [record.dagster_run for record in instance.get_run_records(UNFINISHED) if _died(record)]
    for run in dead:
        # It may have finished and exited since it was listed.
        if not _has_ended(instance, run.run_id):
            message = f"Its process ({run.tags[PROCESS]}) ended without finishing it."
            instance.report_run_failed(run, f"{message} What had finished is kept.")
    _free_slots(instance)
    return len(dead)


@contextmanager
def repeating(action: Callable[[], object], seconds: float) -> Iterator[None]:
    """Repeat in the background. A turn that fails, as on a busy database, is left to the next."""
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(seconds):
            try:
                action()
            except Exception as error:
                LOGGER.debug("A background task failed with %s.", type(error).__name__)

    thread = threading.Thread(target=repeat, name="mmd3-repeating", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def database_fault(error: BaseException | None) -> str:
    """Why the instance's database could not be used; empty for any other error."""
    if isinstance(error, OperationalError) or type(error) is DatabaseError:
        return str(error.orig).strip().partition("\n")[0]
    return database_fault(error.__cause__) if error else ""


def _died(record: dg.RunRecord) -> bool:
    """Whether a run's process has gone. On another host only its heartbeat can tell."""
    match process_of(record.dagster_run).rsplit(" ", 2):
        case [host, pid, start] if host == _host():
            return not _is_running(int(pid), float(start))
        case [_, _, _]:
            return time.time() - record.update_timestamp.timestamp() > _SILENCE_SECONDS
    return False


def _is_running(pid: int, start: float) -> bool:
    try:
        process = psutil.Process(pid)
        is_same = abs(_start(process) - start) < _START_TOLERANCE_SECONDS
        return is_same and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True


def _start(process: psutil.Process) -> float:
    """When a process started, counted from boot, so that setting the clock does not change it."""
    return process.create_time() - psutil.boot_time()


def _host() -> str:
    """The host's name and process namespace, as containers can share the first alone."""
    with suppress(OSError):
        return f"{socket.gethostname()}/{Path('/proc/self/ns/pid').stat().st_ino}"
    return socket.gethostname()


def _has_ended(instance: dg.DagsterInstance, run_id: str) -> bool:
    run = instance.get_run_by_id(run_id)
    return run is None or run.is_finished


def _free_slots(instance: dg.DagsterInstance) -> None:
    pools = instance.event_log_storage
    for pool in pools.get_concurrency_keys():
        info = pools.get_concurrency_info(pool)
        holders = info.active_run_ids | info.assigned_run_ids | info.pending_run_ids
        ended = [run_id for run_id in holders if _has_ended(instance, run_id)]
        for run_id in ended:
            pools.free_concurrency_slots_for_run(run_id)
        # A kill between freeing a slot and handing it on leaves it free, with steps still waiting.
        if not ended and info.pending_step_count and info.assigned_step_count < info.slot_count:
            pools.assign_pending_steps([pool])  # type: ignore[attr-defined]


@contextmanager
def attending(instance: dg.DagsterInstance, run_id: str) -> Iterator[None]:
    """Renew a run's tag as its heartbeat, and free its slots at the end."""
    tags = attendance_tags(run_id)
    try:
        with repeating(lambda: instance.add_run_tags(run_id, tags), BEAT_SECONDS):
            yield
    finally:
        try:
            instance.event_log_storage.free_concurrency_slots_for_run(run_id)
        except Exception as error:
            if not database_fault(error):  # After one, the next command frees them.
                raise


class AttendedExecutor(dg.Executor):
    """One of Dagster's executors, which runs inside `attending`.

    An executor is the first of mmd3's code that a run from the UI meets.
    """

    def __init__(
        self, stock: dg.ExecutorDefinition, context: dg.InitExecutorContext, **config: Any
    ) -> None:
        options: Mapping[str, Any] = {"retries": {"enabled": {}}, **config}
        given = dg.InitExecutorContext(context.job, stock, options, context.instance)
        self._stock = stock.executor_creation_fn(given)  # type: ignore[misc]

    @property
    def retries(self) -> Any:
        return self._stock.retries

    def __getattr__(self, name: str) -> Any:
        """The stock executor's options, for which its loop asks the run's executor."""
        return getattr(self._stock, name)

    def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        instance, run = plan_context.instance, plan_context.dagster_run
        instance.add_run_tags(run.run_id, attendance_tags(run.run_id))
        with attending(instance, run.run_id):
            try:
                events = self._stock.execute(plan_context, execution_plan)
                yield from self.lead(plan_context, events)
            except INTERRUPTS:
                if run.remote_job_origin is None:  # A command's. For others, Dagster knows why.
                    begin_cancelling(instance, run.run_id)
                raise

    def lead(self, context: Any, events: Iterator[dg.DagsterEvent]) -> Iterator[dg.DagsterEvent]:
        return events


@dg.executor(name="in_process")
def local_executor(context: dg.InitExecutorContext) -> dg.Executor:
    """Runs every step in the run's own process, so that a model loads once."""
    return AttendedExecutor(dg.in_process_executor, context)
