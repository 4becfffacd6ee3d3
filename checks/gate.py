"""The gate as asset checks. None blocks, since the report must still show why."""

import pandas as pd

from mmd3_assets.checks.finding import Check, Finding

NOT_BLOCKED = Check("not_blocked", "No model has a proven shortfall beyond the margin.")
NO_OPEN_REVIEW = Check("no_open_review", "No model waits for more evidence or for a sign-off.")
NO_REGRESSION = Check("no_regression", "No model is proven worse than its baseline.")
GATE_CHECKS = (NOT_BLOCKED, NO_OPEN_REVIEW, NO_REGRESSION)

_QUOTED_MODELS = 3


def check_gate(standings: pd.DataFrame) -> list[Finding]:
    """The offenders are models."""
    return [
        _finding(NOT_BLOCKED, standings[standings["status"] == "block"]),
        _finding(NO_OPEN_REVIEW, standings[standings["status"] == "review"]),
        _finding(NO_REGRESSION, standings[standings["regressed"]]),
    ]


def _finding(check: Check, failing: pd.DataFrame) -> Finding:
    if failing.empty:
        return Finding(check.name, True, check.description)
    newest = failing.tail(_QUOTED_MODELS)
    message = " ".join(f"{row.model}: {row.reason}" for row in newest.itertuples())
    return Finding(check.name, False, message, failing["model"].tolist())
