"""Tell Dagster what a stored table holds and what its checks found."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData as CheckTarget,
)

from mmd3_assets.checks.finding import Check, Finding
from mmd3_assets.defs.columns import COLUMNS
from mmd3_assets.frames import grouped
from mmd3_assets.hashing import fingerprint
from mmd3_assets.pipeline.stage import findings_of
from mmd3_assets.report.common.markup import markdown_text
from mmd3_assets.storage import Manifest

OFFENDERS, REPORT, FAILING_PARTITIONS = "offenders", "open the report", "failing partitions"
_QUOTED_PARTITIONS = 5
NOTHING: Any = dg.Nothing  # Tables go through the store, so no IO manager is needed.


def check_specs(
    key: dg.AssetKey, checks: Sequence[Check], partitions: dg.PartitionsDefinition[str] | None
) -> list[dg.AssetCheckSpec]:
    # Without its own partitions, a check that passes on one partition would hide a failed one.
    return [
        dg.AssetCheckSpec(
            check.name,
            asset=key,
            description=check.description,
            blocking=check.blocking,
            partitions_def=partitions,
        )
        for check in checks
    ]


def announce(
    context: dg.AssetExecutionContext,
    manifests: Mapping[str, Manifest],
    *,
    others: Mapping[str, Manifest] = {},
    notice: str = "",
    columns: Mapping[str, str] = {},
    report: str = "",
) -> Iterator[Any]:
    """`manifests` is by partition key, which is empty for an asset without partitions.

    `others` has the asset's partitions that are not in this run.
    """
    link = {REPORT: dg.MetadataValue.url(report)} if report else {}
    for partition, manifest in manifests.items():
        metadata = {
            **({"notice": notice} if notice else {}),
            **link,
            **_metadata(manifest, {**COLUMNS, **columns}),
        }
        context.add_asset_metadata(metadata, partition_key=partition or None)
    # By content, so that the UI does not call later assets stale when nothing has changed.
    digests = fingerprint([manifest.digest for manifest in manifests.values()])
    with without_api_stage_warnings():
        output = dg.Output(None, data_version=dg.DataVersion(digests))
    yield output
    for partition, manifest in manifests.items():
        findings = findings_of(manifest)
        target = _check_target(context, partition) if findings else None
        for finding in findings:
            yield _evaluation(context.asset_key, partition, finding, target, link)
    if "" not in manifests:
        yield from _failing_anywhere(context, {**others, **manifests})
    for spec in context.assets_def.check_specs:
        yield dg.Output(None, spec.get_python_identifier())


def _metadata(manifest: Manifest, meanings: Mapping[str, str]) -> dict[str, Any]:
    info = manifest.info
    columns = [
        dg.TableColumn(name, kind, meanings.get(name)) for name, kind in info["columns"].items()
    ]
    # Dagster puts the columns under its own label above all else, where a verdict belongs.
    label = "table columns" if "verdict" in info["facts"] else "dagster/column_schema"
    return {
        **info["facts"],
        "dagster/row_count": info["rows"],
        label: dg.TableSchema(columns),
        **{name: dg.MetadataValue.md(text) for name, text in info["previews"].items() if text},
        "computed": f"{manifest.written_at[:19]} UTC by {manifest.written_by}",
    }


def _evaluation(
    key: dg.AssetKey,
    partition: str,
    finding: Finding,
    target: CheckTarget | None,
    more: Mapping[str, Any],
    *,
    may_block: bool = True,
) -> dg.AssetCheckEvaluation:
    # An AssetCheckResult has no partition in a run over a range, so the evaluation is made here.
    return dg.AssetCheckEvaluation(
        asset_key=key,
        check_name=finding.check,
        passed=finding.passed,
        description=markdown_text(finding.message),
        metadata={
            "finding": finding.message,
            OFFENDERS: dg.MetadataValue.json(finding.offenders),
            **more,
        },
        severity=dg.AssetCheckSeverity.ERROR if finding.blocking else dg.AssetCheckSeverity.WARN,
        blocking=finding.blocking and may_block,
        partition=partition or None,
        target_materialization_data=target,
    )


def _failing_anywhere(
    context: dg.AssetExecutionContext, manifests: Mapping[str, Manifest]
) -> Iterator[dg.AssetCheckEvaluation]:
    """The graph shows a check's last result on any partition, so a failure must come last."""
    found = ((key, one) for key, manifest in manifests.items() for one in findings_of(manifest))
    failed = grouped(((key, one) for key, one in found if not one.passed), lambda e: e[1].check)
    for entries in failed.values():
        message = " ".join(f"{key}: {one.message}" for key, one in entries[:_QUOTED_PARTITIONS])
        summary = replace(
            max((one for _, one in entries), key=lambda one: one.blocking), message=message
        )
        keys = {FAILING_PARTITIONS: ", ".join(key for key, _ in entries)}
        target = _check_target(context, "")
        # Its own partition has stopped what it had to, and this run may be about another.
        yield _evaluation(context.asset_key, "", summary, target, keys, may_block=False)


def last_materialization(
    instance: dg.DagsterInstance, asset: dg.AssetKey, partition: str = ""
) -> dg.EventLogRecord | None:
    wanted = dg.AssetRecordsFilter(asset, asset_partitions=[partition] if partition else None)
    return next(iter(instance.fetch_materializations(wanted, limit=1).records), None)


def _check_target(context: dg.AssetExecutionContext, partition: str) -> CheckTarget | None:
    if record := last_materialization(context.instance, context.asset_key, partition):
        return CheckTarget(
            storage_id=record.storage_id, run_id=record.run_id, timestamp=record.timestamp
        )
    return None


@contextmanager
def without_api_stage_warnings() -> Iterator[None]:
    """The tested range of Dagster makes its preview APIs, such as checks by partition, safe."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dg.PreviewWarning)
        warnings.simplefilter("ignore", dg.BetaWarning)
        yield
