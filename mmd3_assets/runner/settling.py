"""The part of `mmd3 run --until-settled` that goes from one look to the next."""

import math
from collections.abc import Mapping, Sequence

from mmd3_assets.console import warn
from mmd3_assets.errors import DamagedStore, Mmd3Error
from mmd3_assets.files.figures import interval, points
from mmd3_assets.gate.result import Result, urgency
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.models import version_at
from mmd3_assets.pipeline.overrides import PolicyOverrides
from mmd3_assets.pipeline.plan import PREDICTIONS, Step
from mmd3_assets.pipeline.settling import first_steps, is_blocked, next_steps, results_so_far
from mmd3_assets.pipeline.workspace import Workspace
from mmd3_assets.process.progress import noting
from mmd3_assets.runner.runner import Runner


def settle(
    runner: Runner,
    version: ModelVersion,
    problems: Mapping[str, Sequence[str]],
    overrides: PolicyOverrides,
) -> None:
    """Ask a model that has had its first look until it is settled. `problems` is by corpus."""
    going = set(problems)  # The corpora on which nothing has failed.
    results: dict[str, Result] = {}
    steps = {
        work.name: first_steps(work, version, problems[work.name])
        for work in runner.works
        if work.name in going
    }

    def look(work: Workspace) -> Workspace:
        if steps.get(work.name):
            going.remove(work.name)
            standing = _widest_gap(results.get(work.name))
            with noting(f" on {work.corpus.title}" if runner.suite else "", standing):
                if _completes(runner, work, version, steps[work.name]):
                    going.add(work.name)
        return work

    while any(steps.values()):
        works = runner.each(look)
        signed_off = runner.suite.sign_offs.models() if runner.suite else ()
        results = results_so_far(works, version, signed_off, overrides)
        steps = {
            work.name: next_steps(work, version, problems[work.name], results[work.name])
            for work in works
            if work.name in going and work.name in results and not is_blocked(results)
        }


def _completes(
    runner: Runner, work: Workspace, version: ModelVersion, steps: Sequence[Step]
) -> bool:
    """Take a look, and ask again for what failed while that helps. No other item can stand in."""
    failed_before = math.inf
    while True:
        if not all(_is_taken(runner, version, step) for step in steps):
            return False
        cells = (cell for step in steps for cell in step.partitions)
        failed = runner.grade(work) + sum(PREDICTIONS.can_retry(work, cell) for cell in cells)
        if not failed or failed >= failed_before:
            return not failed
        failed_before = failed


def _is_taken(runner: Runner, version: ModelVersion, step: Step) -> bool:
    """A baseline that no longer answers must not keep the model's own results from being shown."""
    asked = version_at(runner.store, step.partitions[0][0])
    try:
        runner.complete([step])
    except Mmd3Error as error:
        if asked.id == version.id or isinstance(error, DamagedStore):
            raise
        warn(f"The baseline {asked.name} could not be asked further. {error}")
        return False
    return True


def _widest_gap(result: Result | None) -> str:
    """The gap that is furthest from being settled, with its 95% interval."""
    gaps = (gap for gap in (result.of_kind("gap") if result else ()) if gap.is_whole and gap.n)
    gap = max(gaps, key=urgency, default=None)
    if gap is None:
        return ""
    bounds = interval(gap.low, gap.high, signed=True)
    return f"{gap.slice.subset} gap {points(gap.gap)} {bounds} after {gap.n:,}"
