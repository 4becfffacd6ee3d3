"""Each stage as an asset: those of every corpus, and the one of each suite and audit."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any

import dagster as dg

from mmd3_assets.audit.history import AUDITS
from mmd3_assets.corpora.catalogue import offered_corpora, offered_suites, suite_named
from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.defs.cell_graph import CellGraph
from mmd3_assets.defs.events import NOTHING, announce, check_specs, without_api_stage_warnings
from mmd3_assets.defs.links import report_link
from mmd3_assets.defs.partitions import Partitioning, PartitionKeys, partitions_of
from mmd3_assets.defs.runtime.databases import require_cluster
from mmd3_assets.defs.runtime.op_context import (
    ALERTS,
    GPU,
    OPENAI,
    RESOURCE_KEYS,
    STORE,
    open_workspace,
    reporting_to,
    with_resources,
)
from mmd3_assets.defs.runtime.recovery import local_executor
from mmd3_assets.gate.signoffs import SUITES
from mmd3_assets.pipeline.audits import FileAudit, audit_step
from mmd3_assets.pipeline.plan import Step, stages_of
from mmd3_assets.pipeline.stage import BaseStage, Stage
from mmd3_assets.pipeline.stages.report import Report
from mmd3_assets.pipeline.stages.results import Gate
from mmd3_assets.pipeline.suites import Suite, SuiteVerdict, suite_step
from mmd3_assets.pipeline.workspace import CELL_AXES, Partition, Workspace, with_remembered_pools
from mmd3_assets.resources.alerts import AlertsResource
from mmd3_assets.resources.gpu import GpuResource
from mmd3_assets.resources.hosted import OpenAIResource
from mmd3_assets.resources.store import StoreResource
from mmd3_assets.settings.root import Settings
from mmd3_assets.settings_file import settings_text
from mmd3_assets.storage import Store

PREFIX = "mmd3"
_ON_WORKERS = "mmd3_on_workers"


def asset_key(group: str, stage: str) -> dg.AssetKey:
    """The key of a stage of a corpus, of the suites or of the audits."""
    return dg.AssetKey([PREFIX, group.lstrip("_"), stage.replace("-", "_")])


def assets_of(step: Step) -> list[dg.AssetKey]:
    return [asset_key(step.work.name, stage.name) for stage in step.stages]


@dataclass(frozen=True)
class CorpusAssets:
    corpus: Corpus
    settings: Settings

    @cached_property
    def partitioning(self) -> Partitioning:
        return Partitioning(self.corpus, self.settings)

    @cached_property
    def stages(self) -> dict[str, Stage]:
        """Its stages by name, less any with no partition, such as rewriting when none applies."""
        keys = self.partitioning.keys
        return {s.name: s for s in stages_of(self.corpus) if s.axis == "none" or keys[s.axis]}

    def build(self) -> list[dg.AssetsDefinition]:
        return list(map(self._asset, self.stages.values()))

    def _asset(self, stage: Stage) -> dg.AssetsDefinition:
        key = asset_key(self.corpus.name, stage.name)
        partitions = self.partitioning.definition(stage.axis)
        specs = check_specs(key, stage.checks, partitions)
        assets_read = [reads for reads in stage.reads if reads.stage.name in self.stages]
        upstream = [self.stages[reads.stage.name] for reads in assets_read]
        mappings = {}
        for reads in assets_read:
            mapping = self.partitioning.mapping(reads, stage.axis)
            if mapping is not None:
                mappings[reads.stage.name] = mapping
        shared: dict[str, Any] = {
            "partitions_def": partitions,
            "group_name": f"{PREFIX}_{self.corpus.name}",
            "check_specs": specs,
            # One run for a range of partitions, so that a model or a parser loads once.
            "backfill_policy": dg.BackfillPolicy.single_run() if partitions else None,
        }
        if stage.axis in CELL_AXES:
            graph = CellGraph(
                key.to_python_identifier(),
                stage,
                partial(open_workspace, settings=self.settings, corpus=self.corpus),
                partial(self._announce, stage=stage),
                self.settings.cluster.enabled,
            )
            outputs = ["result", *(spec.get_python_identifier() for spec in specs)]
            return dg.AssetsDefinition.from_graph(
                graph.build([s.name for s in upstream], outputs),
                keys_by_input_name={s.name: asset_key(self.corpus.name, s.name) for s in upstream},
                keys_by_output_name={"result": key},
                descriptions_by_output_name={"result": stage.description},
                partition_mappings=mappings,
                **shared,
            )

        @dg.asset(
            key=key,
            description=stage.description,
            deps=[
                dg.AssetDep(
                    asset_key(self.corpus.name, s.name), partition_mapping=mappings.get(s.name)
                )
                for s in upstream
            ],
            dagster_type=NOTHING,
            required_resource_keys=RESOURCE_KEYS,
            **shared,
        )
        def table(context: dg.AssetExecutionContext) -> Iterator[Any]:
            with open_workspace(context, self.settings, self.corpus) as work:
                stage.ensure(work, _partitions(context, work, stage))
                yield from self._announce(context, work, stage)

        return table

    def _announce(
        self, context: dg.AssetExecutionContext, work: Workspace, stage: Stage
    ) -> Iterator[Any]:
        keys = PartitionKeys(work.store)
        in_run = _partitions(context, work, stage)
        others = {}
        for partition in work.in_use(type(stage)) if stage.checks else ():
            manifest = None if partition in in_run else work.manifest(stage.name, *partition)
            if manifest:
                others[keys.key(partition)] = manifest
        link = ""
        if isinstance(stage, Gate | Report):
            link = report_link(context.instance, self.settings, self.corpus.name)
        return announce(
            context,
            {keys.key(partition): work.required(stage.name, *partition) for partition in in_run},
            others=others,
            notice=self.corpus.notice,
            columns=self.corpus.columns,
            report=link,
        )


def asset_definitions(
    settings: Settings,
    corpora: Sequence[Corpus],
    resources: Mapping[str, Any] | None = None,
    executor: dg.ExecutorDefinition | None = None,
    suites: Sequence[Suite] = (),
) -> dg.Definitions:
    with without_api_stage_warnings():
        assets = [asset for corpus in corpora for asset in CorpusAssets(corpus, settings).build()]
        audits = [_audit_asset(name, settings) for name in settings.audits]
        return dg.Definitions(
            assets=[*assets, *audits, *map(_suite_asset, suites)],
            resources=default_resources(settings) | dict(resources or {}),
            executor=executor,
        )


def own_executor(settings: Settings) -> dg.ExecutorDefinition:
    if not settings.cluster.enabled:
        return local_executor
    require_cluster(settings)
    from mmd3_assets.defs.runtime.cluster import cluster_executor

    return cluster_executor(settings)


def default_resources(settings: Settings) -> dict[str, Any]:
    return {
        STORE: StoreResource(location=settings.store_location),
        GPU: GpuResource(),
        OPENAI: OpenAIResource(),
        ALERTS: AlertsResource(),
    }


def fixed_resources(settings: Settings) -> dict[str, Any]:
    """Resources that a run's config cannot change.

    A home's UI has no log-in, so nobody may name another endpoint, key or store there.
    """
    defaults = default_resources(settings)
    return {key: dg.ResourceDefinition.hardcoded_resource(defaults[key]) for key in (STORE, OPENAI)}


def rebuildable_job(settings: Settings, assets: Collection[dg.AssetKey], for_work: str) -> Any:
    """A job that another process can build from the settings.

    `for_work` tells two such jobs apart: Dagster keeps what it has built, and the store may have
    gained a corpus by the next work.
    """
    keys = " ".join(sorted(key.to_user_string() for key in assets))
    arguments: Any = (settings_text(settings), keys, for_work)
    job = dg.build_reconstructable_job(__name__, job_from.__name__, arguments)
    return job.get_subset(asset_selection=frozenset(assets))


@lru_cache(maxsize=16)
def job_from(settings_json: str, keys: str, _: str) -> dg.JobDefinition:
    settings = Settings.model_validate_json(settings_json)
    store = default_resources(settings)[STORE].open()
    settings = with_remembered_pools(settings, store)
    suites = offered_suites(settings, store)
    corpora = offered_corpora(settings, store)
    resources = fixed_resources(settings)
    assets = asset_definitions(settings, corpora, resources, own_executor(settings), suites)
    selection = dg.AssetSelection.assets(*map(dg.AssetKey.from_user_string, keys.split()))
    job = dg.Definitions(jobs=[dg.define_asset_job(_ON_WORKERS, selection)])
    with without_api_stage_warnings():
        return dg.Definitions.merge(assets, job).resolve_job_def(_ON_WORKERS)


def _partitions(
    context: dg.AssetExecutionContext, work: Workspace, stage: Stage
) -> list[Partition]:
    return [()] if stage.axis == "none" else partitions_of(context, work.store)


def _audit_asset(name: str, settings: Settings) -> dg.AssetsDefinition:
    step_now = partial(audit_step, name)
    return _lone_asset(AUDITS, FileAudit(name), settings, step_now, page=f"{AUDITS}/{name}")


def _suite_asset(suite: Suite) -> dg.AssetsDefinition:
    def step_now(settings: Settings, store: Store) -> Step:
        return suite_step(suite_named(suite.name, settings, store).as_it_stands())

    return _lone_asset(
        SUITES,
        SuiteVerdict(suite),
        suite.settings,
        step_now,
        page=suite.report_path.stem,
        deps=[asset_key(corpus.name, Report.name) for corpus in suite.corpora],
    )


def _lone_asset(
    group: str,
    stage: BaseStage[Any],
    settings: Settings,
    step_now: Callable[[Settings, Store], Step],
    *,
    page: str,
    deps: Sequence[dg.AssetKey] = (),
) -> dg.AssetsDefinition:
    """The asset of a stage that belongs to no corpus. `page` names its report."""
    key = asset_key(group, stage.name)

    @dg.asset(
        key=key,
        description=stage.description,
        deps=deps,
        group_name="_".join(key.path[:2]),
        check_specs=check_specs(key, stage.checks, None),
        dagster_type=NOTHING,
        required_resource_keys=RESOURCE_KEYS,
    )
    def table(context: dg.AssetExecutionContext) -> Iterator[Any]:
        with reporting_to(context):
            store = getattr(context.resources, STORE).open()
            step = step_now(with_resources(settings, context.resources), store)
            step.stages[0].ensure(step.work, step.partitions)
            link = report_link(context.instance, settings, page)
            yield from announce(context, {"": step.work.required(stage.name)}, report=link)

    return table
