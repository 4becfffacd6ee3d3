"""Whether Dagster has heard of a stored table. A killed run can store one and never report it."""

from datetime import datetime

import dagster as dg

from mmd3_assets.benchmark.bench import Bench, Partition
from mmd3_assets.benchmark.stage import Stage
from mmd3_assets.defs.assets import asset_key
from mmd3_assets.defs.partitions import dagster_key
from mmd3_assets.defs.recovery import was_reported


def is_reported(
    instance: dg.DagsterInstance, bench: Bench, stage: Stage, partition: Partition
) -> bool:
    written = datetime.fromisoformat(bench.required(stage.name, *partition).written_at).timestamp()
    return was_reported(instance, asset_key(bench.corpus, stage), dagster_key(partition), written)
