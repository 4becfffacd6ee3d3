"""Audit files that the settings name, stored like the benchmark's tables."""

from mmd3_assets.audit.api import AUDITS, audit_file, audit_fingerprint
from mmd3_assets.audit.history import History
from mmd3_assets.audit.tables import worst_first
from mmd3_assets.checks.audit import audit_findings
from mmd3_assets.pipeline import headlines
from mmd3_assets.pipeline.stage import Output, describe, preview
from mmd3_assets.progress import LOGGER
from mmd3_assets.report.audit.folder import REPORT, write_audit
from mmd3_assets.report.audit.overview import audit_overview
from mmd3_assets.reviews.vote_log import VoteLog
from mmd3_assets.settings.audit import AuditFile
from mmd3_assets.storage import Manifest, Store
from mmd3_assets.storage.atomic import is_whole_page

_PLOTTED = 20


def fresh_audit(name: str, audit: AuditFile, store: Store) -> Manifest | None:
    manifest = store.tables.manifest((AUDITS, name))
    is_fresh = manifest and manifest.inputs == audit_fingerprint(name, audit, store)
    is_whole = manifest and store.tables.is_whole(manifest)
    return (
        manifest
        if is_fresh and is_whole and is_whole_page(store.file(AUDITS, name, REPORT))
        else None
    )


def ensure_audit(name: str, audit: AuditFile, store: Store) -> Manifest:
    VoteLog(store, AUDITS, name).require_whole()
    History(store, AUDITS, name).require_whole()
    if manifest := fresh_audit(name, audit, store):
        return manifest
    result = audit_file(name, audit, store)
    if copy := write_audit(result, store.file(AUDITS, name), name=name):
        LOGGER.warning("The review queue had been edited, and is kept as %s.", copy)
    rates = result.rates.query("metric == 'accuracy' and supported").sort_values("value")
    accuracy = rates[["audit_slice", "value"]].dropna()
    output = Output(
        {"rows": result.rates, "gaps": result.gaps},
        findings=audit_findings(result),
        facts={
            "verdict": result.verdict,
            "verdict in words": audit_overview(result, name).advice[0].sentence,
            "status": result.status,
            **{
                f"accuracy: {name}": round(value, 4)
                for name, value in accuracy.head(_PLOTTED).to_numpy()
            },
            "folder": str(store.file(AUDITS, name)),
        },
        previews={
            "slices": preview(worst_first(result.slices), 40),
            "gaps": preview(headlines.worst_first(result.gaps, "verdict"), 20),
        },
    )
    # Taken last, since the audit adds the reviews to the votes that it covers.
    inputs = audit_fingerprint(name, audit, store)
    return store.tables.write((AUDITS, name), output.parts, inputs=inputs, info=describe(output))
