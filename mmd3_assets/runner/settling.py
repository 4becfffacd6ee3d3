"""The part of `mmd3 run --until-settled` that goes from one look to the next."""

import math
from collections.abc import Mapping, Sequence

from mmd3_assets.files.figures import interval, points
from mmd3_assets.gate.result import Result, urgency
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.overrides import PolicyOverrides
from mmd3_assets.pipeline.plan import PREDICTIONS, Step
from mmd3_assets.pipeline.settling import first_steps, is_blocked, next_step, results_so_far
from mmd3_assets.pipeline.workspace import Workspace
from mmd3_assets.process.progress import LOGGER, noting
from mmd3_assets.runner.runner import Runner


def settle(
    runner: Runner,
    version: ModelVersion,
    problems: Mapping[str, Sequence[str]],
    overrides: PolicyOverrides,
) -> None:
    """Ask a model that has had its first look until it is settled. `problems` is by corpus."""
    steps: dict[str, list[Step]] = {name: [] for name in problems}
    results: dict[str, Result] = {}
    going = set(problems)  # The corpora on which nothing has failed.

    def look(work: Workspace) -> Workspace:
        if work.name in steps:
            going.remove(work.name)
            place = f" on {work.corpus.title}" if runner.suite else ""
            with noting(place, _widest_gap(results.get(work.name))):
                if _completes(runner, work, version, problems[work.name], steps[work.name]):
                    going.add(work.name)
        return work

    while steps:
        works = runner.each(look)
        signed_off = runner.suite.sign_offs.models() if runner.suite else ()
        results = results_so_far(works, version, signed_off, overrides)
        steps = {}
        for work in works:
            result = results.get(work.name)
            if result and work.name in going and not is_blocked(results):
                step = next_step(work, version, problems[work.name], result)
                steps |= {work.name: [step]} if step else {}
                if step and work.is_on_workers:  # Their bars know nothing of the gap.
                    LOGGER.info("%s: %s", version.name, _widest_gap(result))


def _completes(
    runner: Runner,
    work: Workspace,
    version: ModelVersion,
    problems: Sequence[str],
    steps: Sequence[Step],
) -> bool:
    """Take a look, and ask again for what failed while that helps. No other item can stand in."""
    failed_before = math.inf
    while True:
        runner.complete(steps)
        failed = runner.grade(work)
        failed += sum(PREDICTIONS.can_retry(work, (version.id, problem)) for problem in problems)
        if not failed or failed >= failed_before:
            return not failed
        failed_before = failed
        steps = first_steps(work, version, problems)


def _widest_gap(result: Result | None) -> str:
    """The gap that is furthest from being settled, with its 95% interval."""
    gaps = (gap for gap in (result.of_kind("gap") if result else ()) if gap.is_whole and gap.n)
    gap = max(gaps, key=urgency, default=None)
    if gap is None:
        return ""
    bounds = interval(gap.low, gap.high, signed=True)
    return f"{gap.slice.subset} {points(gap.gap)} {bounds} after {gap.n:,}"
