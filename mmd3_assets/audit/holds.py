"""What keeps an audit from passing, whatever its rates are."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from mmd3_assets.audit.baselines import EarlierRows
from mmd3_assets.audit.history import AuditHistory, digest_of, same_rows
from mmd3_assets.audit.probabilities import POSITIVE, flagged
from mmd3_assets.audit.rows import AuditRows
from mmd3_assets.files.frames import NONE, Codes, Flags, Floats
from mmd3_assets.files.wording import listed
from mmd3_assets.gate.lost_items import is_selection
from mmd3_assets.gate.result import Baseline, Cause, Hold
from mmd3_assets.gate.rules import ROUNDING
from mmd3_assets.reviews.votes import mixed_versions
from mmd3_assets.storage.hashing import fingerprint

_DECIMALS = range(1, 8)


def holds_of(
    audited: AuditRows, baselines: Sequence[EarlierRows], withheld: str, *, is_picked: bool
) -> Iterator[Hold]:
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


def withheld_rows(
    audited: AuditRows, baselines: Sequence[EarlierRows], history: AuditHistory | None, key: str
) -> str:
    """A sentence on the reviewed rows that earlier decisions had and today's lack, or empty.

    Leaving out the rows that a model gets wrong must not bring a pass. They are looked for in a
    named baseline, and in what was blocked since the last approval.
    """
    watched = [(rows.name, rows.table) for rows in baselines if rows.role is Baseline.NAMED]
    if history:
        for version, earlier in history.earlier(key):
            if earlier.approved:
                break
            if version.verdict == "block":
                watched.append((version.name, history.outcomes(version)))
    sentences = (_left_out(audited, name, table) for name, table in watched)
    return next(filter(None, sentences), "")


def version_key(audited: AuditRows, key: str, history: AuditHistory) -> str:
    """The decisions' key. Emptying labels makes a new version, so that a block stays on record."""
    for version in history.versions():
        is_blocked = version.key == key and version.verdict == "block"
        if is_blocked and _left_out(audited, version.name, history.outcomes(version)):
            judged = digest_of(_judged_ids(audited).sort_values().to_frame())
            return version_key(audited, fingerprint(key, judged), history)
    return key


def _left_out(audited: AuditRows, name: str, table: pd.DataFrame) -> str:
    then = table[table["reviewed"] != ""]
    judged = _judged_ids(audited)
    is_lost = pd.Series(same_rows(judged, then["id"]) == NONE, then.index)
    parts = then["audit_slice"], then["reviewed"]
    if is_selection(is_lost, *parts, kept=(~is_lost).sum(), judged=len(judged)):
        return f"{is_lost.sum():,} of the {len(then):,} reviewed rows of {name} are left out."
    return ""


def _judged_ids(audited: AuditRows) -> pd.Series:
    return audited.source.rows["id"][(audited.truth != NONE) | audited.disputed]


def is_cutoff_picked(
    audited: AuditRows, baselines: Sequence[EarlierRows], history: AuditHistory, key: str
) -> bool:
    """Whether mostly the same probabilities failed at another cutoff before this one was tried.

    Trying cutoffs until one passes finds the luck in a sample. Going back to the first one, or to
    that of a named baseline, is no try.
    """
    named = [
        rows for rows in baselines if rows.role is Baseline.NAMED and "probability" in rows.table
    ]
    if audited.probability is None or any(not rows.changes for rows in named):
        return False
    for version in history.versions():
        if version.key == key:
            return version.is_cutoff_picked
    has_failed = False
    for version, earlier in history.earlier(key):
        table = history.outcomes(version)
        if "probability" not in table:
            continue
        places = same_rows(table["id"], audited.source.rows["id"])
        then = table["probability"].to_numpy()
        if 2 * _agree(np.append(then, np.nan)[places], audited.probability).sum() <= len(places):
            continue
        said = audited.labels.codes_of(table["predicted"])
        if not _is_at_a_cutoff(then, said):
            continue
        is_same_cutoff = (flagged(then, audited.policy) == said).all()
        if is_same_cutoff and (earlier.approved or not version.is_cutoff_picked):
            return False
        has_failed |= not earlier.approved
    return has_failed


def _agree(then: Floats, now: Floats) -> Flags:
    """Where they are equal, to as many decimals as the rounder side was saved with."""
    for decimals in _DECIMALS:
        if any(np.array_equal(side.round(decimals), side, equal_nan=True) for side in (then, now)):
            return np.abs(then - now) <= 0.5 * 10.0**-decimals + ROUNDING
    return np.abs(then - now) <= 10.0 ** -_DECIMALS[-1]


def _is_at_a_cutoff(probability: Floats, said: Codes) -> bool:
    """Whether some cutoff gives these decisions. None does if another label was the positive."""
    is_scored = ~np.isnan(probability)
    lowest_flagged = probability[said == POSITIVE].min(initial=np.inf)
    return bool((said == (probability >= lowest_flagged))[is_scored].all())
