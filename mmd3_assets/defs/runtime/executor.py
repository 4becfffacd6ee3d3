"""Dagster's own executors, led by a process that shows that it lives and frees its slots."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import dagster as dg

from mmd3_assets.defs.runtime.recovery import BEAT_SECONDS, database_fault, process_tag, repeating


@contextmanager
def attending(instance: dg.DagsterInstance, run_id: str) -> Iterator[None]:
    """Renew a run's tag as its heartbeat, and free its slots at the end."""
    tag = process_tag()
    try:
        with repeating(lambda: instance.add_run_tags(run_id, tag), BEAT_SECONDS):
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
        plan_context.instance.add_run_tags(plan_context.run_id, process_tag())
        with attending(plan_context.instance, plan_context.run_id):
            yield from self.lead(plan_context, self._stock.execute(plan_context, execution_plan))

    def lead(self, context: Any, events: Iterator[dg.DagsterEvent]) -> Iterator[dg.DagsterEvent]:
        return events


@dg.executor(name="in_process")
def local_executor(context: dg.InitExecutorContext) -> dg.Executor:
    """Runs every step in the run's own process, so that a model loads once."""
    return AttendedExecutor(dg.in_process_executor, context)
