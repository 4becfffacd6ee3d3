"""Which items share a speaker, and a split for tuning in which no speaker is on both sides."""

import pandas as pd

from mmd3_assets.hashing import seeded_fraction
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.stage import Items
from mmd3_assets.pipeline.workspace import Workspace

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
    alone = items["source"].where(items["source"] != "", items["subset"]) + " " + items["clip_id"]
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
        for _, own in native.groupby("subset")
        for circle in _circles_to_teach(own, circles[own.index], seed)
    ]
    splits = items["split"].where(is_test, UNUSED)
    origins = items["source"].where(items["source"] != "", items["subset"])
    for subset, own in native.groupby("subset"):
        ids = sorted(
            own.loc[circles[own.index].isin(taught), "clip_id"],
            key=lambda clip_id: seeded_fraction(seed, "valid", clip_id),
        )
        valid_share = own["split"].eq("valid").sum() / max(own["split"].ne("test").sum(), 1)
        is_taught = (origins == subset) & circles.isin(taught)
        splits[is_taught] = "train"
        splits[is_taught & items["clip_id"].isin(ids[: int(valid_share * len(ids))])] = "valid"
    return items.assign(split=splits)


def _circles_to_teach(own: pd.DataFrame, circles: pd.Series, seed: int) -> list[str]:
    """The smallest, up to about as many items as train and valid have. One is always left."""
    wanted, sizes = (own["split"] != "test").sum(), circles.value_counts().to_dict()
    ordered = sorted(sizes, key=lambda name: (sizes[name], seeded_fraction(seed, "circle", name)))
    chosen, total = [], 0
    for circle in ordered[:-1] if wanted else ():
        if total and total + sizes[circle] / 2 > wanted:
            break
        chosen.append(str(circle))
        total += sizes[circle]
    return chosen
