"""Each stage of the benchmark as an asset, once for each corpus."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import dagster as dg

from mmd3_assets.benchmark.bench import Bench, Partition
from mmd3_assets.benchmark.graph import all_stages
from mmd3_assets.benchmark.models import version_at
from mmd3_assets.benchmark.stage import Stage
from mmd3_assets.corpus.sources import Corpus
from mmd3_assets.defs.events import NOTHING, announce, check_specs
from mmd3_assets.defs.partitions import Partitioning, dagster_key, partition_of
from mmd3_assets.defs.running import RESOURCE_KEYS, open_bench
from mmd3_assets.resources.gpu import GPU_POOL
from mmd3_assets.resources.hosted import API_POOL
from mmd3_assets.settings.root import Settings
from mmd3_assets.vocabulary import SAMPLE_NOTICE

PREFIX = "mmd3"
_QUEUE_TAG = "dagster-celery/queue"


def asset_key(corpus: Corpus, stage: Stage) -> dg.AssetKey:
    return dg.AssetKey([PREFIX, corpus.name, stage.name])


@dataclass(frozen=True)
class CorpusAssets:
    corpus: Corpus
    settings: Settings

    @cached_property
    def partitioning(self) -> Partitioning:
        return Partitioning(self.corpus, self.settings)

    @cached_property
    def stages(self) -> dict[str, Stage]:
        """A stage with no partition, such as rewriting when none applies, is left out."""
        keys = self.partitioning.keys
        return {s.name: s for s in all_stages(self.corpus) if s.axis == "none" or keys[s.axis]}

    def build(self) -> list[dg.AssetsDefinition]:
        return list(map(self._asset, self.stages.values()))

    def _asset(self, stage: Stage) -> dg.AssetsDefinition:
        key = asset_key(self.corpus, stage)
        partitions = self.partitioning.definition(stage.axis)
        specs = check_specs(key, stage.checks, partitions)
        upstream = [self.stages[name] for name in stage.after if name in self.stages]
        mappings = {
            before.name: mapping
            for before in upstream
            if (mapping := self.partitioning.mapping(before, stage))
        }
        shared: dict[str, Any] = {
            "partitions_def": partitions,
            "group_name": f"{PREFIX}_{self.corpus.name}",
            "check_specs": specs,
            # One run for a range of partitions, so that a model or a parser loads once.
            "backfill_policy": dg.BackfillPolicy.single_run() if partitions else None,
        }
        if stage.axis in ("cell", "tuned_cell"):
            return dg.AssetsDefinition.from_graph(
                self._routed_graph(stage, upstream, specs),
                keys_by_input_name={s.name: asset_key(self.corpus, s) for s in upstream},
                keys_by_output_name={"result": key},
                descriptions_by_output_name={"result": stage.description},
                partition_mappings=mappings,
                **shared,
            )

        @dg.asset(
            key=key,
            description=stage.description,
            deps=[
                dg.AssetDep(asset_key(self.corpus, s), partition_mapping=mappings.get(s.name))
                for s in upstream
            ],
            dagster_type=NOTHING,
            required_resource_keys=RESOURCE_KEYS,
            **shared,
        )
        def table(context: dg.AssetExecutionContext) -> Iterator[Any]:
            with open_bench(context, self.settings, self.corpus) as bench:
                partitions = _partitions(context, stage)
                stage.ensure(bench, partitions)
                yield from self._announce(context, bench, stage)

        return table

    def _routed_graph(
        self, stage: Stage, upstream: Sequence[Stage], specs: Sequence[dg.AssetCheckSpec]
    ) -> dg.GraphDefinition:
        """A pool belongs to an op, so each model's work is sent to the op of the pool it needs."""
        name = asset_key(self.corpus, stage).to_python_identifier()
        outputs = ["result", *(spec.get_python_identifier() for spec in specs)]
        signal = {"start": dg.In(dg.Nothing)}
        pools = (GPU_POOL, API_POOL, "")

        @dg.op(
            name=f"{name}__route",
            ins={before.name: dg.In(dg.Nothing) for before in upstream},
            out={pool or "none": dg.Out(dg.Nothing, is_required=False) for pool in pools},
            required_resource_keys=RESOURCE_KEYS,
        )
        def route(context: dg.AssetExecutionContext) -> Iterator[dg.Output[None]]:
            with open_bench(context, self.settings, self.corpus) as bench:
                needed = {_pool(bench, cell) for cell in _partitions(context, stage)}
            yield from (dg.Output(None, pool or "none") for pool in sorted(needed))

        def worker(pool: str) -> dg.OpDefinition:
            @dg.op(
                name=f"{name}__{pool or 'unpooled'}",
                ins=signal,
                out=dg.Out(dg.Nothing),
                pool=pool or None,
                tags={_QUEUE_TAG: pool} if pool else None,
                required_resource_keys=RESOURCE_KEYS,
            )
            def work(context: dg.AssetExecutionContext) -> None:
                with open_bench(context, self.settings, self.corpus) as bench:
                    cells = _partitions(context, stage)
                    stage.ensure(bench, [c for c in cells if _pool(bench, c) == pool])

            return work

        @dg.op(
            name=f"{name}__record",
            ins=signal,
            out={output: dg.Out(dg.Nothing) for output in outputs},
            required_resource_keys=RESOURCE_KEYS,
        )
        def record(context: dg.AssetExecutionContext) -> Iterator[Any]:
            with open_bench(context, self.settings, self.corpus) as bench:
                yield from self._announce(context, bench, stage)

        workers = {worker(pool): pool or "none" for pool in pools}
        finished = [dg.DependencyDefinition(op.name) for op in workers]
        dependencies: dict[str, dict[str, Any]] = {
            op.name: {"start": dg.DependencyDefinition(route.name, output)}
            for op, output in workers.items()
        }
        dependencies[record.name] = {"start": dg.MultiDependencyDefinition(finished)}
        return dg.GraphDefinition(
            name=name,
            node_defs=[route, *workers, record],
            dependencies=dependencies,
            input_mappings=[i.mapping_to(route.name, i.name) for i in route.input_defs],
            output_mappings=[o.mapping_from(record.name, o.name) for o in record.output_defs],
        )

    def _announce(
        self, context: dg.AssetExecutionContext, bench: Bench, stage: Stage
    ) -> Iterator[Any]:
        manifests = {
            dagster_key(partition): bench.required(stage.name, *partition)
            for partition in _partitions(context, stage)
        }
        return announce(context, manifests, SAMPLE_NOTICE if self.corpus.demonstration else "")


def _partitions(context: dg.AssetExecutionContext, stage: Stage) -> list[Partition]:
    return [()] if stage.axis == "none" else list(map(partition_of, context.partition_keys))


def _pool(bench: Bench, cell: Partition) -> str:
    kind = version_at(bench.store, cell[0]).kind
    return "" if kind == "import" else API_POOL if kind == "openai" else GPU_POOL
