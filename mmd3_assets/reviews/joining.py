"""Votes must find their own rows. An annotation tool's `id` only counts its own."""

from collections import Counter
from typing import get_args

import pandas as pd

from mmd3_assets.errors import InputError
from mmd3_assets.files.fields import Field
from mmd3_assets.files.header import name_key
from mmd3_assets.files.mapper import Origin, read_rows
from mmd3_assets.files.wording import listed, shown
from mmd3_assets.reviews.sources import Source
from mmd3_assets.reviews.votes import positions_in
from mmd3_assets.settings.audit import AuditPolicy, DecisionColumn, ReviewColumn

Opened = tuple[Origin, Source]  # With where it can be read again.
_FEWEST_KEYS = 10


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
