"""The items that an adapter learns from, or has learnt from, and who spoke them."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from mmd3_assets.checks.tuning import (
    copies_of_tests,
    originals_of,
    unpunctuated,
    with_other_wordings,
)
from mmd3_assets.errors import InputError
from mmd3_assets.models.providers import provider_of
from mmd3_assets.models.revisions import pinned_folder
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.stage import Items
from mmd3_assets.pipeline.stages.questions import read_problem
from mmd3_assets.pipeline.workspace import Workspace, problem_key, split_problem
from mmd3_assets.settings.models import Recipe
from mmd3_assets.stats.subsets import origins_of
from mmd3_assets.storage import Store
from mmd3_assets.storage.atomic import AnyPath, children, content_of
from mmd3_assets.storage.hashing import file_digest, fingerprint, seeded_fraction
from mmd3_assets.storage.records import as_object
from mmd3_assets.tasks.answers import normalise
from mmd3_assets.tasks.chats import shown_chats
from mmd3_assets.tasks.task import Task
from mmd3_assets.tuning.adapters import (
    LEARNT,
    RECORD,
    WEIGHTS,
    Example,
    StoredAdapter,
    Tie,
    TrainingData,
    adapter_key,
)
from mmd3_assets.vocabulary import members

SPEAKERS = "speakers"  # The part of an items table that says who spoke in each cluster.
UNUSED = "unused"  # The split of an item that is neither trained on nor tested.


def holds_out_speakers(work: Workspace, version: ModelVersion) -> bool:
    """Not under the paper's protocol, or on a labelled corpus, which brings its own splits."""
    return work.corpus.has_shared_targets and version.protocol.candidates != "own"


def circles_of(work: Workspace, items: pd.DataFrame) -> pd.Series:
    """A name for each item, shared by all that a chain of common speakers links.

    Where the speakers are unknown a cluster is a circle, and an item with no cluster is alone.
    """
    from scipy.cluster.hierarchy import DisjointSet  # Slow to import, and only tuning needs it.

    linked = DisjointSet(items["cluster"].unique())
    first_cluster: dict[str, str] = {}
    for (subset,) in work.in_use(Items):
        if SPEAKERS in work.required(Items.name, subset).parts:
            for row in work.read(Items.name, subset, part=SPEAKERS).itertuples():
                if row.cluster and row.cluster in linked:
                    linked.merge(row.cluster, first_cluster.setdefault(row.speaker, row.cluster))
    names = {cluster: min(circle) for circle in linked.subsets() for cluster in circle}
    alone = origins_of(items) + " " + items["clip_id"]
    return items["cluster"].map(names).where(items["cluster"] != "", alone)


def split_by_speaker(items: pd.DataFrame, circles: pd.Series, seed: int) -> pd.DataFrame:
    """The items with new splits: whole circles to train on, and the others' test items to test.

    Test items stay test items, so the untuned model has answered them too.
    """
    is_test = items["split"] == "test"
    if not circles[is_test].isin(circles[~is_test]).any():
        return items
    native = items[items["source"] == ""]
    taught = [
        circle
        for _, rows in native.groupby("subset")
        for circle in _circles_to_teach(rows, circles[rows.index], seed)
    ]
    splits = items["split"].where(is_test, UNUSED)
    origins = origins_of(items)
    for subset, rows in native.groupby("subset"):
        ids = sorted(
            rows.loc[circles[rows.index].isin(taught), "clip_id"],
            key=lambda clip_id: seeded_fraction(seed, "valid", clip_id),
        )
        valid_share = rows["split"].eq("valid").sum() / max(rows["split"].ne("test").sum(), 1)
        is_taught = (origins == subset) & circles.isin(taught)
        splits[is_taught] = "train"
        splits[is_taught & items["clip_id"].isin(ids[: int(valid_share * len(ids))])] = "valid"
    return items.assign(split=splits)


def _circles_to_teach(rows: pd.DataFrame, circles: pd.Series, seed: int) -> list[str]:
    """The smallest, up to about as many items as train and valid have. One is always left."""
    wanted, sizes = (rows["split"] != "test").sum(), circles.value_counts().to_dict()
    ordered = sorted(sizes, key=lambda name: (sizes[name], seeded_fraction(seed, "circle", name)))
    chosen, total = [], 0
    for circle in ordered[:-1] if wanted else ():
        if total and total + sizes[circle] / 2 > wanted:
            break
        chosen.append(str(circle))
        total += sizes[circle]
    return chosen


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
    cell = work.manifest("adapters", version.id, problem)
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
    taught = [subset for subset in members(tuned_on) if subset not in work.corpus.controls]
    offered = items[items["subset"].isin(taught) & items["split"].isin(list(uses))]
    copies = copies_of_tests(items)
    is_original = pd.array([item not in copies for item in originals_of(offered)], dtype=bool)
    used = offered[is_original].sort_values(["subset", "clip_id"])
    used = used.assign(use=used["split"].map(uses))
    is_own = version.protocol.candidates == "own"
    problems = [
        read_problem(work, problem_key(task, subset), own_candidates=is_own)
        for subset in members(tuned_on)
    ]
    asked = pd.concat(member.items for member in problems)[["subset", "clip_id", "offered"]]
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
    """Of each text and its options, however it is typed. Another file may rename the labels."""
    return _digests(unpunctuated(shown_chats(items["text"])), items)


def _digests(texts: pd.Series, items: pd.DataFrame) -> pd.Series:
    asked = texts + " " + items.get("choices", "")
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


def training_record(store: Store, version: ModelVersion) -> dict[str, Any] | None:
    """mmd3's record of the training, with the digests under `learnt`; None for an outside adapter.

    It is kept in the store, since the answers outlast the folder.
    """
    records = store.records("own_adapters")
    kept = records.get(version.adapter_revision)
    if kept and kept["learnt"]:
        return kept
    try:
        folder = pinned_folder(Path(version.adapter), version.adapter_revision)
    except InputError:
        return kept
    record = _record_in(folder)
    if not (record and record["learnt"]):
        record = _record_of_same_weights(store, folder) or record
    if record and record != kept:
        with suppress(OSError):  # Whoever may only read the store finds the same each time.
            records.put(version.adapter_revision, record)
    return record


def seen_items(
    work: Workspace, version: ModelVersion, task: Task, items: pd.DataFrame
) -> pd.DataFrame:
    """The items that a user's adapter learnt, or whose speakers it did. All, if that is lost."""
    record = training_record(work.store, version)
    if record is None:
        return items[:0]
    learnt = record["learnt"] or _learnt_here(work, version, task, items, record)
    if not learnt:
        return items
    is_seen = text_digests(items).isin(learnt["texts"])
    for texts in (shown_chats(items["text"]), items["text"]):  # As stored adapters have them.
        is_seen |= _digests(texts, items).isin(learnt["texts"])
    if holds_out_speakers(work, version):
        circles = circles_of(work, items)
        is_seen |= cluster_digests(items).isin(learnt["clusters"]) & (items["cluster"] != "")
        is_seen = circles.isin(circles[is_seen])
    return with_other_wordings(items[is_seen], items)


def _record_in(folder: AnyPath) -> dict[str, Any] | None:
    record, learnt = (content_of(folder / name) for name in (RECORD, LEARNT))
    if record is None and learnt is None:
        return None
    return {**(as_object(record) or {}), "learnt": as_object(learnt)}


def _record_of_same_weights(store: Store, folder: Path) -> dict[str, Any] | None:
    """For a copy of PEFT's own two files alone."""
    if not (folder / WEIGHTS).is_file():
        return None
    digest = file_digest(folder / WEIGHTS)
    for stored in children(store.file("adapters")):
        record = as_object(content_of(stored / RECORD)) or {}
        if record.get("files", {}).get(WEIGHTS) == digest:
            return _record_in(stored)
    return None


def _learnt_here(
    work: Workspace, version: ModelVersion, task: Task, items: pd.DataFrame, record: dict[str, Any]
) -> dict[str, list[str]] | None:
    """A folder without digests still tells whether this corpus's training data is what it had."""
    tuned_on = record.get("tuned_on")
    if not tuned_on or not set(members(tuned_on)) <= set(work.built_subsets()):
        return None
    recipe = Recipe.model_validate(record["recipe"])
    training = training_set_of(work, version, recipe, problem_key(task, tuned_on), items)
    is_same = training.data.fingerprint == record["data_fingerprint"]
    return digests_of(training.items, items) if is_same else None
