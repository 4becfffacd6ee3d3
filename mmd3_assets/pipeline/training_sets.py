"""The items that one adapter learns from, and the requests that they become."""

from dataclasses import dataclass

import pandas as pd

from mmd3_assets.checks.tuning import copies_of_tests, originals_of, with_other_wordings
from mmd3_assets.hashing import fingerprint
from mmd3_assets.models.providers import provider_of
from mmd3_assets.models.registry import partition_key
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.speakers import circles_of, holds_out_speakers, split_by_speaker
from mmd3_assets.pipeline.stages.questions import read_problem
from mmd3_assets.pipeline.workspace import Workspace, problem_key, split_problem
from mmd3_assets.settings.tuning import Recipe
from mmd3_assets.tasks.answers import normalise
from mmd3_assets.tasks.task import Task
from mmd3_assets.tuning.adapters import Example, StoredAdapter, Tie, TrainingData, adapter_key
from mmd3_assets.vocabulary import members


@dataclass(frozen=True)
class TrainingSet:
    items: pd.DataFrame  # With `use`: "train", or "stop" for those that only choose the epoch.
    data: TrainingData
    copies: int  # Items that were left out for repeating a test item.
    corpus: pd.DataFrame  # Every item, in the split that it has for this training.


def training_set(
    work: Workspace, version: ModelVersion, recipe: Recipe, problem: str, items: pd.DataFrame
) -> TrainingSet:
    """`items` is the whole corpus. No scope applies: a limit leaves training alone."""
    as_split = training_set_of(work, version, recipe, problem, items)
    if not holds_out_speakers(work, version) or _is_trained(work, version, problem, as_split.data):
        return as_split
    by_speaker = split_by_speaker(items, circles_of(work, items), work.settings.data.seed)
    return training_set_of(work, version, recipe, problem, by_speaker)


def _is_trained(work: Workspace, version: ModelVersion, problem: str, data: TrainingData) -> bool:
    """A stored adapter keeps its data, even where it shares speakers with the test items."""
    cell = work.manifest("adapters", partition_key(version.name), problem)
    if cell and "data" in cell.info["notes"]:
        return bool(cell.info["notes"]["data"] == data.fingerprint)
    return stored_adapter(work, version, data).record() is not None


def stored_adapter(work: Workspace, version: ModelVersion, data: TrainingData) -> StoredAdapter:
    key = adapter_key(version, work.settings.hardware, data.fingerprint)
    return StoredAdapter.for_key(work.store, key)


def training_set_of(
    work: Workspace, version: ModelVersion, recipe: Recipe, problem: str, items: pd.DataFrame
) -> TrainingSet:
    """By the splits that `items` has."""
    task, tuned_on = split_problem(problem)
    uses = dict.fromkeys(recipe.trained_splits, "train")
    if provider_of(version).takes_adapters:
        uses.setdefault("valid", "stop")
    offered = items[items["subset"].isin(members(tuned_on)) & items["split"].isin(list(uses))]
    copies = copies_of_tests(items)
    is_original = pd.array([item not in copies for item in originals_of(offered)], dtype=bool)
    used = offered[is_original].sort_values(["subset", "clip_id"])
    used = used.assign(use=used["split"].map(uses))
    own = version.protocol.candidates == "own"
    problems = [
        read_problem(work, problem_key(task, subset), own_candidates=own)
        for subset in members(tuned_on)
    ]
    asked = pd.concat(one.items for one in problems)[["subset", "clip_id", "offered"]]
    used = used.merge(asked, how="inner", on=["subset", "clip_id"])

    def examples(use: str) -> list[Example]:
        rows = used[used["use"] == use]
        requests = problems[0].requests(version, rows)
        said = zip(requests, rows["target"], rows["offered"], strict=True)
        return [(request, task.reply_to(version, request, *rest)) for request, *rest in said]

    trained = used[used["use"] == "train"]
    ties = _ties(work, task, trained, work.reference(items)) if recipe.pull else ()
    data = TrainingData(examples("train"), examples("stop"), ties)
    return TrainingSet(used, data, len(offered) - int(is_original.sum()), items)


def digests_of(used: pd.DataFrame, items: pd.DataFrame) -> dict[str, list[str]]:
    """What tells the used items again in any corpus, under other ids or in another wording."""
    return {
        "texts": sorted(set(text_digests(with_other_wordings(used, items)))),
        "clusters": sorted(set(cluster_digests(used))),
    }


def text_digests(items: pd.DataFrame) -> pd.Series:
    """Of each text and its options, in any case or spacing. Another file may rename the labels."""
    asked = items["text"] + " " + items.get("choices", "")
    return asked.map(lambda text: fingerprint(text.casefold().split())[:16])


def cluster_digests(items: pd.DataFrame) -> pd.Series:
    return items["cluster"].map(lambda cluster: fingerprint(cluster)[:16])


def _ties(work: Workspace, task: Task, items: pd.DataFrame, reference: str) -> list[Tie]:
    by_target = task.has_labels or work.corpus.has_shared_targets
    return [
        Tie(subset == reference, " ".join(original), normalise(target) * by_target)
        for subset, original, target in zip(
            items["subset"], originals_of(items), items["target"], strict=True
        )
    ]
