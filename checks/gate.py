"""The gate as asset checks. None blocks, since the report must still show why."""

from collections.abc import Sequence

import pandas as pd

from mmd3_assets.checks.finding import Check, Finding
from mmd3_assets.gate.suites import SuiteMember

NOT_BLOCKED = Check("not_blocked", "The gate blocks none of the newest versions.")
NO_OPEN_REVIEW = Check(
    "no_open_review", "No newest version waits for more evidence or for a sign-off."
)
NO_REGRESSION = Check("no_regression", "No newest version is proven worse than its baseline.")
GATE_CHECKS = (NOT_BLOCKED, NO_OPEN_REVIEW, NO_REGRESSION)
CORPORA_READY = Check("corpora_ready", "Every corpus of the suite is built and up to date.")
SUITE_CHECKS = (*GATE_CHECKS, CORPORA_READY)

_QUOTED_MODELS = 3


def check_gate(standings: pd.DataFrame, unjudged: Sequence[str] = ()) -> list[Finding]:
    """One finding for each of `GATE_CHECKS`, whose offenders are models.

    Pass those that `mmd3 gate` judges, so that the two agree.
    """
    why = "It has no current results on this corpus."
    waiting = pd.concat(
        [
            pd.DataFrame({"model": list(unjudged), "reason": why, "compared": ""}),
            standings[standings["status"] == "review"],
        ]
    )
    return [
        _finding(NOT_BLOCKED, standings[standings["status"] == "block"]),
        _finding(NO_OPEN_REVIEW, waiting),
        _finding(NO_REGRESSION, standings[standings["regressed"]]),
    ]


def check_suite(missing: Sequence[SuiteMember]) -> Finding:
    message = " ".join(f"{member.title}: {member.problem}" for member in missing)
    titles = [member.title for member in missing]
    return Finding(CORPORA_READY.name, not missing, message or CORPORA_READY.description, titles)


def _finding(check: Check, failing: pd.DataFrame) -> Finding:
    if failing.empty:
        return Finding(check.name, True, check.description)
    newest = failing.tail(_QUOTED_MODELS)
    message = " ".join(f"{row.model}: {row.reason} {row.compared}" for row in newest.itertuples())
    return Finding(check.name, False, message, failing["model"].tolist())
