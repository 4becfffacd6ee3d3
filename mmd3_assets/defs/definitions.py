"""Gather assets, resources and automation into Dagster definitions."""

from collections.abc import Mapping
from typing import Any

import dagster as dg

from mmd3_assets.corpora.catalogue import offered_corpora, offered_suites
from mmd3_assets.defs.assets import (
    asset_definitions,
    default_resources,
    fixed_resources,
    own_executor,
)
from mmd3_assets.defs.form import form_job
from mmd3_assets.defs.runtime.op_context import STORE
from mmd3_assets.defs.sensors import Automation
from mmd3_assets.pipeline.workspace import with_remembered_pools
from mmd3_assets.settings.root import Settings
from mmd3_assets.settings_file import load_settings, require_known_names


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
    settings = settings or load_settings()
    require_known_names(settings)
    return _definitions(settings, resources or {}, executor, is_own=False)


def own_definitions(settings: Settings) -> dg.Definitions:
    """For a home's own instance, where automation is on from the start."""
    return _definitions(settings, {}, own_executor(settings), is_own=True)


def _definitions(
    settings: Settings,
    resources: Mapping[str, Any],
    executor: dg.ExecutorDefinition | None,
    *,
    is_own: bool,
) -> dg.Definitions:
    store = (default_resources(settings) | dict(resources))[STORE].open()
    if is_own:
        resources = fixed_resources(settings)
    settings = with_remembered_pools(settings, store)
    suites = offered_suites(settings, store)
    corpora = offered_corpora(settings, store)
    return dg.Definitions.merge(
        asset_definitions(settings, corpora, resources, executor, suites),
        dg.Definitions(jobs=[form_job(settings)]),
        Automation(settings, corpora, suites, is_own).definitions(),
    )
