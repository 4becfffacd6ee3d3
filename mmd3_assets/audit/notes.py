"""What was merged, left out or assumed, so that nothing happens to the data silently."""

import shlex
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from mmd3_assets.audit.failures import JudgedRows
from mmd3_assets.audit.outcomes import SliceOutcomes
from mmd3_assets.audit.rows import AuditRows
from mmd3_assets.files.frames import NONE, Codes, Flags, Floats
from mmd3_assets.files.wording import listed, plural
from mmd3_assets.gate.result import Baseline
from mmd3_assets.reviews.votes import mixed_versions, positions_in, reviewer_keys, under_versions


def notes_on(
    judged: JudgedRows, gaps: pd.DataFrame, queue_reasons: Codes, votes: pd.DataFrame
) -> Iterator[str]:
    audited = judged.audited
    yield from _reference_notes(audited, gaps)
    yield from audited.source.notes
    yield from audited.notes
    yield from _row_notes(audited, queue_reasons)
    yield from _copy_notes(audited)
    yield from _pair_notes(audited, judged.slices, judged.reference)
    for earlier in judged.baselines:
        if earlier.role in (Baseline.APPROVED, Baseline.PROVISIONAL) and earlier.lost_slices:
            yield f"In {earlier.name}, and with no rows now: {listed(earlier.lost_slices)}."
    yield from _label_notes(audited)
    yield from _slip_notes(audited)
    yield from _vote_notes(audited, votes)


def _row_notes(audited: AuditRows, queue_reasons: Codes) -> Iterator[str]:
    unsliced = audited.ids_without_slice
    if unsliced:
        yield (
            f"No slice is given for {plural(len(unsliced), 'row')} ({listed(unsliced)}). They are "
            "shown as (no slice), and keep the gate from passing if they are proven behind."
        )
    if audited.is_speech:  # Its notes were made as it was read.
        return
    if audited.score is not None:
        yield from _score_notes(audited, audited.score)
        return
    if audited.probability is not None:
        yield from _score_notes(audited, audited.probability)
    unreviewed = audited.per_slice((audited.truth == NONE) & ~audited.disputed)
    if unreviewed.any():
        most = int(unreviewed.argmax())
        yield (
            f"Left out of the error rates for want of a label: {plural(unreviewed.sum(), 'row')}, "
            f"with {unreviewed[most]:,} in {audited.slice_names[most]}."
        )
    disputed = _count(audited.disputed)
    if disputed:
        yield f"Left out of the error rates until adjudicated: {plural(disputed, 'dispute')}."
    unsure = _count(np.isnan(audited.confidence))
    if 0 < unsure < len(audited.slice):
        yield f"No threshold applies to {plural(unsure, 'row')} without a confidence."
    needed = _count(queue_reasons != NONE)
    if needed > audited.policy.queue_limit:
        yield (
            f"The review queue holds the first {audited.policy.queue_limit:,} of {needed:,} "
            "cases. Raise --queue-limit for more."
        )


def _score_notes(audited: AuditRows, score: Floats) -> Iterator[str]:
    ids = audited.source.rows["id"]
    for rows, fate in (
        (np.isnan(score), "Left out, with an error or no score"),
        (audited.errored & ~np.isnan(score), "Counted as failed, after an error"),
    ):
        if rows.any():
            named = f"{plural(_count(rows), 'row')} ({listed(ids[rows].tolist(), 3)})"
            yield f"{fate}: {named}. The verdict must hold whatever they would have scored."


def _reference_notes(audited: AuditRows, gaps: pd.DataFrame) -> Iterator[str]:
    """A note if a default reference is itself behind. The gate looks only for shortfalls."""
    if audited.probability is None and not audited.is_speech:
        whole = gaps.query("metric == 'accuracy' and category == ''")
        lead, least_lead = whole["error"], whole["error_low"]
    else:
        whole = gaps.query("category == ''")
        lead, least_lead = -whole["error"], -whole["error_high"]
    ahead = whole[(least_lead > 0) & (lead > audited.policy.margin)]
    if len(ahead) and audited.slice_code(audited.policy.reference) == NONE:
        best, reference = ahead.iloc[0][["audit_slice", "reference"]]
        yield (
            f"{reference} is the reference by default, but the model does better on {best}. "
            f"To judge {reference} too, pass --reference {shlex.quote(best)}."
        )


def _copy_notes(audited: AuditRows) -> Iterator[str]:
    rows = audited.source.rows
    if "text_key" in rows and not audited.source.has_repeats:
        is_copy = rows[["text_key"]].assign(slice=audited.slice).duplicated()
        copies = _count(is_copy & (rows["text_key"] != ""))
        if copies:
            yield f"One cluster with an earlier row of the same text: {plural(copies, 'row')}."


def _pair_notes(
    audited: AuditRows, slices: Sequence[SliceOutcomes], reference: SliceOutcomes
) -> Iterator[str]:
    if audited.pair is None:
        return
    compared = (s.score for s in slices[: len(audited.named_slices)] if s is not reference)
    partners = np.concatenate([[], *(c.partners_in(reference.score)[c.rows] for c in compared)])
    alone = _count(partners == NONE)
    if alone:
        yield (
            f"Left out of the pairs: {plural(alone, 'row')} without exactly one row of the same "
            f"pair_id and label in {reference.name}. A rate is also judged on all rows if over a "
            "tenth are."
        )
    members = np.flatnonzero(reference.score.counted & (reference.score.items.pair != NONE))
    unused = _count(~np.isin(members, partners))
    if unused:
        lone = f"{plural(unused, 'row')} of {reference.name}"
        yield f"Left out of the pairs: {lone} with no other side."


def _label_notes(audited: AuditRows) -> Iterator[str]:
    """Notes on the labels that only one side uses, which are often misspellings."""
    if audited.score is not None:
        return
    names = audited.labels.names
    said = set(pd.unique(audited.proposed)) - {NONE}
    meant = set(audited.reviewed_labels)
    for codes, what in (
        (said - meant, "Only the model uses"),
        (meant - said, "The model never predicts"),
    ):
        if codes:
            yield f"{what}: {listed([f'“{names[code]}”' for code in sorted(codes)])}."


def _slip_notes(audited: AuditRows) -> Iterator[str]:
    """A note on labels that only one reviewer used, which may be slips."""
    votes, labels = audited.votes, audited.labels
    votes = votes.assign(code=labels.codes_of(votes["label"]), who=reviewer_keys(votes))
    users = votes.groupby("code")["who"].nunique()
    lone = set(users.index[users == 1]) - {
        *pd.unique(audited.proposed),
        *pd.unique(audited.given),
    }
    latest = votes.drop_duplicates(["item", "who"], keep="last")
    named = [
        f"“{vote.label}” by {vote.reviewer} on id {vote.id}"
        for vote in latest[latest["code"].isin(lone)].itertuples()
    ]
    if named:
        yield f"Votes for a label that nobody else used: {listed(named)}. Is it misspelt?"


def _vote_notes(audited: AuditRows, votes: pd.DataFrame) -> Iterator[str]:
    chosen = under_versions(votes, audited.policy.policy_versions)
    uncounted = len(votes) - len(chosen)
    if uncounted:
        yield f"Kept but not counted: {plural(uncounted, 'vote')} under other policy versions."
    is_stray = positions_in(audited.source.rows["id"], chosen["id"]) < 0 if len(chosen) else False
    strays = int(np.sum(is_stray))
    if strays:
        ids = chosen["id"][is_stray].unique()
        yield (
            f"Kept but not counted: {plural(strays, 'vote')} on ids that are not among the "
            f"decisions ({listed(ids)})."
        )
    pooled = audited.policy.policy_versions
    if len(pooled) > 1:
        yield f"Votes under these policy versions are pooled: {listed(pooled)}."
    if mixed_versions(audited.votes):
        yield (
            "Agreement is given for each policy version apart. An item whose label differs "
            "between versions counts as disputed."
        )


def _count(rows: Flags) -> int:
    return int(rows.sum())
