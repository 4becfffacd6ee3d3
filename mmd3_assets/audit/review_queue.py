"""Agreement between reviewers, and the queue of cases that need one."""

import numpy as np
import pandas as pd

from mmd3_assets.audit.decisions import Decisions
from mmd3_assets.audit.rates import Rates
from mmd3_assets.audit.scope import judged_labels
from mmd3_assets.audit.tally import named
from mmd3_assets.reviews.sources import CONTEXT
from mmd3_assets.reviews.spelling import NONE, Codes, Flags
from mmd3_assets.reviews.votes import FILLED_IN, mixed_versions, version_names
from mmd3_assets.stats.agreement import agreement

QUEUE_REASONS = ("disputed", "uncertain", "unsupported", "unreviewed")  # In order of urgency.


def agreement_table(decisions: Decisions) -> pd.DataFrame:
    """One row for each slice and policy version: votes under two versions are never compared."""
    ballots = decisions.consensus.ballots
    versions = [(str(name), rows) for name, rows in ballots.groupby("version", observed=True)]
    parts = [_agreement(decisions, name, rows) for name, rows in versions or [("", ballots)]]
    if len(parts) == 1:  # This includes disputes between adjudicators, who cast no ballots.
        parts[0]["unresolved"] = decisions.per_slice(decisions.disputed)
    return pd.concat(parts).sort_index(kind="stable").reset_index(drop=True)


def queue_reasons(decisions: Decisions, rates: Rates) -> Codes:
    """For each row, its place in QUEUE_REASONS, or NONE."""
    votes = decisions.votes
    waiting = np.ones(len(decisions.slice), dtype=bool)
    waiting[votes.loc[votes["from_queue"] | votes["adjudicated"], "item"]] = False
    needs = [
        decisions.disputed,
        waiting & decisions.uncertain,
        waiting & _unsupported(decisions, rates),
        decisions.truth == NONE,
    ]
    return np.select(needs, list(range(len(QUEUE_REASONS))), NONE)


def review_queue(decisions: Decisions, reasons: Codes) -> pd.DataFrame:
    """Within each reason the slices take turns, so that the limit starves none of them."""
    needed = np.flatnonzero(reasons != NONE)
    needed = needed[np.argsort(decisions.confidence[needed], kind="stable")]
    lanes = pd.Series(reasons[needed] * len(decisions.slice_names) + decisions.slice[needed])
    turn = lanes.groupby(lanes).cumcount().to_numpy()
    chosen = needed[np.lexsort((turn, reasons[needed]))[: decisions.policy.queue_limit]]

    rows = decisions.source.rows.iloc[chosen]
    passed_on = [name for name in rows if name == "text" or name.startswith(CONTEXT)]
    queue = pd.DataFrame(
        {
            "row": rows.index,
            "id": rows["id"].array,
            "audit_slice": named(decisions.slice_names, decisions.slice[chosen]),
            "reason": named(QUEUE_REASONS, reasons[chosen]),
            **{name: rows[name].array for name in passed_on},
            "predicted": named(decisions.labels.names, decisions.proposed[chosen]),
            "confidence": decisions.confidence[chosen],
            "reviewed": named(decisions.labels.names, decisions.given[chosen]),
            "votes": _vote_summaries(decisions.votes, chosen),
        }
    )
    blanks = dict.fromkeys(FILLED_IN, "") | {"policy_version": _current_version(decisions)}
    return queue.assign(**blanks)


def _agreement(decisions: Decisions, version: str, ballots: pd.DataFrame) -> pd.DataFrame:
    items = ballots["item"].to_numpy()
    found = agreement(items, ballots["label"], decisions.slice[items])
    found = found.reindex(range(len(decisions.slice_names)))
    voted = np.bincount(items, minlength=len(decisions.slice)) > 0
    return pd.DataFrame(
        {
            "audit_slice": decisions.slice_names,
            "items": found["items"].fillna(0).astype(np.int64),
            "raw_agreement": found["raw_agreement"],
            "alpha": found["alpha"],
            "unresolved": decisions.per_slice(decisions.disputed & voted),
            "policy_version": version,
        }
    )


def _unsupported(decisions: Decisions, rates: Rates) -> Flags:
    """Rows of a slice that is too small, or that have or were given a label that is rare in it."""
    small = ~rates.supported[:, rates.layout.columns("accuracy")[0]]
    rare = ~rates.supported[:, rates.layout.columns("recall")] & judged_labels(decisions, rates)
    rare = np.pad(rare, ((0, 0), (0, 1)))  # The last column is the one that NONE picks.
    slices = decisions.slice
    return small[slices] | rare[slices, decisions.truth] | rare[slices, decisions.proposed]


def _vote_summaries(votes: pd.DataFrame, chosen: Codes) -> pd.api.extensions.ExtensionArray:
    """What an adjudicator needs to see: who said what, under which policy, and why."""
    summaries: dict[int, list[str]] = {item: [] for item in chosen.tolist()}
    mixed = bool(mixed_versions(votes))
    for vote in votes[votes["item"].isin(chosen)].astype(object).itertuples():
        remarks = ["adjudicated" * vote.adjudicated, vote.policy_version * mixed, vote.rationale]
        remark = "; ".join(filter(None, remarks))
        summaries[vote.item].append(f"{vote.reviewer}: {vote.label}" + (remark and f" ({remark})"))
    return pd.array(["\n".join(lines) for lines in summaries.values()], dtype="str")


def _current_version(decisions: Decisions) -> str:
    """The version that new votes fall under, where there is no doubt about it."""
    if decisions.policy.policy_versions:
        return decisions.policy.policy_versions[-1]
    versions = version_names(decisions.votes).unique()
    return versions[0] if len(versions) == 1 else ""
