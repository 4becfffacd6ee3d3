"""Each [audits.NAME] table as an asset with checks."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from mmd3_assets.benchmark.audits import AUDITS, ensure_audit
from mmd3_assets.checks.audit import AUDIT_CHECKS
from mmd3_assets.defs.assets import PREFIX
from mmd3_assets.defs.events import NOTHING, announce, check_specs
from mmd3_assets.defs.running import STORE, reporting_to
from mmd3_assets.settings.audit import AuditFile
from mmd3_assets.settings.root import Settings


def audit_key(name: str) -> dg.AssetKey:
    return dg.AssetKey([PREFIX, AUDITS, name.replace("-", "_")])


def audit_assets(settings: Settings) -> list[dg.AssetsDefinition]:
    return [_audit_asset(name, audit) for name, audit in settings.audits.items()]


def _audit_asset(name: str, audit: AuditFile) -> dg.AssetsDefinition:
    @dg.asset(
        key=audit_key(name),
        description="A classifier's error rates by slice, with their gaps and the gate's verdict.",
        group_name=f"{PREFIX}_{AUDITS}",
        check_specs=check_specs(audit_key(name), AUDIT_CHECKS, None),
        dagster_type=NOTHING,
        required_resource_keys={STORE},
    )
    def audited(context: dg.AssetExecutionContext) -> Iterator[Any]:
        with reporting_to(context):
            store = getattr(context.resources, STORE).open()
            yield from announce(context, {"": ensure_audit(name, audit, store)})

    return audited
