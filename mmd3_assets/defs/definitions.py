"""Gather assets, resources and automation into Dagster definitions, also in another process."""

from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any

import dagster as dg

from mmd3_assets.corpora.catalogue import offered_corpora
from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.corpora.suites import offered_suites
from mmd3_assets.defs.assets import CorpusAssets, audit_assets
from mmd3_assets.defs.events import without_api_stage_warnings
from mmd3_assets.defs.form import form_job
from mmd3_assets.defs.runtime.cluster.database import require_cluster
from mmd3_assets.defs.runtime.executor import local_executor
from mmd3_assets.defs.runtime.op_context import ALERTS, GPU, OPENAI, STORE
from mmd3_assets.defs.sensors import Automation
from mmd3_assets.defs.suites import suite_asset
from mmd3_assets.pipeline.suites import Suite
from mmd3_assets.pipeline.workspace import with_remembered_pools
from mmd3_assets.resources.alerts import AlertsResource
from mmd3_assets.resources.gpu import GpuResource
from mmd3_assets.resources.hosted import OpenAIResource
from mmd3_assets.resources.store import StoreResource
from mmd3_assets.settings.loading import load_settings, settings_text
from mmd3_assets.settings.root import Settings

_ON_WORKERS = "mmd3_on_workers"


def build_definitions(
    settings: Settings | None = None,
    *,
    resources: Mapping[str, Any] | None = None,
    executor: dg.ExecutorDefinition | None = None,
) -> dg.Definitions:
    """mmd3 as a code location in your own deployment. Its sensors and schedules start stopped.

    `resources` replaces any of `mmd3_store`, `mmd3_gpu`, `mmd3_openai` and `mmd3_alerts`. Without
    `executor`, the deployment's default applies.
    """
    return _definitions(settings or load_settings(), resources or {}, executor, is_own=False)


def own_definitions(settings: Settings) -> dg.Definitions:
    """For a home's own instance, where automation is on from the start."""
    return _definitions(settings, {}, _own_executor(settings), is_own=True)


def asset_definitions(
    settings: Settings,
    corpora: Sequence[Corpus],
    resources: Mapping[str, Any] | None = None,
    executor: dg.ExecutorDefinition | None = None,
    suites: Sequence[Suite] = (),
) -> dg.Definitions:
    with without_api_stage_warnings():
        assets = [asset for corpus in corpora for asset in CorpusAssets(corpus, settings).build()]
        return dg.Definitions(
            assets=[*assets, *audit_assets(settings), *map(suite_asset, suites)],
            resources=_resources(settings) | dict(resources or {}),
            executor=executor,
        )


def _definitions(
    settings: Settings,
    resources: Mapping[str, Any],
    executor: dg.ExecutorDefinition | None,
    *,
    is_own: bool,
) -> dg.Definitions:
    store = (_resources(settings) | dict(resources))[STORE].open()
    settings = with_remembered_pools(settings, store)
    suites = offered_suites(settings, store)
    corpora = offered_corpora(settings, store)
    if is_own:  # With no log-in, a run's config must not name another endpoint, key or store.
        own = _resources(settings)
        resources = {
            key: dg.ResourceDefinition.hardcoded_resource(own[key]) for key in (STORE, OPENAI)
        }
    return dg.Definitions.merge(
        asset_definitions(settings, corpora, resources, executor, suites),
        dg.Definitions(jobs=[form_job(settings)]),
        Automation(settings, corpora, suites, is_own).definitions(),
    )


def _own_executor(settings: Settings) -> dg.ExecutorDefinition:
    if not settings.cluster.enabled:
        return local_executor
    require_cluster(settings)
    from mmd3_assets.defs.runtime.cluster.executor import cluster_executor

    return cluster_executor(settings)


def _resources(settings: Settings) -> dict[str, Any]:
    return {
        STORE: StoreResource(location=settings.store_location),
        GPU: GpuResource(),
        OPENAI: OpenAIResource(),
        ALERTS: AlertsResource(),
    }


def rebuildable_job(settings: Settings, assets: Collection[dg.AssetKey], for_work: str) -> Any:
    """Dagster keeps what it has built, and the store may have gained a corpus by the next work."""
    keys = " ".join(sorted(key.to_user_string() for key in assets))
    arguments: Any = (settings_text(settings), keys, for_work)
    job = dg.build_reconstructable_job(__name__, job_from.__name__, arguments)
    return job.get_subset(asset_selection=frozenset(assets))


@lru_cache(maxsize=16)
def job_from(settings: str, keys: str, _: str) -> dg.JobDefinition:
    selection = dg.AssetSelection.assets(*map(dg.AssetKey.from_user_string, keys.split()))
    job = dg.Definitions(jobs=[dg.define_asset_job(_ON_WORKERS, selection)])
    own = own_definitions(Settings.model_validate_json(settings))
    with without_api_stage_warnings():
        return dg.Definitions.merge(own, job).resolve_job_def(_ON_WORKERS)
