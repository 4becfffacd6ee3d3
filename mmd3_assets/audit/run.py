"""One audit, from its decisions and votes to its result.

An audit of files also counts the votes and the earlier decisions that a store has kept.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from mmd3_assets.audit.baselines import (
    EarlierRows,
    as_baseline,
    baselines_of,
    regressions,
    still_needed,
    withheld_rows,
)
from mmd3_assets.audit.cutoffs import auc_rows, cutoff_table
from mmd3_assets.audit.failures import JudgedRows
from mmd3_assets.audit.filters import ERRORS, by_error, is_cutoff_picked
from mmd3_assets.audit.history import (
    AuditedVersion,
    AuditHistory,
    digest_of,
    outcomes_of,
    regression_terms,
)
from mmd3_assets.audit.inputs import DecisionsFile, DecisionsOrigin, read_decisions
from mmd3_assets.audit.notes import (
    baseline_notes,
    copy_notes,
    label_notes,
    pair_notes,
    reference_notes,
    row_notes,
    ruling_notes,
    vote_notes,
)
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
from mmd3_assets.errors import InputError
from mmd3_assets.files.frames import NONE
from mmd3_assets.files.wording import listed, plural, shown
from mmd3_assets.gate.judging import Case, judge
from mmd3_assets.gate.reasons import hold_sentence, leading, verdict_reason
from mmd3_assets.gate.result import Baseline, Cause, Decision, Hold, Result
from mmd3_assets.gate.signoffs import signed
from mmd3_assets.gate.words import Words
from mmd3_assets.reviews.sources import Source, reviews_source
from mmd3_assets.reviews.vote_log import IncomingVotes, VoteLog
from mmd3_assets.reviews.votes import (
    mixed_versions,
    positions_in,
    read_votes,
    refuse_rival_key,
    require_ids,
    unlabelled_notes,
)
from mmd3_assets.settings.policies import AuditFile, AuditPolicy, ReviewColumn
from mmd3_assets.settings.section import validated
from mmd3_assets.storage import Store
from mmd3_assets.storage.hashing import file_digest, fingerprint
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

AUDITS = "audits"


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
        key = digest_of(outcomes.filter(_VERSIONED))
    slices = slices_of(audited)
    baselines = baselines_of(audited, slices, history, key)
    withheld = withheld_rows(audited, baselines, history, key)
    is_picked = history is not None and is_cutoff_picked(audited, baselines, history, key)
    holds = list(_holds(audited, baselines, withheld, is_picked=is_picked))
    result = _result(audited, slices, baselines, holds, votes, notes)
    result = replace(result, _lost_cover=result._lost_cover or bool(withheld))
    if history is None:
        return PendingAudit(result, lambda: None)
    gate = replace(result._gate, fingerprint=_fingerprint(result, outcomes, baselines))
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
    comparisons = [
        *gaps_and_floors(audited, slices, slices[code], policy),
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
    ids = audited.source.rows["id"]
    unsliced = tuple(ids[audited.slice == len(audited.named_slices)].tolist())
    flips = flip_table(audited, code)
    in_use = [earlier for earlier in baselines if earlier.role is not Baseline.BEST]
    return AuditResult(
        reasons=_reasons(gate, words, by_slice),
        notes=(
            *reference_notes(audited, gaps),
            *audited.source.notes,
            *audited.notes,
            *row_notes(audited, unsliced, needs),
            *copy_notes(audited),
            *pair_notes(audited, slices, slices[code]),
            *baseline_notes(baselines),
            *label_notes(audited),
            *ruling_notes(audited),
            *vote_notes(audited, votes),
            *notes,
        ),
        policy=audited.policy,
        labels=audited.labels.names if audited.score is None else (),
        clustered=any(sliced.score.items.clusters is not None for sliced in slices),
        slices=by_slice,
        rates=rates_table(audited, rates, list(auc_rows(audited, slices, slices[code]))),
        gaps=gaps,
        thresholds=threshold_table(audited, rates),
        cutoffs=cutoff_table(audited, slices),
        flips=flips[:0] if audited.is_graded else flips,
        agreement=agreement_table(audited),
        queue=review_queue(audited, needs),
        votes=votes.drop(columns="from_queue"),
        ids_without_slice=unsliced,
        regressions=gaps_table(audited, gate, "regression", comparisons),
        score=audited.source.score_name,
        _gate=replace(
            gate, shown=tuple(filter(_is_on_first_screen, gate.shown)), has_earlier=bool(in_use)
        ),
        _as_baseline=partial(as_baseline, audited, slices, baselines),
        _is_graded=audited.is_graded,
        _lost_cover=any(earlier.lost_slices for earlier in in_use),
        _words=words,
        _rows=JudgedRows(audited, slices, slices[code], baselines),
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


def _holds(
    audited: AuditRows, baselines: Sequence[EarlierRows], withheld: str, *, is_picked: bool
) -> Iterator[Hold]:
    """What keeps the gate from passing, whatever the rates are."""
    policy = audited.policy
    yield from (Hold(Cause.DOUBTFUL_INPUT, doubt) for doubt in audited.doubts)
    missing = [name for name in policy.slices if audited.slice_code(name) == NONE]
    if missing:
        doubt = f"The policy needs slices that have no rows: {listed(missing)}."
        yield Hold(Cause.NO_SUCH_VARIETY, doubt)
    for earlier in baselines:
        if earlier.role is Baseline.NAMED and earlier.lost_slices:
            doubt = f"The baseline has slices that have no rows now: {listed(earlier.lost_slices)}."
            yield Hold(Cause.LOST_ROWS, doubt)
    if len(audited.named_slices) < 2:
        yield Hold(Cause.ONE_VARIETY, "There is only one slice, so nothing can be compared.")
    versions = mixed_versions(audited.votes)
    if versions:
        doubt = f"The votes were cast under different policy versions ({listed(versions)})."
        yield Hold(Cause.MIXED_VOTES, doubt)
    record = {"source (--slice-source)": policy.slice_source, "consent (--consent)": policy.consent}
    absent = " or ".join(what for what, text in record.items() if not text.strip())
    if absent:
        doubt = f"The policy does not record the slice labels' {absent}, so the gate cannot pass."
        yield Hold(Cause.UNRECORDED, doubt)
    if withheld:
        yield Hold(Cause.LOST_ROWS, withheld)
    if is_picked:
        doubt = "another cutoff was tried on these rows first, and one picked from them flatters it"
        yield Hold(Cause.DOUBTFUL_INPUT, doubt, "Judge this cutoff on rows that are new.")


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


def audit_with_memory(
    files: Sequence[DecisionsFile],
    reviews: Sequence[Path],
    policy: AuditPolicy,
    log: VoteLog,
    history: AuditHistory,
    *,
    reviewer: str = "",
) -> tuple[PendingAudit, IncomingVotes]:
    """Audit these files with the kept votes and the earlier decisions.

    It stores nothing. Keep the two results only when no input can be refused any more.
    """
    source = read_decisions(files, policy)
    received, notes = [], []
    for path in reviews:
        votes, notes_on_file = votes_on(files, source, path, policy, reviewer)
        received.append((path, votes))
        notes += notes_on_file
    arrival = log.receive(received)
    if len(arrival.kept):
        require_ids(source)
    notes += arrival.notes
    return run_audit(source, arrival.votes, policy, history, notes), arrival


def audit_file(name: str, audit: AuditFile, store: Store) -> AuditResult:
    """Run the audit `[audits.NAME]`. Its votes add up in `store`, whatever its file holds now."""
    log = VoteLog(store, AUDITS, name)
    history = AuditHistory(store, AUDITS, name)
    files = [DecisionsFile(path) for path in (audit.file, *audit.more_files)]
    reviews = [audit.reviews] if audit.reviews else []
    audited, arrival = audit_with_memory(files, reviews, audit, log, history)
    log.keep(arrival)
    audited.keep()
    return audited.result


def audit_fingerprint(name: str, audit: AuditFile, store: Store) -> str:
    """A fingerprint of all that the audit reads. Take it after `audit_file`."""
    paths = (audit.file, audit.reviews, *audit.more_files)
    files = [file_digest(path) if path and path.is_file() else "" for path in paths]
    policy = audit.model_dump(mode="json", exclude={"file", "reviews", "more_files"})
    today = date.today().isoformat()
    sign_offs = [
        (vars(sign_off), sign_off.expires >= today)
        for sign_off in AuditHistory(store, AUDITS, name).sign_offs.all()
    ]
    votes = VoteLog(store, AUDITS, name).fingerprint()
    return fingerprint(policy, files, votes, _baseline_state(audit.baseline), sign_offs)


def _baseline_state(path: Path | None) -> str | None:
    if path and path.is_file():
        return file_digest(path)
    latest = AuditHistory.in_folder(path).latest() if path else None
    return latest.fingerprint if latest else None


def with_options(policy: AuditPolicy, options: Mapping[str, Any]) -> AuditPolicy:
    return validated(type(policy), {**policy.model_dump(), **options})


def votes_on(
    decided: DecisionsOrigin,
    decisions: Source,
    origin: Path | pd.DataFrame,
    policy: AuditPolicy,
    reviewer: str = "",
) -> tuple[pd.DataFrame, list[str]]:
    """The votes in a table of reviews, and notes on them. `decisions` was read from `decided`."""
    require_ids(decisions)
    if decisions.score_name:
        raise InputError(f"{decisions.path}: votes are on labels, and this audit is of a score.")
    # An annotation tool adds an id of its own, so the key that was named comes first.
    key: dict[ReviewColumn, str] = {}
    if "id" in policy.columns:
        key["id"] = str(policy.columns["id"])
    source = reviews_source(origin, key | policy.review_columns, policy.encoding)
    ids = decisions.rows["id"]
    votes = read_votes(source, ids, reviewer=reviewer, keep_rationales=not policy.no_text)
    if len(votes) and (positions_in(ids, votes["id"]) < 0).all():
        raise source.error(
            votes.index[0],
            f"the id {shown(votes['id'].iloc[0])} is not in {decisions.path}, and neither is that "
            "of any other vote. Are these the reviews of those decisions?",
        )
    if not decisions.parts and "item" not in decisions.rows:
        table = decided if isinstance(decided, pd.DataFrame) else decided[0].path
        refuse_rival_key((table, decisions), (origin, source), votes, policy)
    return votes, unlabelled_notes(source)
