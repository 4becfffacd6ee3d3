"""An engine that makes tables without Dagster, for the tests that are not about Dagster."""

from contextlib import nullcontext
from dataclasses import replace
from unittest.mock import patch

from mmd3_assets.automation.alerts import Delivery
from mmd3_assets.defs.tags import option_tags, options_of
from mmd3_assets.pipeline.shares import by_turn
from mmd3_assets.pipeline.workspace import CELL_AXES


class DirectEngine:
    """It calls the stages as the assets do. It keeps no history, and so sends no alerts."""

    def show_models(self, store):
        pass

    def is_reported(self, work, stage, partition):
        return True

    def most_at_once(self, *, on_workers):
        return 1

    def launch(self, step):
        work = step.work
        asks_models = step.stages[0].axis in CELL_AXES
        problems = tuple(cell[1] for cell in step.partitions) if asks_models else ()
        # Through a run's tags, so that an option which no tag carries is lost here too.
        step_options = options_of(
            option_tags(replace(work.step_options, together=problems)), run_id="direct"
        )
        for stage in step.stages:
            opened = replace(work, step_options=step_options)
            if asks_models:
                for cells in by_turn(opened, stage, step.partitions).values():
                    stage.ensure(opened, cells)
            else:
                stage.ensure(opened, step.partitions)

    def send_alerts(self):
        return Delivery()


def without_dagster():
    """While it is entered, commands and `evaluate` in this process use the direct engine."""
    return patch(
        "mmd3_assets.home.opening.open_engine",
        lambda settings, store: nullcontext(DirectEngine()),
    )
