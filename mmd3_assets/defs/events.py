"""Tell Dagster what a stored table holds, what its columns mean and what its checks found."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import dagster as dg

from mmd3_assets.checks.finding import Check, Finding
from mmd3_assets.checks.gate import STANDINGS
from mmd3_assets.defs.runtime.internals import CheckTarget
from mmd3_assets.files.frames import grouped
from mmd3_assets.files.markup import markdown_text
from mmd3_assets.pipeline.stage import findings_of
from mmd3_assets.storage import Manifest
from mmd3_assets.storage.hashing import fingerprint

_OF_ITEMS = {
    "clip_id": "The item's id.",
    "subset": "A variety, or a synthetic rewrite of one.",
    "split": "Train, valid or test. In results: the items that count, test or all.",
    "target": "The right answer.",
    "text": "What the model is shown.",
    "cluster": "Items that are not independent share it, such as those of one author.",
    "pair_id": "Items that say the same in different varieties share it.",
    "category": "The category, as the corpus gives it.",
    "choices": "The options, as a JSON list.",
    "candidate": "A target that models may select.",
    "source": "The subset that a rewrite was made from. In error analysis: who gave the labels.",
    "method": "How a rewrite was made. In results: how the interval was computed.",
    "file": "The file that the row came from.",
    "row": "Its row number in that file.",
    "fault": "What is wrong with the row, if anything.",
    "set_aside": "Why the row is no item. In statistics: how many rows are not.",
    "use": "What the item was used for in training.",
}
_OF_SUBSETS = {
    "train": "Items in the train split.",
    "valid": "Items in the valid split.",
    "test": "Items in the test split.",
    "paired": "Items that have a counterpart in another variety.",
    "labels": "Distinct labels.",
    "words": "Words in an average item. For a feature: in the whole subset.",
    "feature": "A dialect feature.",
    "per_1000_words": "How often the feature occurs in 1,000 words.",
}
_OF_ANSWERS = {
    "model": "The model's registered name.",
    "tuned_on": "What its adapter was trained on. Empty for an untuned model.",
    "task": "What the model was asked to do.",
    "question_hash": "Changes when the question does.",
    "raw": "The reply as it came.",
    "answer": "The answer that was read from the reply.",
    "status": "Of a reply: ok, truncated, refused or failed. Of a verdict: itself, or signed-off.",
    "reason": "Why it has this status or verdict.",
    "correct": "Whether the answer is right.",
    "unclear": "A reply that may be right, but gives no plain answer. In metrics: how many.",
    "similarity": "How close the answer is to the target in meaning, at most 1.",
    "refusal": "1 for a free reply that the provider flagged, or that declines in words.",
    "grade": "The judge's grade, from 0 to 1.",
    "grade_reason": "The judge's reason, or why there is no grade.",
    "people_grade": "People's grade, where the reply is in their sample.",
    "waiting_grade": "People's grade, where an earlier reply of their sample has none yet.",
    "mismatched_grade": "The judge's grade for another request's reply to this request.",
    "prompt": "Zero-shot or primed.",
    "truncated": "Replies that were cut off. Unless they are free, they count as wrong.",
    "refused": "Replies that were refusals. They count as wrong.",
    "failed": "Requests that got no reply. They count as wrong.",
    "missing": "Items that were not asked.",
    "left_out": "Test items that its adapter is not judged on, as they are for training.",
}
_OF_SCORES = {
    "audit_slice": "The slice, as the audited file labels it.",
    "label": "The label that the rate is about.",
    "metric": "What is measured.",
    "count": "The cases that were counted.",
    "n": "The items, pairs or targets that the figure rests on.",
    "clusters": "The clusters among them.",
    "value": "The score. A rate is a fraction.",
    "low": "The low end of the 95% interval.",
    "high": "The high end of the 95% interval.",
    "partial": "Whether some items have no answer.",
    "supported": "Whether there are enough items and clusters to judge.",
    "disputed_low": "The lowest rate that the disputed rows allow.",
    "disputed_high": "The highest rate that the disputed rows allow.",
    "labelled_by": "The reviewers, or the model that suggested the labels.",
    "error_type": "A kind of error from the paper's Table 4.",
    "unresolved": "Answers on which the reviewers disagree.",
    "reviewed": "Wrong answers that have been reviewed.",
    "sampled": "Wrong answers that were drawn for review.",
    "raw_agreement": "How often two reviewers agree.",
    "alpha": "Krippendorff's alpha among the reviewers.",
}
_OF_GAPS = {
    "comparison": "Between varieties, a rewrite and its source, tuned and untuned, or versions.",
    "design": "The items that are compared: all, those with shared targets, or pairs.",
    "reference": "The subset that it is compared with.",
    "reference_model": "The model on the other side.",
    "reference_tuned_on": "What the other side's adapter was trained on.",
    "reference_n": "The items on the other side.",
    "reference_value": "The score on the other side.",
    "gap": "The score minus the other side's. In accuracy, a shortfall is negative.",
    "p": "The two-sided p-value of the gap.",
    "p_holm": "The p-value after Holm's correction.",
    "detectable_gap": "The smallest gap that this much data would usually detect.",
    "passing_margin": "The smallest margin under which it would pass.",
    "pairs_needed": "About how many clusters would settle a review.",
    "items_needed": "About how many items would settle a review.",
    "more_pairs": "For pairs from sheets, about how many more would settle a review.",
    "more_writers": "How many more writers those should come from.",
    "control_gap": "For a rewrite, the gap of its control, which has typing slips.",
    "p_beyond_control": "The one-sided p-value for a larger loss than the control's.",
    "corrected": "Whether people's grades have corrected the judge's figures.",
    "mix": "The part of the gap that comes from another mix of labels.",
    "error": "The part of the gap that comes from more errors on the same labels.",
    "error_low": "The low end of that part's 95% interval.",
    "error_high": "The high end of that part's 95% interval.",
    "shared_n": "The targets that both sides share.",
    "shared_gap": "The gap on shared targets.",
    "shared_low": "The low end of its 95% interval.",
    "shared_high": "The high end of its 95% interval.",
}
_OF_VERDICTS = {
    "verdict": "Pass, block or review.",
    "form": "Untuned, each variety with its own adapter, or one adapter for all.",
    "kind": "A gap to the reference, a regression from a baseline, or the minimum score.",
    "worst_gap": "The bound that must clear the margin, with missing answers at their worst.",
    "margin": "The largest shortfall or drop that is allowed.",
    "p_shortfall": "The one-sided p-value of a shortfall, after Holm's correction.",
    "p_alone": "The same before the correction.",
    "provisional": "Whether the baseline was never approved, so that only a proven drop counts.",
    "cause": "What holds a review, in a word or two.",
    "view": "The rows that give a worse verdict than all do: distinct texts, or pairs that differ.",
    "model_status": "Where the whole model stands.",
    "baseline": "The version that the model was compared with.",
    "compared": "A sentence on its baselines, or on why it has none.",
    "note": "A choice that the gate made for lack of a setting.",
    "regressed": "Whether a drop from a baseline blocks.",
    "demonstration": "Whether the corpus is a sample, and so no evidence.",
    "fingerprint": "Of these results and this policy. A sign-off is bound to it.",
    "signed_by": "Who accepted the review.",
    "signed_reason": "The reason that they gave.",
    "signed_on": "The day of the sign-off.",
    "expires": "The last day on which the sign-off holds.",
    "sign_off_note": "A sentence on a sign-off that holds, has expired or no longer fits.",
}
COLUMNS = _OF_ITEMS | _OF_SUBSETS | _OF_ANSWERS | _OF_SCORES | _OF_GAPS | _OF_VERDICTS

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
