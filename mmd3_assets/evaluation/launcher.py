"""Have an engine make the tables that are due."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Protocol

from mmd3_assets.errors import WorkError
from mmd3_assets.pipeline.plan import Step, due
from mmd3_assets.pipeline.stage import Stage, require_sound
from mmd3_assets.pipeline.suites import Suite
from mmd3_assets.pipeline.workspace import Order, Partition, Workspace, with_remembered_pools
from mmd3_assets.storage import Store


class Engine(Protocol):
    """Dagster, which takes seconds to import, and so is not named here."""

    def show_models(self, store: Store) -> None: ...

    def is_reported(self, work: Workspace, stage: Stage, partition: Partition) -> bool:
        """Whether it shows the table as it is stored."""

    def launch(self, work: Workspace, step: Step) -> None: ...

    def complete_suite(self, standing: Suite, order: Order) -> None: ...

    def most_at_once(self, *, on_workers: bool) -> int:
        """Of runs that wait for a hosted model, or for workers."""


@dataclass(frozen=True)
class Launcher:
    work: Workspace
    engine: Engine | None  # Without one, as in a read-only home, nothing may be due.

    def with_order(self, order: Order) -> "Launcher":
        """It also has partitions for the pools that are remembered by now."""
        settings = with_remembered_pools(self.work.settings, self.work.store)
        return Launcher(replace(self.work, settings=settings, order=order), self.engine)

    def complete(self, steps: Iterable[Step]) -> None:
        """Launch nothing for a step that is done, and stop at the first that fails."""
        work, engine = self.work, self.engine
        if engine:
            engine.show_models(work.store)

        def is_done(stage: Stage, partition: Partition) -> bool:
            is_fresh = stage.is_fresh(work, partition)
            return is_fresh and (engine is None or engine.is_reported(work, stage, partition))

        for step in steps:
            if (wanted := due(step, is_done)) and engine:
                engine.launch(work, wanted)
            elif wanted:
                stale = work.title((wanted.stages[0].name, *wanted.partitions[0]))
                raise WorkError(
                    f"{work.settings.home} is read-only, and {stale} is not up to date for this "
                    "mmd3 and these settings. Work on a writable copy, with --home."
                )
            require_sound(work, [(s.name, *p) for s in step.stages for p in step.partitions])
