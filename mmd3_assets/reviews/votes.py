"""Reviewers' votes as a table: reading them, finding their rows, and what they come to.

Imports are merged without loss or repeats.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np
import pandas as pd

from mmd3_assets.errors import InputError
from mmd3_assets.files.cells import name_key
from mmd3_assets.files.fields import Field, flags_in, parse_flags
from mmd3_assets.files.frames import NONE, Codes, Flags
from mmd3_assets.files.mapper import Origin, read_rows, typed_rows
from mmd3_assets.files.wording import listed, plural, shown
from mmd3_assets.reviews.labels import caseless, label_key, natural_order
from mmd3_assets.reviews.sources import Source
from mmd3_assets.settings.policies import AuditPolicy, DecisionColumn, ReviewColumn

VOTE_TYPES = {
    "id": "str",
    "reviewer": "str",
    "label": "str",
    "rationale": "str",
    "policy_version": "str",
    "adjudicated": "bool",
    "from_queue": "bool",  # The vote answers a review queue, so the item need not be queued again.
    "imported_at": "str",
}
VOTER = ["id", "reviewer", "policy_version", "adjudicated"]  # Whose last vote is the one heard.
FILLED_IN = ("label", "reviewer", "rationale", "policy_version", "adjudicated")  # In a queue.
_UNSIGNED = "Fill in the reviewer column, or pass --reviewer NAME."

Opened = tuple[Origin, Source]  # With where it can be read again.
_FEWEST_KEYS = 10


def read_votes(
    source: Source, known_ids: pd.Series, *, reviewer: str = "", keep_rationales: bool = True
) -> pd.DataFrame:
    """The rows that have a label. `reviewer` signs those that nobody signed."""
    fields = [
        Field("id", filled=True),
        Field("reviewer", default=reviewer.strip(), filled=True, remedy=_UNSIGNED),
        Field("adjudicated", default="", parser=parse_flags),
    ]
    labelled = source.with_rows(source.rows[source.rows["label"] != ""])
    votes = typed_rows(labelled, fields).rows.reindex(columns=list(VOTE_TYPES), fill_value="")
    return votes.assign(
        id=_restored_ids(votes["id"], known_ids),
        rationale=votes["rationale"] if keep_rationales else "",
        from_queue=source.is_queue,
    ).astype(VOTE_TYPES)


def unlabelled_notes(source: Source) -> list[str]:
    """A note on signed rows that have no label, since whoever signed one meant to vote on it."""
    rows = source.rows.reindex(columns=["label", "reviewer", "adjudicated"], fill_value="")
    is_ticked = flags_in(rows["adjudicated"]).fillna(False)
    signed = (rows["label"] == "") & ((rows["reviewer"] != "") | is_ticked.astype(bool))
    if not signed.any():
        return []
    named = [f"row {row} (id {id_})" for row, id_ in source.rows["id"][signed].items()]
    return [
        f"{source.path}: no vote is counted for {plural(len(named), 'signed row')} with no label: "
        f"{listed(named)}."
    ]


def merge_votes(batches: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Each vote once, in order. Another rationale, or a return to an earlier label, keeps both."""
    votes = _stacked(batches)
    keys = _identities(votes)
    if not keys.duplicated().any():
        return votes
    voters = [keys[name] for name in VOTER]
    keys["changes"] = (
        (keys["label"] != keys["label"].groupby(voters).shift()).groupby(voters).cumsum()
    )
    repeated = keys.assign(rationale=votes["rationale"]).duplicated()
    bare = votes["rationale"] == ""
    explained_elsewhere = bare & ~bare.groupby([keys[name] for name in keys]).transform("all")
    return votes[~repeated & ~explained_elsewhere].reset_index(drop=True)


def new_votes(votes: pd.DataFrame, kept: pd.DataFrame) -> pd.DataFrame:
    """The votes that tell something which `kept` does not."""
    both = _stacked([kept, votes])
    keys = _identities(both)
    repeated = keys.assign(rationale=both["rationale"]).duplicated()
    repeated |= keys.duplicated() & (both["rationale"] == "")
    return both[~repeated].loc[len(kept) :].reset_index(drop=True)


def last_words(votes: pd.DataFrame) -> pd.DataFrame:
    """Each voter's last label, in a spelling that can be compared, and how often they voted."""
    keys = _keys(votes).astype("str")
    times = keys.groupby(VOTER)["label"].transform("size")
    return keys.assign(times=times).drop_duplicates(VOTER, keep="last")


def under_versions(votes: pd.DataFrame, versions: Sequence[str]) -> pd.DataFrame:
    """The votes under these policy versions, renamed to one pool; all votes if none is named."""
    if not versions:
        return votes
    wanted = set(map(label_key, versions))
    chosen = _each_distinct(votes["policy_version"], lambda text: label_key(text) in wanted)
    return votes[chosen.astype(bool)].assign(policy_version=" + ".join(versions))


def version_names(votes: pd.DataFrame) -> pd.Series:
    """Each vote's policy version, under the first spelling that it was given."""
    first: dict[str, str] = {}
    return _each_distinct(
        votes["policy_version"], lambda text: first.setdefault(label_key(text), text)
    )


def mixed_versions(votes: pd.DataFrame) -> list[str]:
    """The policy versions of the votes, if there is more than one."""
    names = sorted(version_names(votes).unique(), key=natural_order)
    return [name or "none given" for name in names] if len(names) > 1 else []


def reviewer_keys(votes: pd.DataFrame) -> pd.Series:
    return _each_distinct(votes["reviewer"], caseless)


def _stacked(batches: Sequence[pd.DataFrame]) -> pd.DataFrame:
    empty = pd.DataFrame(columns=list(VOTE_TYPES)).astype(VOTE_TYPES)
    return pd.concat([empty, *batches], ignore_index=True)


def _identities(votes: pd.DataFrame) -> pd.DataFrame:
    codes = {name: pd.factorize(column)[0] for name, column in _keys(votes).items()}
    return pd.DataFrame(codes, index=votes.index)


def _keys(votes: pd.DataFrame) -> pd.DataFrame:
    """What makes two votes the same one, even after a spreadsheet turned "true" into "TRUE"."""
    columns = {
        "id": votes["id"],
        "reviewer": reviewer_keys(votes),
        "label": _each_distinct(votes["label"], lambda text: label_key(text, boolean=True)),
        "policy_version": _each_distinct(votes["policy_version"], label_key),
        "adjudicated": votes["adjudicated"],
    }
    return pd.DataFrame(columns, index=votes.index)


def _each_distinct(column: pd.Series, change: Callable[[str], object]) -> pd.Series:
    """The column with each distinct text changed once, as a categorical. None is missing."""
    positions, texts = pd.factorize(column)
    changed = pd.Categorical([change(text) for text in texts.tolist()])
    return pd.Series(changed.take(positions), index=column.index)


def _restored_ids(ids: pd.Series, known: pd.Series) -> pd.Series:
    """Undo what a spreadsheet does to an id ("007" becomes "7"), where only one id fits."""
    lost = positions_in(known, ids) < 0
    if not lost.any():
        return ids
    by_stem = pd.Series(known.array, index=id_stems(known))
    by_stem = by_stem[~by_stem.index.duplicated(keep=False)]
    return ids.mask(lost, id_stems(ids[lost]).map(by_stem)).fillna(ids)


def id_stems(ids: pd.Series) -> pd.Series:
    return ids.str.lstrip("'0").str.removesuffix(".0")


def positions_in(known: pd.Series, ids: pd.Series) -> np.ndarray:
    """Where each id is among the distinct `known` ones, or -1."""
    codes = pd.factorize(pd.concat([known, ids], ignore_index=True))[0][len(known) :]
    return np.where(codes < len(known), codes, -1)


def require_ids(decisions: Source) -> None:
    if decisions.is_numbered:
        has = listed([shown(title) for title in decisions.titles], 20)
        raise InputError(
            f"{decisions.path}: the column id is missing, and votes need it to find their rows. "
            f"Name yours with --id-column. The file has: {has}."
        )


def refuse_rival_key(
    decided: Opened, voted: Opened, votes: pd.DataFrame, policy: AuditPolicy
) -> None:
    """Refuse votes that join on a bare `id` while another of their columns points to other rows.

    An annotation tool's `id` only counts its own rows.
    """
    decisions_origin, decisions = decided
    reviews_origin, reviews = voted
    key = str(policy.columns.get("id", ""))
    uses = Counter(map(name_key, reviews.titles))
    if reviews.is_queue or "id" in policy.review_columns or (key and name_key(key) in uses):
        return
    named = (*get_args(DecisionColumn), *get_args(ReviewColumn), *policy.review_columns.values())
    known = {"", *map(name_key, (*named, str(policy.columns.get("text", ""))))}
    shared = Counter(map(name_key, decisions.titles))
    titles = [t for t in reviews.titles if name_key(t) not in known and uses[name_key(t)] == 1]
    if not key:
        titles = [title for title in titles if shared[name_key(title)] == 1]
    if not titles:
        return
    ids = decisions.rows["id"]
    places = positions_in(ids, votes["id"])
    fields = [Field(title, required=True) for title in (*titles, "id")]
    theirs = read_rows(reviews_origin, fields, encoding=policy.encoding).rows.reindex(votes.index)
    ours = None
    if not key:
        ours = read_rows(decisions_origin, fields, encoding=policy.encoding).rows.reindex(ids.index)
    for title in titles:
        keys = ids if ours is None else ours[title]
        given = theirs[title]
        is_key = keys.is_unique and (not key or given.nunique() >= _FEWEST_KEYS)
        if is_key and (given.isin(keys) & (given != keys.array[places])).mean() > 0.5:
            remedy = (
                f"Give the one that is the key the name {shown(key)}."
                if key
                else "Name the key that the two share with --id-column."
            )
            raise InputError(
                f"{reviews.path}: its id and its {shown(title)} point to different rows of "
                f"{decisions.path}. {remedy}"
            )


@dataclass(frozen=True)
class Consensus:
    label: Codes  # For each item; NONE where it is disputed, or nobody labelled it.
    disputed: Flags
    options: pd.DataFrame  # (item, label): the labels between which each dispute lies.
    ballots: pd.DataFrame  # (item, version, label): each reviewer's last vote, for agreement.


def settle(votes: pd.DataFrame, items: Codes, labels: Codes, given: Codes) -> Consensus:
    """What the votes on each item come to. Only an adjudication settles a disagreement.

    `items` and `labels` are the votes' codes. `given` has each item's earlier label, or NONE.
    An item is disputed when it has had two different labels, the given one included, so neither a
    majority nor a change of mind hides a disagreement. Adjudicators can disagree too.
    """
    cast = pd.DataFrame(
        {
            "item": items,
            "label": labels,
            "reviewer": pd.factorize(reviewer_keys(votes))[0],
            "version": version_names(votes).array,
        }
    )
    adjudicated = votes["adjudicated"].to_numpy(dtype=bool)
    rulings = cast[adjudicated].drop_duplicates(["item", "reviewer"], keep="last")
    ballots = cast[~adjudicated]
    voted = np.unique(ballots["item"])
    earlier = pd.DataFrame({"item": voted, "label": given[voted]})
    opinions = pd.concat([earlier[earlier["label"] != NONE], ballots[["item", "label"]]])
    unruled = opinions[~opinions["item"].isin(rulings["item"])]
    options = pd.concat([unruled, rulings[["item", "label"]]]).drop_duplicates()

    disputed = np.bincount(options["item"], minlength=len(given)) > 1
    label = given.copy()
    label[options["item"]] = options["label"]
    label[disputed] = NONE
    last = ballots.drop_duplicates(["item", "version", "reviewer"], keep="last")
    return Consensus(
        label=label,
        disputed=disputed,
        options=options[disputed[options["item"]]],
        ballots=last[["item", "version", "label"]],
    )
