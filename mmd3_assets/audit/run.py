"""One audit, from its decisions and votes to its result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial

import pandas as pd

from mmd3_assets.audit.baselines import (
    EarlierRows,
    as_baseline,
    baselines_of,
    regressions,
    still_needed,
)
from mmd3_assets.audit.cutoffs import auc_rows, cutoff_table
from mmd3_assets.audit.failures import JudgedRows
from mmd3_assets.audit.filters import ERRORS, by_error
from mmd3_assets.audit.history import (
    AuditedVersion,
    AuditHistory,
    digest_of,
    outcomes_of,
    regression_terms,
)
from mmd3_assets.audit.holds import holds_of, is_cutoff_picked, version_key, withheld_rows
from mmd3_assets.audit.notes import notes_on
from mmd3_assets.audit.outcomes import (
    SliceOutcomes,
    gaps_and_floors,
    policy_of,
    reference_of,
    slices_of,
)
from mmd3_assets.audit.probabilities import OTHER, POSITIVE, code_filter
from mmd3_assets.audit.result import AuditResult
from mmd3_assets.audit.review_queue import agreement_table, queue_reasons, review_queue
from mmd3_assets.audit.rows import NO_SLICE, AuditRows, code_rows
from mmd3_assets.audit.tables import (
    deciding_by_slice,
    flip_table,
    gaps_table,
    rates_of,
    rates_table,
    slice_table,
    threshold_table,
    worst_first,
)
from mmd3_assets.corpora.corpus import Terms
from mmd3_assets.files.frames import NONE
from mmd3_assets.files.wording import plural
from mmd3_assets.gate.judging import Case, judge
from mmd3_assets.gate.reasons import hold_sentence, leading, verdict_reason
from mmd3_assets.gate.result import Baseline, Cause, Decision, Hold, Result
from mmd3_assets.gate.signoffs import signed
from mmd3_assets.gate.words import Words
from mmd3_assets.reviews.sources import Source
from mmd3_assets.settings.policies import AuditPolicy
from mmd3_assets.storage.hashing import fingerprint
from mmd3_assets.tasks.metric import ACCURACY

_MOST_SLICES_NAMED = 8
# These change how files are read and shown. Whatever they do to the results counts through those.
_NOT_SIGNED = {
    "encoding",
    "no_text",
    "queue_limit",
    "context_columns",
    "columns",
    "review_columns",
    "baseline",
}

# What the model said, so that new votes make no new version.
_VERSIONED = ["id", "audit_slice", "proposed", "confidence", "score", "probability", "errors"]


@dataclass(frozen=True)
class PendingAudit:
    result: AuditResult
    keep: Callable[[], None]  # Adds these decisions to the history.


def run_audit(
    source: Source,
    votes: pd.DataFrame,
    policy: AuditPolicy,
    history: AuditHistory | None = None,
    notes: Sequence[str] = (),
) -> PendingAudit:
    if policy.no_text:
        votes = votes.assign(rationale="")  # Reviewers quote the messages.
    audited = (code_filter if policy.probability_column else code_rows)(source, votes, policy)
    outcomes = pd.DataFrame()
    key = ""
    if history:
        outcomes = outcomes_of(audited)
        key = version_key(audited, digest_of(outcomes.filter(_VERSIONED)), history)
    slices = slices_of(audited)
    baselines = baselines_of(audited, slices, history, key)
    withheld = withheld_rows(audited, baselines, history, key)
    is_picked = history is not None and is_cutoff_picked(audited, baselines, history, key)
    holds = list(holds_of(audited, baselines, withheld, is_picked=is_picked))
    result = _result(audited, slices, baselines, holds, votes, notes)
    if withheld:
        result = replace(result, _lost_cover=True)
    if history is None:
        return PendingAudit(result, lambda: None)
    gate = replace(
        result._gate,
        fingerprint=_fingerprint(result, outcomes, baselines),
        has_earlier=result._gate.has_earlier or bool(history.earlier(key)),
    )
    version = AuditedVersion(
        key=key,
        name=history.name_for(key, source.path.name),
        verdict=gate.verdict,
        reason=result.reasons[0],
        regressed=gate.regressed,
        fingerprint=gate.fingerprint,
        terms=regression_terms(policy),
        labelled=int((audited.truth != NONE).sum()),
        is_cutoff_picked=is_picked,
    )
    needed = still_needed(baselines)
    result = replace(result, _gate=signed(gate, history.sign_offs.all(), date.today()))
    return PendingAudit(result, lambda: history.record(version, outcomes, needed))


def _result(
    audited: AuditRows,
    slices: Sequence[SliceOutcomes],
    baselines: Sequence[EarlierRows],
    holds: Sequence[Hold],
    votes: pd.DataFrame,
    notes: Sequence[str],
) -> AuditResult:
    chosen = reference_of(audited)
    policy = policy_of(audited)
    code = audited.slice_names.index(chosen.name)
    judged = JudgedRows(audited, slices, slices[code], baselines)
    comparisons = [
        *gaps_and_floors(audited, slices, judged.reference, policy),
        *regressions(baselines),
    ]
    if audited.probability is not None:
        comparisons = list(by_error(comparisons))
    (gate,) = judge(Case("", policy, chosen, comparisons, holds))
    synthetic = {gap.slice.subset for gap in comparisons if gap.hold is Cause.SYNTHETIC}
    words = replace(_words(audited), synthetic=synthetic)
    rates = rates_of(audited, slices)
    by_slice = slice_table(audited, gate, words)
    gaps = gaps_table(audited, gate, "gap", comparisons)
    needs = queue_reasons(audited, rates, policy.labels)
    flips = flip_table(audited, code)
    in_use = [earlier for earlier in baselines if earlier.role is not Baseline.BEST]
    return AuditResult(
        reasons=_reasons(gate, words, by_slice),
        notes=(*notes_on(judged, gaps, needs, votes), *notes),
        policy=audited.policy,
        labels=audited.labels.names if audited.score is None else (),
        clustered=any(sliced.score.items.clusters is not None for sliced in slices),
        slices=by_slice,
        rates=rates_table(audited, rates, list(auc_rows(audited, slices, judged.reference))),
        gaps=gaps,
        thresholds=threshold_table(audited, rates),
        cutoffs=cutoff_table(audited, slices),
        flips=flips[:0] if audited.is_graded else flips,
        agreement=agreement_table(audited),
        queue=review_queue(audited, needs),
        votes=votes.drop(columns="from_queue"),
        ids_without_slice=audited.ids_without_slice,
        regressions=gaps_table(audited, gate, "regression", comparisons),
        score=audited.source.score_name,
        _gate=replace(
            gate, shown=tuple(filter(_is_on_first_screen, gate.shown)), has_earlier=bool(in_use)
        ),
        _as_baseline=partial(as_baseline, audited, slices, baselines),
        _is_graded=audited.is_graded,
        _lost_cover=any(earlier.lost_slices for earlier in in_use),
        _words=words,
        _rows=judged,
    )


def _words(audited: AuditRows) -> Words:
    if audited.is_speech:
        cluster = "speaker" if "cluster" in audited.source.rows else "sentence"
        return Words(audited.policy.support, Terms(item="clip", text="clip", cluster=cluster))
    words = Words(audited.policy.support, Terms(item="row", text="message"))
    if audited.probability is None:
        return words
    positive = f"“{audited.labels.names[POSITIVE]}” "
    kinds = {ERRORS[POSITIVE].name: positive, ERRORS[OTHER].name: f"non-{positive}"}
    return replace(words, kinds=kinds)


def _reasons(gate: Result, words: Words, slices: pd.DataFrame) -> tuple[str, ...]:
    """The verdict's reason, and then those of the further slices that do not pass."""
    first = leading(gate.decisions)
    is_open = slices["verdict"].isin(["block", "review"])
    is_further = slices["audit_slice"] != (first.slice.subset or NO_SLICE if first else "")
    reasons = worst_first(slices[is_open & is_further])["reason"].tolist()
    more = len(reasons) - _MOST_SLICES_NAMED
    if more > 0:
        reasons[_MOST_SLICES_NAMED:] = [f"Not passed either: {plural(more, 'more slice')}."]
    holds = map(hold_sentence, gate.holds) if gate.verdict == "block" else ()
    return verdict_reason(gate, words), *reasons, *holds


def _is_on_first_screen(decision: Decision) -> bool:
    return decision.slice.kind == "gap" and decision.metric == ACCURACY.name and decision.is_whole


def _fingerprint(
    result: AuditResult, outcomes: pd.DataFrame, baselines: Sequence[EarlierRows]
) -> str:
    """What a sign-off is bound to: the policy, the decisions, their baselines and the verdicts."""
    # Defaults are left out, so that a later release can add a setting and keep sign-offs.
    settings = AuditPolicy.model_fields.keys() - _NOT_SIGNED
    firm = (Baseline.NAMED, Baseline.APPROVED)
    # Stored sign-offs take a guessed reference as a hold on the audit, and not on a slice.
    only_guessed = [
        name
        for name, decisions in deciding_by_slice(result._gate).items()
        if all(decision.cause is Cause.GUESSED for decision in decisions)
    ]
    slices = result.slices[["audit_slice", "disputed", "disputed_and_wrong", "verdict"]].copy()
    slices.loc[slices["audit_slice"].isin(only_guessed), "verdict"] = "pass"
    return fingerprint(
        result.policy.model_dump(mode="json", include=settings, exclude_defaults=True),
        digest_of(outcomes),
        [digest_of(earlier.table) for earlier in baselines if earlier.role in firm],
        slices.values.tolist(),
    )
