"""The steps of an audit, in order."""

import numpy as np
import pandas as pd

from mmd3_assets.audit.decisions import Decisions, code_decisions
from mmd3_assets.audit.flips import flip_table
from mmd3_assets.audit.gaps import gap_table
from mmd3_assets.audit.notes import label_notes, reference_notes, row_notes, vote_notes
from mmd3_assets.audit.rates import measure_rates
from mmd3_assets.audit.result import AuditResult
from mmd3_assets.audit.reviews import agreement_table, queue_reasons, review_queue
from mmd3_assets.audit.sources import Source
from mmd3_assets.audit.spelling import NONE
from mmd3_assets.audit.thresholds import threshold_table
from mmd3_assets.audit.verdict import gate, slice_table
from mmd3_assets.errors import InputError
from mmd3_assets.files.problems import listed, shown
from mmd3_assets.settings.audit import AuditPolicy
from mmd3_assets.stats.evidence import DEFAULT_REFERENCE


def run_audit(source: Source, votes: pd.DataFrame, policy: AuditPolicy) -> AuditResult:
    if policy.no_text:
        votes = votes.assign(rationale="")  # Reviewers quote the messages.
    decisions = code_decisions(source, votes, policy)
    reference = _reference(decisions)
    rates = measure_rates(decisions)
    gaps = gap_table(decisions, rates, reference)
    slices = slice_table(decisions, gaps)
    verdict, reasons = gate(decisions, slices)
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
