"""Tell Dagster what a stored table holds, and what its checks found."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import dagster as dg

from mmd3_assets.checks.finding import Check, Finding
from mmd3_assets.checks.gate import STANDINGS
from mmd3_assets.defs.columns import COLUMNS
from mmd3_assets.defs.runtime.internals import CheckTarget
from mmd3_assets.files.frames import grouped
from mmd3_assets.files.markup import markdown_text
from mmd3_assets.pipeline.stage import findings_of
from mmd3_assets.storage import Manifest
from mmd3_assets.storage.hashing import fingerprint

# The labels of metadata that alerts read back.
OFFENDERS = "offenders"
REPORT = "open the report"
FAILING_PARTITIONS = "failing partitions"

_STORED_AS = "stored as"
_COMPUTED = "computed"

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
    """The events that report an asset's tables and their checks.

    `manifests` is by partition key, which is empty for an asset without partitions. `others` has
    the asset's partitions that are not in this run.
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


def last_materialization(
    instance: dg.DagsterInstance, asset: dg.AssetKey, partition: str = ""
) -> dg.EventLogRecord | None:
    wanted = dg.AssetRecordsFilter(asset, asset_partitions=[partition] if partition else None)
    return next(iter(instance.fetch_materializations(wanted, limit=1).records), None)


def shows(made: dg.EventLogRecord, manifest: Manifest) -> bool:
    """Whether a materialization is of this table. Its partition may have been another model's."""
    metadata = made.asset_materialization.metadata if made.asset_materialization else {}
    origin = _origin(manifest)
    return all(metadata[label].value == origin[label] for label in origin.keys() & metadata.keys())


def disown(instance: dg.DagsterInstance, asset: dg.AssetKey, partition: str) -> None:
    """Show that a partition has no table. Dagster cannot forget that it was materialized."""
    metadata = {"notice": "Another model had this name. This one has nothing here.", _STORED_AS: ""}
    event = dg.AssetMaterialization(asset, partition=partition, metadata=metadata)
    instance.report_runless_asset_event(event)


@contextmanager
def without_api_stage_warnings() -> Iterator[None]:
    """Silence warnings of preview APIs, such as checks by partition. The tests cover them."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dg.PreviewWarning)
        warnings.simplefilter("ignore", dg.BetaWarning)
        yield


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
        **{
            label: dg.MetadataValue.json(notes)
            for label, notes in info.get("notes", {}).items()
            if label == STANDINGS
        },
        **_origin(manifest),
    }


def _origin(manifest: Manifest) -> dict[str, str]:
    return {
        _COMPUTED: f"{manifest.written_at[:19]} UTC by {manifest.written_by}",
        _STORED_AS: "/".join(manifest.key),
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
    """A summary of each check that fails on any partition.

    The graph shows a check's last result on any partition, so a failure must come last.
    """
    failed = [
        (key, finding)
        for key, manifest in manifests.items()
        for finding in findings_of(manifest)
        if not finding.passed
    ]
    for entries in grouped(failed, lambda entry: entry[1].check).values():
        quoted = entries[:_QUOTED_PARTITIONS]
        message = " ".join(f"{key}: {finding.message}" for key, finding in quoted)
        worst = max((finding for _, finding in entries), key=lambda finding: finding.blocking)
        summary = replace(worst, message=message)
        keys = {FAILING_PARTITIONS: ", ".join(key for key, _ in entries)}
        target = _check_target(context, "")
        # Its own partition has stopped what it had to, and this run may be about another.
        yield _evaluation(context.asset_key, "", summary, target, keys, may_block=False)


def _check_target(context: dg.AssetExecutionContext, partition: str) -> CheckTarget | None:
    record = last_materialization(context.instance, context.asset_key, partition)
    if record:
        return CheckTarget(
            storage_id=record.storage_id, run_id=record.run_id, timestamp=record.timestamp
        )
    return None
