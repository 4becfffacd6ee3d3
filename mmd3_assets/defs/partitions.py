"""The partitions of each stage, and how they map to those of the stages before it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import dagster as dg

from mmd3_assets.benchmark.bench import Partition, problems_of, rewrites_of, subsets_of
from mmd3_assets.benchmark.pools import tunable
from mmd3_assets.benchmark.stage import Axis, Stage
from mmd3_assets.corpus.sources import Corpus
from mmd3_assets.models.registry import Registry, partition_key
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage import Store
from mmd3_assets.vocabulary import subset_order

MODELS = dg.DynamicPartitionsDefinition(name="mmd3_models")
RANGE_START = "dagster/asset_partition_range_start"
RANGE_END = "dagster/asset_partition_range_end"


@dataclass(frozen=True)
class Partitioning:
    corpus: Corpus
    settings: Settings

    @cached_property
    def keys(self) -> dict[Axis, list[str]]:
        """For a cell, the keys of its problem."""
        subsets = subsets_of(self.corpus, self.settings)
        return {
            "given": sorted(self.corpus.subsets, key=subset_order),
            "derived": list(rewrites_of(self.corpus, self.settings)),
            "subset": subsets,
            "problem": problems_of(subsets),
            "cell": problems_of(subsets),
            "tuned_cell": problems_of(tunable(subsets, self.settings)),
        }

    def definition(self, axis: Axis) -> dg.PartitionsDefinition[str] | None:
        if axis == "none":
            return None
        static = dg.StaticPartitionsDefinition(self.keys[axis])
        if axis in ("cell", "tuned_cell"):
            return dg.MultiPartitionsDefinition({"model": MODELS, "problem": static})
        return static

    def mapping(self, upstream: Stage, stage: Stage) -> dg.PartitionMapping | None:
        """None where Dagster's default is right: the same partition, or all of them."""
        if (upstream.axis, stage.axis) == ("given", "derived"):
            rewrites = rewrites_of(self.corpus, self.settings).items()
            pairs = [(rewrite.source, name) for name, rewrite in rewrites]
        elif stage.axis == "subset":
            pairs = [(subset, subset) for subset in self.keys[upstream.axis]]
        elif (upstream.axis, stage.axis) == ("subset", "problem"):
            pairs = [(s, problem) for s in self.keys["subset"] for problem in problems_of([s])]
        else:
            return None
        downstream: dict[str, list[str]] = {}
        for source, target in pairs:
            downstream.setdefault(source, []).append(target)
        return dg.StaticPartitionMapping(downstream)

    def ranges(self, axis: Axis, partitions: Sequence[Partition]) -> Iterator[list[Partition]]:
        """Unbroken ranges, since a run takes every partition between its first and its last."""
        if axis == "none":
            yield [()]
            return
        position = {key: index for index, key in enumerate(self.keys[axis])}
        ordered = sorted(partitions, key=lambda p: (p[:-1], position[p[-1]]))
        for _, run in groupby(enumerate(ordered), lambda e: (e[1][:-1], position[e[1][-1]] - e[0])):
            yield [partition for _, partition in run]


def dagster_key(partition: Partition) -> str:
    return "|".join(partition)


def partition_of(key: str) -> Partition:
    return tuple(key.split("|"))


def range_tags(partitions: Sequence[Partition]) -> dict[str, str]:
    if partitions == [()]:
        return {}
    return {RANGE_START: dagster_key(partitions[0]), RANGE_END: dagster_key(partitions[-1])}


def sync_model_partitions(instance: dg.DagsterInstance, store: Store) -> None:
    """The registry is the truth, and the instance's partitions follow it."""
    name = str(MODELS.name)
    wanted = list(map(partition_key, Registry(store).all()))
    present = instance.get_dynamic_partitions(name)
    if missing := [key for key in wanted if key not in present]:
        instance.add_dynamic_partitions(name, missing)
    for key in set(present) - set(map(partition_key, Registry(store).all())):
        instance.delete_dynamic_partition(name, key)
