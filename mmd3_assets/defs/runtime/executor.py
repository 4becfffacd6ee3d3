"""What the process that leads a run does meanwhile: show that it lives, and wait well for slots."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg
from dagster._core.errors import raise_execution_interrupts
from dagster._core.execution.retries import RetryMode
from dagster._core.execution.step_dependency_config import StepDependencyConfig
from dagster._core.executor.in_process import InProcessExecutor
from dagster._utils.concurrency import ConcurrencyClaimStatus

from mmd3_assets.defs.runtime.recovery import (
    BEAT_SECONDS,
    database_fault,
    process_tag,
    recover,
    repeating,
)
from mmd3_assets.progress import LOGGER

_SECONDS_BETWEEN_CLAIMS = 0.5


@contextmanager
def attending(instance: dg.DagsterInstance, run_id: str) -> Iterator[None]:
    pools = instance.event_log_storage
    tag = process_tag()
    try:
        with (
            repeating(lambda: instance.add_run_tags(run_id, tag), BEAT_SECONDS),
            _replacing(pools, "claim_concurrency_slot", _patient_claim(instance)),
        ):
            yield
    finally:
        try:
            pools.free_concurrency_slots_for_run(run_id)
        except Exception as error:
            if not database_fault(error):  # After one, the next command frees them.
                raise


@contextmanager
def holding_database_faults(instance: dg.DagsterInstance) -> Iterator[None]:
    """Raise the event log's first fault once, at the end. Dagster prints one for every event.

    No later event is stored, so a step whose checks were lost is not recorded as a success.
    """
    store_event = instance.handle_new_event
    faults: list[Exception] = []

    def store_until_fault(*event: Any, **options: Any) -> None:
        try:
            if not faults:
                store_event(*event, **options)
        except Exception as error:
            if not database_fault(error):
                raise
            faults.append(error)

    with _replacing(instance, "handle_new_event", store_until_fault):
        yield
    if faults:
        raise faults[0]


def attended(context: Any, events: Iterator[dg.DagsterEvent]) -> Iterator[dg.DagsterEvent]:
    """For an executor, which is the first of mmd3's code that a run from the UI meets."""
    context.instance.add_run_tags(context.run_id, process_tag())
    with attending(context.instance, context.run_id):
        yield from events


class _AttendedExecutor(InProcessExecutor):
    def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        return attended(plan_context, super().execute(plan_context, execution_plan))


@dg.executor(name="in_process")
def local_executor(_: dg.InitExecutorContext) -> dg.Executor:
    """Runs every step in the run's own process, so that a model loads once."""
    return _AttendedExecutor(RetryMode.ENABLED, StepDependencyConfig.default())


def _patient_claim(instance: dg.DagsterInstance) -> Callable[..., ConcurrencyClaimStatus]:
    """Dagster's own wait keeps a core busy, ignores Ctrl-C, and asks as seldom as every 15 s."""
    claim = instance.event_log_storage.claim_concurrency_slot
    announced: set[str] = set()

    def claim_or_wait(pool: str, *step: Any) -> ConcurrencyClaimStatus:
        status = claim(pool, *step)
        if not status.is_claimed:
            recover(instance)
            status = claim(pool, *step)
        if not status.is_claimed:
            if pool not in announced:
                announced.add(pool)
                _say_waiting(instance, pool)
            with raise_execution_interrupts():
                time.sleep(_SECONDS_BETWEEN_CLAIMS)
        return status.with_sleep_interval(0.0)

    return claim_or_wait


def _say_waiting(instance: dg.DagsterInstance, pool: str) -> None:
    holders = instance.event_log_storage.get_concurrency_info(pool).assigned_run_ids
    held = f", which run {', '.join(sorted(run[:8] for run in holders))} is using"
    LOGGER.info("Waiting for a slot in the %s pool%s.", pool, held if holders else "")


@contextmanager
def _replacing(owner: object, method: str, replacement: Callable[..., object]) -> Iterator[None]:
    """On this one object only. Dagster has no hook for these, and its version is pinned."""
    original = getattr(owner, method)
    setattr(owner, method, replacement)
    try:
        yield
    finally:
        setattr(owner, method, original)
