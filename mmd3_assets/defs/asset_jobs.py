"""The assets with their resources and executor, and a job of them that a worker can rebuild."""

from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any

import dagster as dg

from mmd3_assets.corpora.catalogue import offered_corpora
from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.corpora.suites import offered_suites
from mmd3_assets.defs.assets import CorpusAssets, audit_asset, suite_asset
from mmd3_assets.defs.events import without_api_stage_warnings
from mmd3_assets.defs.runtime.cluster.database import require_cluster
from mmd3_assets.defs.runtime.executor import local_executor
from mmd3_assets.defs.runtime.op_context import ALERTS, GPU, OPENAI, STORE
from mmd3_assets.pipeline.suites import Suite
from mmd3_assets.pipeline.workspace import with_remembered_pools
from mmd3_assets.resources.alerts import AlertsResource
from mmd3_assets.resources.gpu import GpuResource
from mmd3_assets.resources.hosted import OpenAIResource
from mmd3_assets.resources.store import StoreResource
from mmd3_assets.settings.loading import settings_text
from mmd3_assets.settings.root import Settings

_ON_WORKERS = "mmd3_on_workers"


def asset_definitions(
    settings: Settings,
    corpora: Sequence[Corpus],
    resources: Mapping[str, Any] | None = None,
    executor: dg.ExecutorDefinition | None = None,
    suites: Sequence[Suite] = (),
) -> dg.Definitions:
    with without_api_stage_warnings():
        assets = [asset for corpus in corpora for asset in CorpusAssets(corpus, settings).build()]
        audits = [audit_asset(name, settings) for name in settings.audits]
        return dg.Definitions(
            assets=[*assets, *audits, *map(suite_asset, suites)],
            resources=default_resources(settings) | dict(resources or {}),
            executor=executor,
        )


def own_executor(settings: Settings) -> dg.ExecutorDefinition:
    if not settings.cluster.enabled:
        return local_executor
    require_cluster(settings)
    from mmd3_assets.defs.runtime.cluster.executor import cluster_executor

    return cluster_executor(settings)


def default_resources(settings: Settings) -> dict[str, Any]:
    return {
        STORE: StoreResource(location=settings.store_location),
        GPU: GpuResource(),
        OPENAI: OpenAIResource(),
        ALERTS: AlertsResource(),
    }


def fixed_resources(settings: Settings) -> dict[str, Any]:
    """A home's UI has no log-in, so a run's config must not name another endpoint, key or store."""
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
