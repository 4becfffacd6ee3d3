"""Agreement between reviewers, and the queue of cases that need one."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from mmd3_assets.audit.rows import AuditRows, named
from mmd3_assets.audit.tables import Rates
from mmd3_assets.files.frames import NONE, Codes, Flags
from mmd3_assets.reviews.sources import CONTEXT
from mmd3_assets.reviews.votes import FILLED_IN, mixed_versions, version_names
from mmd3_assets.stats.agreement import agreement

QUEUE_REASONS = ("disputed", "uncertain", "unsupported", "unreviewed")  # In order of urgency.


def agreement_table(audited: AuditRows) -> pd.DataFrame:
    """One row for each slice and policy version: votes under two versions are never compared."""
    ballots = audited.consensus.ballots
    versions = [(str(name), rows) for name, rows in ballots.groupby("version", observed=True)]
    parts = [_agreement(audited, name, rows) for name, rows in versions or [("", ballots)]]
    if len(parts) == 1:  # This includes disputes between adjudicators, who cast no ballots.
        parts[0]["unresolved"] = audited.per_slice(audited.disputed)
    return pd.concat(parts).sort_index(kind="stable").reset_index(drop=True)


def queue_reasons(audited: AuditRows, rates: Rates, judged_labels: Collection[str]) -> Codes:
    """For each row, its place in QUEUE_REASONS, or NONE."""
    if audited.score is not None:
        return np.full(len(audited.slice), NONE)
    votes = audited.votes
    waiting = np.ones(len(audited.slice), dtype=bool)
    waiting[votes.loc[votes["from_queue"] | votes["adjudicated"], "item"]] = False
    needs = [
        audited.disputed,
        waiting & audited.uncertain,
        waiting & _unsupported(audited, rates, judged_labels),
        audited.truth == NONE,
    ]
    return np.select(needs, list(range(len(QUEUE_REASONS))), NONE)


def review_queue(audited: AuditRows, reasons: Codes) -> pd.DataFrame:
    """The rows to review. Within each reason the slices take turns, so the limit starves none."""
    needed = np.flatnonzero(reasons != NONE)
    needed = needed[np.argsort(audited.confidence[needed], kind="stable")]
    lanes = pd.Series(reasons[needed] * len(audited.slice_names) + audited.slice[needed])
    turn = lanes.groupby(lanes).cumcount().to_numpy()
    chosen = needed[np.lexsort((turn, reasons[needed]))[: audited.policy.queue_limit]]

    rows = audited.source.rows.iloc[chosen]
    passed_on = [name for name in rows if name == "text" or name.startswith(CONTEXT)]
    queue = pd.DataFrame(
        {
            "row": rows.index,
            "id": rows["id"].array,
            "audit_slice": named(audited.slice_names, audited.slice[chosen]),
            "reason": named(QUEUE_REASONS, reasons[chosen]),
            **{name: rows[name].array for name in passed_on},
            "predicted": named(audited.labels.names, audited.proposed[chosen]),
            "confidence": audited.confidence[chosen],
            "reviewed": named(audited.labels.names, audited.given[chosen]),
            "votes": _vote_summaries(audited.votes, chosen),
        }
    )
    blanks = dict.fromkeys(FILLED_IN, "") | {"policy_version": _current_version(audited)}
    return queue.assign(**blanks)


def _agreement(audited: AuditRows, version: str, ballots: pd.DataFrame) -> pd.DataFrame:
    items = ballots["item"].to_numpy()
    by_slice = agreement(items, ballots["label"], audited.slice[items])
    by_slice = by_slice.reindex(range(len(audited.slice_names)))
    voted = np.bincount(items, minlength=len(audited.slice)) > 0
    return pd.DataFrame(
        {
            "audit_slice": audited.slice_names,
            "items": by_slice["items"].fillna(0).astype(np.int64),
            "raw_agreement": by_slice["raw_agreement"],
            "alpha": by_slice["alpha"],
            "unresolved": audited.per_slice(audited.disputed & voted),
            "policy_version": version,
        }
    )


def _unsupported(audited: AuditRows, rates: Rates, judged_labels: Collection[str]) -> Flags:
    """Rows of a slice that is too small, or that have or were given a label that is rare in it."""
    small = ~rates["accuracy"]["supported"][:, 0]
    rare = ~rates["recall"]["supported"] & np.isin(audited.labels.names, list(judged_labels))
    rare = np.pad(rare, ((0, 0), (0, 1)))  # The last column is the one that NONE picks.
    slices = audited.slice
    return small[slices] | rare[slices, audited.truth] | rare[slices, audited.proposed]


def _vote_summaries(votes: pd.DataFrame, chosen: Codes) -> pd.api.extensions.ExtensionArray:
    """What an adjudicator needs to see: who said what, under which policy, and why."""
    summaries: dict[int, list[str]] = {item: [] for item in chosen.tolist()}
    mixed = bool(mixed_versions(votes))
    for vote in votes[votes["item"].isin(chosen)].astype(object).itertuples():
        remarks = []
        if vote.adjudicated:
            remarks.append("adjudicated")
        if mixed and vote.policy_version:
            remarks.append(vote.policy_version)
        if vote.rationale:
            remarks.append(vote.rationale)
        line = f"{vote.reviewer}: {vote.label}"
        if remarks:
            line += f" ({'; '.join(remarks)})"
        summaries[vote.item].append(line)
    return pd.array(["\n".join(lines) for lines in summaries.values()], dtype="str")


def _current_version(audited: AuditRows) -> str:
    """The version that new votes fall under, where there is no doubt about it."""
    if audited.policy.policy_versions:
        return audited.policy.policy_versions[-1]
    versions = version_names(audited.votes).unique()
    return versions[0] if len(versions) == 1 else ""
