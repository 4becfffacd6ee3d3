"""A run that a command or the form executes itself can be terminated, and then shows as cancelled.

Dagster does both only for the runs that its launcher starts.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from mmd3_assets.defs.runtime.recovery import INTERRUPTS, begin_cancelling, repeating

_LOOK_SECONDS = 2
_CANCELLED = (dg.DagsterRunStatus.CANCELING, dg.DagsterRunStatus.CANCELED)


def is_cancelled(instance: dg.DagsterInstance, run_id: str) -> bool:
    run = instance.get_run_by_id(run_id)
    return bool(run and run.status in _CANCELLED)


def is_interrupt(event: dg.DagsterEvent) -> bool:
    """Whether a step or a run failed because somebody stopped it."""
    error = getattr(event.event_specific_data, "error", None)
    return bool(error and "Interrupt" in str(error.cls_name))


@contextmanager
def cancellable(instance: dg.DagsterInstance, run_id: str) -> Iterator[None]:
    """Execute a run inside this. Terminating it in the UI then acts as Ctrl-C does."""
    stopping = threading.Event()

    def on_event(entry: dg.EventLogEntry) -> None:
        if entry.dagster_event and is_interrupt(entry.dagster_event) and not stopping.is_set():
            stopping.set()
            begin_cancelling(instance, run_id)

    def heed_termination() -> None:
        if is_cancelled(instance, run_id) and not stopping.is_set():
            stopping.set()
            signal.raise_signal(signal.SIGINT)

    instance.add_event_listener(run_id, on_event)
    try:
        with repeating(heed_termination, _LOOK_SECONDS):
            yield
    except INTERRUPTS:
        stopping.set()
        raise
    finally:
        run = instance.get_run_by_id(run_id) if stopping.is_set() else None
        if run and (run.is_failure or not run.is_finished):  # It was stopped outside any step.
            instance.report_run_canceled(run, "It was stopped. What had finished is kept.")
    if stopping.is_set():
        raise KeyboardInterrupt
