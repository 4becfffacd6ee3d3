import pytest

from mmd3_assets import audit_decisions
from mmd3_assets.checks.audit import AUDIT_CHECKS, audit_findings
from tests.audit.generated import RECORDED, binary, counted, votes


def failures(slices, reviews=None, options=RECORDED):
    decisions = counted({"en-US": binary(), "en-IN": binary()} | slices)
    findings = audit_findings(audit_decisions(decisions, reviews=reviews, **options))
    assert [finding.check for finding in findings] == [check.name for check in AUDIT_CHECKS]
    return {finding.check: finding.offenders for finding in findings if not finding.passed}


@pytest.mark.parametrize(
    ("slices", "expected"),
    [
        ({}, {}),
        ({"en-IN": binary(missed=0.3)}, {"audit_gate": ["en-IN"], "audit_not_blocked": ["en-IN"]}),
        ({"en-NG": binary(10)}, {"audit_gate": ["en-NG"], "slice_support": ["en-NG"]}),
        ({"": {"ok>ok": 1}}, {"rows_have_slices": ["d8000"]}),
    ],
)
def test_each_flaw_in_the_decisions_fails_its_check(slices, expected):
    assert failures(slices) == expected


def test_unrecorded_consent_fails():
    found = failures({}, options={"slice_source": "profile"})
    assert set(found) == {"audit_gate", "slice_provenance"}


def test_reviewers_who_disagree_fail():
    cast = [f"d{n} {name} spam" for n in range(1, 40) for name in ("ann", "bo")]
    found = failures({}, votes(*cast, "d0 ann spam", "d0 bo ok"))
    assert found == {"disputes_settled": ["d0"], "reviewers_agree": ["en-US"]}
