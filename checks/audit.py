"""What a named audit promises. Each check warns: a failed audit must still give its report."""

from mmd3_assets.audit.result import AuditResult
from mmd3_assets.audit.rows import NO_SLICE
from mmd3_assets.audit.tables import worst_first
from mmd3_assets.checks.finding import Check, Finding
from mmd3_assets.files.wording import listed, plural
from mmd3_assets.gate.reasons import gravity, reason

GATE = Check("audit_gate", "Every slice passes the audit's gate, or it is signed off.")
NOT_BLOCKED = Check("audit_not_blocked", "No slice has a proven shortfall or regression.")
REGRESSION = Check("audit_no_regression", "No slice is proven worse than in the baseline.")
PROVENANCE = Check("slice_provenance", "The policy records the slice labels' source and consent.")
SUPPORT = Check("slice_support", "Every judged rate has enough rows to be an estimate.")
SLICES = Check("rows_have_slices", "Every decision has a slice.")
DISPUTES = Check("disputes_settled", "No label waits for an adjudicator.")
AGREEMENT = Check("reviewers_agree", "Reviewers agree well enough in each slice to be relied on.")
AUDIT_CHECKS = (GATE, NOT_BLOCKED, REGRESSION, PROVENANCE, SUPPORT, SLICES, DISPUTES, AGREEMENT)

LOWEST_ALPHA = 0.667  # Krippendorff's usual floor, even for tentative conclusions.
_MOST_OFFENDERS = 100


def audit_findings(result: AuditResult) -> list[Finding]:
    """One finding for each of AUDIT_CHECKS, in their order."""
    checks = (
        _gate,
        _not_blocked,
        _regression,
        _provenance,
        _support,
        _slices,
        _disputes,
        _agreement,
    )
    return [check(result) for check in checks]


def _gate(result: AuditResult) -> Finding:
    said = (f"The verdict is {result.status}.", result.reasons[0], result.compared)
    message = " ".join([*said, result.sign_off_note]).strip()
    slices = worst_first(result.slices[result.slices["verdict"].isin(["block", "review"])])
    passed = result.verdict == "pass" or result.signed_off
    return _finding(GATE, passed, message, [] if passed else slices["audit_slice"].tolist())


def _not_blocked(result: AuditResult) -> Finding:
    """Whether any slice blocks. It is its own check, so a review that becomes a block is news."""
    blocked = worst_first(result.slices[result.slices["verdict"] == "block"])
    message = result.reasons[0] if len(blocked) else "No slice blocks."
    return _finding(NOT_BLOCKED, blocked.empty, message, blocked["audit_slice"].tolist())


def _regression(result: AuditResult) -> Finding:
    drops = [drop for drop in result._gate.of_kind("regression") if drop.verdict == "block"]
    drops.sort(key=gravity, reverse=True)
    summary = reason(drops[0], result._words) if drops else "No slice is proven worse."
    slices = list(dict.fromkeys(drop.slice.subset or NO_SLICE for drop in drops))
    return _finding(REGRESSION, not drops, f"{summary} {result.compared}", slices)


def _provenance(result: AuditResult) -> Finding:
    absent = [key for key in ("slice_source", "consent") if not getattr(result.policy, key).strip()]
    message = (
        f"The gate cannot pass until the audit's policy sets {' and '.join(absent)}."
        if absent
        else "The source of the slice labels and their consent are recorded."
    )
    return _finding(PROVENANCE, not absent, message, [])


def _support(result: AuditResult) -> Finding:
    gaps = result.gaps
    thin = gaps.loc[gaps["judged"] & gaps["gap"].isna(), "audit_slice"].unique().tolist()
    message = (
        f"Some rates have too few rows to be compared in: {listed(thin)}."
        if thin
        else "Every judged rate is supported."
    )
    return _finding(SUPPORT, not thin, message, thin)


def _slices(result: AuditResult) -> Finding:
    ids = list(result.ids_without_slice)
    message = (
        f"No slice is given for {plural(len(ids), 'row')}." if ids else "Every row has a slice."
    )
    return _finding(SLICES, not ids, message, ids)


def _disputes(result: AuditResult) -> Finding:
    disputed = int(result.slices["disputed"].sum())
    message = (
        f"The review queue has {plural(disputed, 'dispute')} to adjudicate."
        if disputed
        else "No label is disputed."
    )
    ids = result.queue.loc[result.queue["reason"] == "disputed", "id"].tolist()
    return _finding(DISPUTES, not disputed, message, ids)


def _agreement(result: AuditResult) -> Finding:
    measured = result.agreement[result.agreement["items"] >= result.policy.support.items]
    weak = measured.loc[measured["alpha"] < LOWEST_ALPHA, "audit_slice"].unique().tolist()
    if weak:
        message = f"Krippendorff's alpha is under {LOWEST_ALPHA} in: {listed(weak)}."
    elif len(measured):
        message = f"Krippendorff's alpha is under {LOWEST_ALPHA} in no slice with enough votes."
    else:
        message = "No slice has enough items with two votes for agreement to be judged."
    return _finding(AGREEMENT, not weak, message, weak)


def _finding(check: Check, passed: bool, message: str, offenders: list[str]) -> Finding:
    return Finding(check.name, passed, message, offenders[:_MOST_OFFENDERS], check.blocking)
