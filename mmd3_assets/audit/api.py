"""Audit a classifier's decisions, from a DataFrame or from files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError

from mmd3_assets.audit.decisions import Decisions, code_decisions
from mmd3_assets.audit.flips import flip_table
from mmd3_assets.audit.gaps import gap_table
from mmd3_assets.audit.notes import label_notes, reference_notes, row_notes, vote_notes
from mmd3_assets.audit.rates import measure_rates
from mmd3_assets.audit.result import AuditResult
from mmd3_assets.audit.review_queue import agreement_table, queue_reasons, review_queue
from mmd3_assets.audit.thresholds import threshold_table
from mmd3_assets.audit.verdict import overall_verdict, slice_table
from mmd3_assets.errors import InputError
from mmd3_assets.files.wording import listed, shown
from mmd3_assets.hashing import file_digest, fingerprint
from mmd3_assets.reviews.sources import Source, decisions_source, reviews_source
from mmd3_assets.reviews.spelling import NONE
from mmd3_assets.reviews.votes import VoteLog, merge_votes, new_votes, positions_in, read_votes
from mmd3_assets.settings.audit import AuditFile, AuditPolicy
from mmd3_assets.storage import Store
from mmd3_assets.vocabulary import DEFAULT_REFERENCE


def audit_decisions(
    decisions: pd.DataFrame,
    *,
    reviews: pd.DataFrame | None = None,
    policy: AuditPolicy | None = None,
    **options: Any,
) -> AuditResult:
    """Audit `audit_slice`, `predicted` and `reviewed`; without an `id` column the index serves.

    `reviews` has one vote in each row: `id`, `reviewer` and `label`. The options are the fields of
    `AuditPolicy`, such as `reference="en-US"` or `margin=0.03`, and they override `policy`.
    """
    policy = with_options(policy or AuditPolicy(), options)
    source = decisions_source(decisions, policy)
    batches = [] if reviews is None else [_votes_on(source, reviews, policy, "")]
    return run_audit(source, merge_votes(batches), policy)


def audit_with_kept_votes(
    file: Path,
    reviews: Sequence[Path],
    kept: pd.DataFrame,
    policy: AuditPolicy,
    *,
    reviewer: str = "",
) -> tuple[AuditResult, pd.DataFrame]:
    """The audit, and the votes that are new. Keep those only now, when no input can be refused."""
    source = decisions_source(file, policy)
    given = merge_votes([_votes_on(source, path, policy, reviewer) for path in reviews])
    fresh = new_votes(given, kept)
    return run_audit(source, merge_votes([kept, fresh]), policy), fresh


def audit_file(name: str, audit: AuditFile, store: Store) -> AuditResult:
    """Run the audit `[audits.NAME]`. Its votes add up in `store`, whatever its file holds now."""
    log = VoteLog(store, "audits", name)
    reviews = [audit.reviews] if audit.reviews else []
    result, fresh = audit_with_kept_votes(audit.file, reviews, log.read(), audit)
    log.add(fresh)
    return result


def audit_fingerprint(name: str, audit: AuditFile, store: Store) -> str:
    """Changes when the policy, a file or the kept votes do. Take it after `audit_file`."""
    files = [file_digest(p) if p and p.is_file() else "" for p in (audit.file, audit.reviews)]
    policy = audit.model_dump(mode="json", exclude={"file", "reviews"})
    return fingerprint(policy, files, VoteLog(store, "audits", name).fingerprint())


def with_options(policy: AuditPolicy, options: Mapping[str, Any]) -> AuditPolicy:
    try:
        return type(policy).model_validate({**policy.model_dump(), **options})
    except ValidationError as error:
        problem = error.errors()[0]
        name = ".".join(part for part in problem["loc"] if isinstance(part, str))
        if problem["type"] == "extra_forbidden":
            known = ", ".join(AuditPolicy.model_fields)
            raise InputError(f"There is no option {name}. The options are: {known}.") from None
        cause = problem["msg"][:1].lower() + problem["msg"][1:]
        raise InputError(f"{name} cannot be {problem['input']!r}: {cause}.") from None


def _votes_on(
    decisions: Source, origin: Path | pd.DataFrame, policy: AuditPolicy, reviewer: str
) -> pd.DataFrame:
    source, ids = reviews_source(origin, policy.review_columns), decisions.rows["id"]
    votes = read_votes(source, ids, reviewer=reviewer, keep_rationales=not policy.no_text)
    if len(votes) and (positions_in(ids, votes["id"]) < 0).all():
        raise source.error(
            votes.index[0],
            f"the id {shown(votes['id'].iloc[0])} is not in {decisions.path}, and neither is that "
            "of any other vote. Are these the reviews of those decisions?",
        )
    return votes


def run_audit(source: Source, votes: pd.DataFrame, policy: AuditPolicy) -> AuditResult:
    if policy.no_text:
        votes = votes.assign(rationale="")  # Reviewers quote the messages.
    decisions = code_decisions(source, votes, policy)
    reference = _reference(decisions)
    rates = measure_rates(decisions)
    gaps = gap_table(decisions, rates, reference)
    slices = slice_table(decisions, gaps)
    verdict, reasons = overall_verdict(decisions, slices)
    needs = queue_reasons(decisions, rates)
    unsliced = tuple(source.rows["id"][decisions.slice == len(decisions.named_slices)].tolist())
    return AuditResult(
        verdict=verdict,
        reasons=reasons,
        notes=(
            *reference_notes(decisions, gaps),
            *row_notes(decisions, unsliced, needs),
            *label_notes(decisions),
            *vote_notes(decisions, votes),
        ),
        policy=policy,
        reference=decisions.slice_names[reference],
        labels=decisions.labels.names,
        clustered=decisions.cluster is not None,
        slices=slices,
        rates=rates.table(),
        gaps=gaps,
        thresholds=threshold_table(decisions, rates),
        flips=flip_table(decisions, reference),
        agreement=agreement_table(decisions),
        queue=review_queue(decisions, needs),
        votes=votes.drop(columns="from_queue"),
        ids_without_slice=unsliced,
    )


def _reference(decisions: Decisions) -> int:
    named = decisions.policy.reference
    code = decisions.slice_code(named or DEFAULT_REFERENCE)
    if code != NONE:
        return code
    if named:
        raise InputError(
            f"{decisions.source.path}: the reference {shown(named)} is not one of its slices, "
            f"which are: {listed(decisions.named_slices, 20)}."
        )
    labelled = decisions.per_slice(decisions.truth != NONE)
    return int(np.argmax(labelled[: len(decisions.named_slices)]))
