"""The ops behind an asset that asks models.

A pool belongs to an op, so `route` sends each model to the op of the pool that it needs. Beside
workers, it first hands out shares of the work.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from typing import Any

import dagster as dg

from mmd3_assets.defs.partitions import PartitionKeys, partitions_of, register_typed
from mmd3_assets.defs.runtime.instance import api_slots
from mmd3_assets.defs.runtime.op_context import RESOURCE_KEYS
from mmd3_assets.defs.runtime.recovery import process_of
from mmd3_assets.defs.runtime.turns import claim_slots, release_models, wait_for_models
from mmd3_assets.defs.tags import BACKFILL, SENSOR
from mmd3_assets.files.frames import grouped
from mmd3_assets.models.providers import provider_of
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.models import version_at
from mmd3_assets.pipeline.plan import ADAPTERS, GRADES
from mmd3_assets.pipeline.recipients import note_recipients
from mmd3_assets.pipeline.shares import Share, asked_by, by_turn, do_share, shares_of
from mmd3_assets.pipeline.stage import Stage
from mmd3_assets.pipeline.workspace import Partition, Workspace
from mmd3_assets.process.interrupts import Job, raise_first, side_by_side
from mmd3_assets.resources.gpu import GPU_POOL
from mmd3_assets.resources.hosted import API_POOL

_Context = dg.AssetExecutionContext
_UNPOOLED = "unpooled"
# In a run of two such assets, the slot that one has claimed is used before the other claims one.
_LAST = {"dagster/priority": "-1", "dagster-celery/priority": "0"}
_COMPOSING = threading.Lock()  # Dagster has one stack for the graphs of all threads.
_POOLS = (GPU_POOL, API_POOL, _UNPOOLED)


@dataclass(frozen=True)
class CellGraph:
    name: str
    stage: Stage
    open: Callable[[_Context], AbstractContextManager[Workspace]]
    announce: Callable[[_Context, Workspace], Iterator[Any]]
    has_workers: bool

    def build(self, inputs: Sequence[str], outputs: Sequence[str]) -> dg.GraphDefinition:
        with _COMPOSING:
            return self._compose(inputs, outputs)

    def _compose(self, inputs: Sequence[str], outputs: Sequence[str]) -> dg.GraphDefinition:
        shared = (GPU_POOL, API_POOL) if self.has_workers else ()
        signals: dict[str, Any] = {pool: dg.Out(dg.Nothing, is_required=False) for pool in _POOLS}
        signals |= {f"{pool}_shares": dg.DynamicOut(dg.Nothing) for pool in shared}

        @self._op("route", inputs, signals)
        def route(context: _Context) -> Iterator[Any]:
            with self.open(context) as work:
                routed = list(self._route(context, work))
            yield from routed

        @self._op("record", ["start"], {output: dg.Out(dg.Nothing) for output in outputs})
        def record(context: _Context) -> Iterator[Any]:
            release_models(context, self.name)
            with self.open(context) as work:
                yield from self.announce(context, work)

        @dg.graph(
            name=self.name,
            ins={name: dg.GraphIn() for name in inputs},
            out={output: dg.GraphOut() for output in outputs},
        )
        def graph(**read: Any) -> Any:
            routes = dict(zip(signals, route(**read), strict=True))
            ends = []
            for pool in _POOLS:
                after = {"start": routes[pool]}
                if pool in shared:
                    after["shares"] = routes[f"{pool}_shares"].map(self._share_op(pool)).collect()
                ends.append(self._ensure_op(pool, list(after))(**after))
            made = record(start=ends)
            return dict(zip(outputs, made, strict=True)) if len(outputs) > 1 else made

        return graph

    def _route(self, context: _Context, work: Workspace) -> Iterator[Any]:
        # A run may come before the sensor has seen a key that was just typed.
        unknown = set(map(PartitionKeys(work.store).unknown_model, context.partition_keys))
        for typed in sorted(unknown - {""}):
            register_typed(typed, work.settings, work.store)
        if self.stage.name != GRADES.name:
            note_recipients(work, _named_by(context, work))
        cells = _cells_by_pool(context, work, self.stage)
        pooled = {pool: alike for pool, alike in cells.items() if pool != _UNPOOLED}
        run = context.instance.get_run_by_id(context.run.run_id)
        if pooled and run and process_of(run):  # Otherwise a host's executor leads it.
            turns = [turn for alike in pooled.values() for turn in by_turn(work, self.stage, alike)]
            wait_for_models(context, self.name, turns, on_worker=work.is_on_workers)
            if work.is_on_workers:
                yield from self._shares(work, pooled)
            else:
                claim_slots(context, {pool: f"{self.name}.{self.name}__{pool}" for pool in pooled})
        yield from (dg.Output(None, pool) for pool in cells)

    def _shares(self, work: Workspace, cells: dict[str, list[Partition]]) -> Iterator[Any]:
        from mmd3_assets.defs.runtime.cluster import Broker

        with Broker.open(work.settings.cluster) as broker:
            workers = {pool: broker.workers(pool) for pool in cells}
        for pool, alike in cells.items():
            for share in shares_of(work, self.stage, alike, workers[pool]):
                yield dg.DynamicOutput(None, share.key, f"{pool}_shares")

    def _share_op(self, pool: str) -> dg.OpDefinition:
        @self._op(f"{pool}_share", ["start"], dg.Out(dg.Nothing), pool)
        def share(context: _Context) -> None:
            with self.open(context) as work:
                this_share = Share.parse(str(context.op_execution_context.get_mapping_key()))
                do_share(
                    work, self.stage, _cells_by_pool(context, work, self.stage)[pool], this_share
                )

        return share

    def _ensure_op(self, pool: str, inputs: Sequence[str]) -> dg.OpDefinition:
        @self._op(pool, inputs, dg.Out(dg.Nothing), pool)
        def ensure(context: _Context) -> None:
            with self.open(context) as work:
                turns = by_turn(work, self.stage, _cells_by_pool(context, work, self.stage)[pool])
                waits = pool == API_POOL and self.stage.name != ADAPTERS.name
                jobs = [
                    Job(
                        version_at(work.store, cells[0][0]).name,
                        partial(self.stage.ensure, work, cells),
                        waits,
                    )
                    for cells in turns.values()
                ]
                side_by_side(jobs, api_slots(context.instance))
                raise_first(jobs)

        return ensure

    def _op(self, name: str, inputs: Sequence[str], out: Any, pool: str = _UNPOOLED) -> Any:
        tags = {} if pool == _UNPOOLED else {"dagster-celery/queue": pool}
        return dg.op(
            name=f"{self.name}__{name}",
            ins={input_name: dg.In(dg.Nothing) for input_name in inputs},
            out=out,
            pool=None if pool == _UNPOOLED else pool,
            tags=_LAST if name == "route" else tags,
            required_resource_keys=RESOURCE_KEYS,
        )


def _named_by(context: _Context, work: Workspace) -> list[ModelVersion]:
    """The models that somebody picked for this run. Materialize all picks none."""
    tags = context.run.tags
    if SENSOR in tags:
        return []
    if BACKFILL in tags:
        backfill = context.instance.get_backfill(tags[BACKFILL])
        if backfill is None or len(backfill.asset_selection or ()) != 1:
            return []
    models = {cell[0] for cell in partitions_of(context, work.store)}
    return [version_at(work.store, model) for model in sorted(models)]


def _cells_by_pool(context: _Context, work: Workspace, stage: Stage) -> dict[str, list[Partition]]:
    def pool(cell: Partition) -> str:
        provider = provider_of(asked_by(work, stage, cell[0]))
        if not provider.is_asked:
            return _UNPOOLED
        return API_POOL if provider.is_hosted else GPU_POOL

    return grouped(partitions_of(context, work.store), pool)
