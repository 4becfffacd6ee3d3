"""The items that one adapter learns from, and the requests that they become."""

from dataclasses import dataclass

import pandas as pd

from mmd3_assets.checks.tuning import copies_of_tests, originals_of
from mmd3_assets.models.registry import ModelVersion
from mmd3_assets.pipeline.stages.questions import read_problem
from mmd3_assets.pipeline.workspace import Workspace, members, problem_key, split_problem
from mmd3_assets.settings.tuning import Recipe
from mmd3_assets.tuning.adapters import Example, TrainingData


@dataclass(frozen=True)
class TrainingSet:
    items: pd.DataFrame  # With `use`: "train", or "stop" for those that only choose the epoch.
    data: TrainingData
    copies: int  # Items that were left out for repeating a test item.


def training_set(
    work: Workspace, version: ModelVersion, recipe: Recipe, problem: str, items: pd.DataFrame
) -> TrainingSet:
    """`items` is the whole corpus. No scope applies: a limit leaves training alone."""
    task, tuned_on = split_problem(problem)
    uses = dict.fromkeys(recipe.trained_splits, "train")
    if version.kind == "hf":
        uses.setdefault("valid", "stop")
    offered = items[items["subset"].isin(members(tuned_on)) & items["split"].isin(list(uses))]
    copies = copies_of_tests(items)
    is_original = pd.array([item not in copies for item in originals_of(offered)], dtype=bool)
    used = offered[is_original].sort_values(["subset", "clip_id"])
    used = used.assign(use=used["split"].map(uses))
    own = version.protocol.candidates == "own"
    candidates = {
        subset: read_problem(work, problem_key(task, subset), own_candidates=own).candidates
        for subset in members(tuned_on)
    }

    def examples(use: str) -> list[Example]:
        return [
            (task.request(version, item.text, candidates[item.subset]), item.target)
            for item in used[used["use"] == use].itertuples()
        ]

    data = TrainingData(examples("train"), examples("stop"))
    return TrainingSet(used, data, copies=len(offered) - len(used))
