"""Each suite as an asset, with the gate's checks."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from mmd3_assets.checks.gate import SUITE_CHECKS
from mmd3_assets.corpora.suites import suite_named
from mmd3_assets.defs.assets import PREFIX, asset_key
from mmd3_assets.defs.events import NOTHING, announce, check_specs
from mmd3_assets.defs.history import was_reported
from mmd3_assets.defs.links import report_link
from mmd3_assets.defs.runtime.op_context import RESOURCE_KEYS, STORE, reporting_to, with_resources
from mmd3_assets.pipeline.stages.report import Report
from mmd3_assets.pipeline.suites import Suite, ensure_suite, fresh_suite

GROUP = "suites"


def suite_key(name: str) -> dg.AssetKey:
    return dg.AssetKey([PREFIX, GROUP, name.replace("-", "_")])


def is_suite_done(instance: dg.DagsterInstance, standing: Suite) -> bool:
    manifest = fresh_suite(standing)
    return manifest is not None and was_reported(instance, suite_key(standing.name), manifest)


def suite_asset(suite: Suite) -> dg.AssetsDefinition:
    @dg.asset(
        key=suite_key(suite.name),
        description="One verdict for each model over the suite's corpora, and one report.",
        deps=[asset_key(corpus, Report()) for corpus in suite.corpora],
        group_name=f"{PREFIX}_{GROUP}",
        check_specs=check_specs(suite_key(suite.name), SUITE_CHECKS, None),
        dagster_type=NOTHING,
        required_resource_keys=RESOURCE_KEYS,
    )
    def judged(context: dg.AssetExecutionContext) -> Iterator[Any]:
        with reporting_to(context):
            store = getattr(context.resources, STORE).open()
            now = suite_named(suite.name, with_resources(suite.settings, context.resources), store)
            link = report_link(context.instance, suite.settings, f"suite-{suite.name}")
            yield from announce(context, {"": ensure_suite(now.as_it_stands())}, report=link)

    return judged
