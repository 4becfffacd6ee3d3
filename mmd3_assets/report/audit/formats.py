"""What `mmd3 audit` writes for CI."""

from mmd3_assets.audit.result import AuditResult
from mmd3_assets.audit.tables import worst_first
from mmd3_assets.report.audit.overview import audit_overview
from mmd3_assets.report.common.ci import Case, json_document, json_rows, junit, markdown_summary


def audit_json(result: AuditResult, name: str) -> bytes:
    """The verdict in the shape that `mmd3 gate` gives, with the decisions as its one model."""
    (advice,) = audit_overview(result, name).advice
    standing = {"verdict": result.verdict, "status": result.status}
    model = {
        "model": name,
        **standing,
        "baseline": result.baseline or None,
        "compared": result.compared,
        "reason": " ".join(result.reasons),
        "summary": advice.sentence,
        "next": [step._asdict() for step in advice.steps],
        "sign_off_note": result.sign_off_note,
        "slices": json_rows(worst_first(result.slices)),
    }
    return json_document({**standing, "reference": result.reference, "models": [model]})


def audit_markdown(result: AuditResult, name: str) -> bytes:
    return markdown_summary(f"the audit of {name}", result.status, audit_overview(result, name))


def audit_junit(result: AuditResult, name: str) -> bytes:
    excuse = result.sign_off_note if result.signed_off else ""
    judged = worst_first(result.slices[result.slices["verdict"] != ""])
    cases = [Case(row.audit_slice, row.verdict, row.reason, excuse) for row in judged.itertuples()]
    caveats = " ".join(hold.doubt for hold in result._gate.holds)
    cases.append(Case("the audit is complete", "review" if caveats else "pass", caveats, excuse))
    return junit(f"mmd3 audit: {name}", {name: cases})


WRITERS = {"json": audit_json, "markdown": audit_markdown, "junit": audit_junit}
