"""Which stages are due. The command line and the sensors both work from this."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from mmd3_assets.benchmark.bench import Bench, Partition, problems_of
from mmd3_assets.benchmark.graph import (
    ADAPTERS,
    PREDICTIONS,
    QUESTIONS,
    RESULTS,
    REWRITES,
    SPLITS,
    SUMMARIES,
    TUNED_PREDICTIONS,
    corpus_stages,
)
from mmd3_assets.benchmark.stage import Stage
from mmd3_assets.models.registry import partition_key

IsDone = Callable[[Stage, Partition], bool]


@dataclass(frozen=True)
class Step:
    """Stages that share their partitions, and so can be one run."""

    stages: tuple[Stage, ...]
    partitions: list[Partition]


def data_steps(
    bench: Bench, rewrites: Collection[str] = (), *, ask_models: bool = True
) -> Iterator[Step]:
    """All that comes before the models, with these rewrites and those that were built before.

    Without `ask_models`, a rewrite that a model makes stays as it is, since that can cost money.
    """
    held = [name for name, rewrite in bench.rewrites.items() if rewrite.model and not ask_models]
    kept = {*bench.built_subsets(), *set(rewrites).difference(held)}
    subsets = [subset for subset in bench.subsets if subset in kept]
    yield Step(corpus_stages(bench.corpus), [(s,) for s in subsets if s not in bench.rewrites])
    yield Step((REWRITES,), [(s,) for s in subsets if s in bench.rewrites and s not in held])
    yield Step((SPLITS,), [(s,) for s in subsets])
    yield Step(SUMMARIES, [()])
    yield Step((QUESTIONS,), [(problem,) for problem in problems_of(subsets)])


def prediction_step(model: str, problems: Sequence[str]) -> Step:
    return Step((PREDICTIONS,), [(partition_key(model), problem) for problem in problems])


def tuning_steps(model: str, problems: Sequence[str]) -> list[Step]:
    """All training comes first, so that the base is then loaded once for every adapter."""
    cells: list[Partition] = [(partition_key(model), problem) for problem in problems]
    return [Step((ADAPTERS,), cells), Step((TUNED_PREDICTIONS,), cells)]


def result_step() -> Step:
    return Step(RESULTS, [()])


def due(step: Step, is_done: IsDone) -> Step | None:
    """The step's stale stages with those that follow from them. Ask once the last step has run."""
    stages: dict[str, Stage] = {}
    partitions = []
    for partition in step.partitions:
        stale: set[str] = set()
        for stage in step.stages:
            if stale.intersection(stage.after) or not is_done(stage, partition):
                stale.add(stage.name)
                stages[stage.name] = stage
        if stale:
            partitions.append(partition)
    ordered = tuple(stage for stage in step.stages if stage.name in stages)
    return Step(ordered, partitions) if partitions else None
