"""A corpus's stages in order, and which are due. Commands and sensors both work from this."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from itertools import groupby
from typing import Any

from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.files.frames import grouped
from mmd3_assets.models.registry import Registry
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.stage import BaseStage, Reads, Stage, own_stages
from mmd3_assets.pipeline.stages.adapters import Adapters
from mmd3_assets.pipeline.stages.grades import Grades
from mmd3_assets.pipeline.stages.predictions import Predictions
from mmd3_assets.pipeline.stages.questions import Candidates, Order, Questions
from mmd3_assets.pipeline.stages.report import Report
from mmd3_assets.pipeline.stages.results import EDITS, Gaps, Gate, Metrics
from mmd3_assets.pipeline.stages.scores import Scores
from mmd3_assets.pipeline.stages.tuned_predictions import TunedPredictions
from mmd3_assets.pipeline.workspace import (
    CELL_AXES,
    Partition,
    Table,
    TableGroup,
    Workspace,
    problems_of,
)

IsDone = Callable[[TableGroup, BaseStage[Any], Partition], bool]

PREDICTIONS = Predictions()
ADAPTERS = Adapters()
TUNED_PREDICTIONS = TunedPredictions()
GRADES = Grades()


@dataclass(frozen=True)
class Step:
    """Stages that share their partitions, and so can be one run."""

    work: TableGroup
    stages: tuple[BaseStage[Any], ...]
    partitions: list[Partition]

    @property
    def tables(self) -> list[Table]:
        return [(stage.name, *partition) for stage in self.stages for partition in self.partitions]


def stages_of(corpus: Corpus) -> list[Stage]:
    """A corpus's own stages and the shared ones, each after all that it reads."""
    declared = own_stages(corpus)
    with_edits = [s for s in declared if any(export.name == EDITS for export in s.exports)]
    gaps = Gaps(*(Reads(type(stage)) for stage in with_edits))
    report = Report(*(Reads(type(stage)) for stage in declared if stage.checks or stage.exports))
    asking = (Candidates(), Order(), Questions(), PREDICTIONS, ADAPTERS, TUNED_PREDICTIONS)
    judging = (GRADES,) if corpus.judge else ()
    results = (Scores(), Metrics(), gaps, Gate(), report)
    stages = {stage.name: stage for stage in (*declared, *asking, *judging, *results)}
    graph = {name: _read_by(stage) & stages.keys() for name, stage in stages.items()}
    return [stages[name] for name in TopologicalSorter(graph).static_order()]


def data_steps(
    work: Workspace, rewrites: Collection[str] = (), *, ask_models: bool = True
) -> Iterator[Step]:
    """All that comes before the models, with these rewrites and those that are in use.

    Without `ask_models`, a rewrite that a model makes stays as it is, since that can cost money.
    """
    held = [name for name, rewrite in work.rewrites.items() if rewrite.model and not ask_models]
    controls = work.partitions.controls
    kept = {
        *work.built_subsets(),
        *{*rewrites, *work.corpus.asked_rewrites}.difference(held, controls),
    }
    kept.update(control for control, rewrite in controls.items() if rewrite in kept)
    subsets = [subset for subset in work.subsets if subset in kept]
    keys = {
        "given": [subset for subset in subsets if subset in work.corpus.subsets],
        "derived": [subset for subset in subsets if subset in work.rewrites and subset not in held],
        "subset": subsets,
        "problem": problems_of(subsets, work.corpus.tasks),
    }
    of_answers = resting_on_answers(work.corpus)
    stages = (stage for stage in stages_of(work.corpus) if stage.name not in of_answers)
    for axis, alike in groupby(stages, lambda stage: stage.axis):
        yield Step(work, tuple(alike), [()] if axis == "none" else [(key,) for key in keys[axis]])


def model_step(
    work: Workspace, stage: Stage, version: ModelVersion, problems: Sequence[str]
) -> Step:
    return Step(work, (stage,), [(version.id, problem) for problem in problems])


def grading_steps(work: Workspace) -> list[Step]:
    """One for each model that has replies, the newest first. Baselines need grades too."""
    cells = grouped(work.in_use(Predictions) if work.corpus.judge else (), lambda cell: cell[0])
    newest_first = reversed(Registry(work.store).by_id())
    return [Step(work, (GRADES,), cells[model]) for model in newest_first if model in cells]


def result_step(work: Workspace) -> Step:
    of_answers = resting_on_answers(work.corpus).values()
    return Step(work, tuple(stage for stage in of_answers if stage.axis == "none"), [()])


def due(step: Step, is_done: IsDone) -> Step | None:
    """The step's stale stages with those that follow from them. Ask once the last step has run."""
    names: set[str] = set()
    partitions = []
    for partition in step.partitions:
        stale: set[str] = set()
        for stage in step.stages:
            if stale & _read_by(stage) or not is_done(step.work, stage, partition):
                stale.add(stage.name)
        if stale:
            names |= stale
            partitions.append(partition)
    if not partitions:
        return None
    return Step(step.work, tuple(stage for stage in step.stages if stage.name in names), partitions)


def stale_rewrites(work: Workspace, subsets: Iterable[str]) -> list[str]:
    """Of those that a model makes."""
    stages = [stage for stage in own_stages(work.corpus) if stage.axis == "derived"]
    by_model = (name for name in subsets if name in work.rewrites and work.rewrites[name].model)
    return [name for name in by_model if not all(s.is_fresh(work, (name,)) for s in stages)]


def _read_by(stage: BaseStage[Any]) -> set[str]:
    return {reads.stage.name for reads in stage.reads}


def resting_on_answers(corpus: Corpus) -> dict[str, Stage]:
    resting: dict[str, Stage] = {}
    for stage in stages_of(corpus):
        if stage.axis in CELL_AXES or _read_by(stage) & resting.keys():
            resting[stage.name] = stage
    return resting
