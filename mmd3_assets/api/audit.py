"""`audit_decisions`: an audit from Python, of a DataFrame or of files."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from mmd3_assets.audit.inputs import DecisionsFile, DecisionsOrigin, read_decisions, votes_on
from mmd3_assets.audit.result import AuditResult
from mmd3_assets.audit.run import run_audit
from mmd3_assets.errors import InputError
from mmd3_assets.report.audit import audit_results
from mmd3_assets.report.page import notebook_fragment
from mmd3_assets.reviews.votes import merge_votes
from mmd3_assets.settings.policies import AuditPolicy
from mmd3_assets.settings.section import with_options


def audit_decisions(
    decisions: pd.DataFrame | str | Path | Sequence[str | Path],
    *,
    reviews: pd.DataFrame | None = None,
    policy: AuditPolicy | None = None,
    **options: Any,
) -> AuditResult:
    """Audit `audit_slice`, `predicted` and `reviewed`; without an `id` column the index serves.

    With `score_column`, a score is audited in place of labels. A filter is audited with
    `probability_column`, `positive` and `cutoff`, and a speech recogniser with `transcript_column`
    and `spoken_column`. `decisions` can also be a file or several, such as the logs of lm-eval,
    Inspect or promptfoo.

    `reviews` has one vote in each row: `id`, `reviewer` and `label`. The options are the fields of
    `AuditPolicy`, such as `reference="en-US"` or `margin=0.03`, and they override `policy`.
    """
    policy = with_options(policy or AuditPolicy(), options)
    origin = _origin_of(decisions)
    source = read_decisions(origin, policy)
    votes = merge_votes([])
    notes: list[str] = []
    if reviews is not None:
        votes, notes = votes_on(origin, source, reviews, policy)
    result = run_audit(source, merge_votes([votes]), policy, notes=notes).result
    return replace(result, _as_html=_fragment)


def _fragment(result: AuditResult) -> str:
    return notebook_fragment(audit_results(result, "the decisions"), result.notes)


def _origin_of(decisions: object) -> DecisionsOrigin:
    if isinstance(decisions, pd.DataFrame):
        return decisions
    paths = [decisions] if isinstance(decisions, str | Path) else decisions
    if isinstance(paths, list | tuple) and all(isinstance(path, str | Path) for path in paths):
        return [DecisionsFile.of(path) for path in paths]
    raise InputError(f"decisions: a pandas DataFrame is needed, not {type(decisions).__name__}.")
