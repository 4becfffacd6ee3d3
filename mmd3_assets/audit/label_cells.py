"""The cells of both sides as labels, or the cause for which they are none."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from mmd3_assets.errors import InputError
from mmd3_assets.files.wording import listed, plural, shown
from mmd3_assets.frames import NONE, Codes, grouped
from mmd3_assets.reviews.non_labels import (
    CLASS_NAMES,
    MAY_MEAN_MISSING,
    are_alike,
    bare,
    lists_among,
    look_recoded,
    scores_among,
    single_label,
)
from mmd3_assets.reviews.sources import Source
from mmd3_assets.reviews.spelling import Spellings, label_key
from mmd3_assets.tasks.answers import has_phrase

_SCORE = (
    "is a score, and a label is needed. Apply your threshold and give the label that it leads to; "
    "the score can go in a confidence column. If it says how good an answer was, name it with "
    "--score-column"
)
_LIST = (
    "holds several values, and a decision has one label. Audit each label in a file of its own, "
    "with yes and no, or give each combination one name"
)
_RENAMED_ROWS = 10  # So many rows in which one label stands for another are no accident.
_REPLY = re.compile(r"[:={?]|\S+ \S+ \S+")  # A flag, JSON or a sentence.
_MOST_REPLIES = 0.01  # As a share of the rows. So few can hide only a small gap.


class LabelCells(NamedTuple):
    predicted: Spellings
    reviewed: Spellings
    voted: Spellings
    notes: list[str]
    doubts: list[str]  # They keep the gate from passing.


def label_cells(source: Source, votes: pd.DataFrame, *columns: Spellings) -> LabelCells:
    """From predicted, reviewed and voted. A marker that only one side uses becomes empty."""
    columns = tuple(Spellings([*map(single_label, c.texts)], c.positions) for c in columns)
    keys = [[label_key(text) for text in column.texts] for column in columns]
    said, meant = set(keys[0]) - {""}, {*keys[1], *keys[2]} - {""}
    cleaned, notes, doubts = [], [], []
    respelt = _respellings(said, meant)
    notes += [f"Read as the label {shown(to)}: {shown(key)}." for key, to in respelt.items()][:8]
    keys = [[respelt.get(key, key) for key in own] for own in keys]
    said, meant = set(keys[0]) - {""}, {*keys[1], *keys[2]} - {""}
    for name, column, own in zip(("predicted", "reviewed", ""), columns, keys, strict=True):
        side, other = (said, meant) if name == "predicted" else (meant, said)
        for find, cause in ((scores_among, _SCORE), (lists_among, _LIST)):
            bad = find(side, other)
            if (rows := np.flatnonzero(column.coded([key in bad for key in own]))).size:
                text = shown(column.texts[column.positions[rows[0]]])
                if name:
                    raise source.error(source.rows.index[rows[0]], f"{name} {text} {cause}.")
                vote = votes.iloc[rows[0]]
                whose = f"The vote of {shown(vote['reviewer'])} on the id {shown(vote['id'])}"
                raise InputError(f"{whose} of {source.path}, {text}, {cause}.")
        is_gone = [key in MAY_MEAN_MISSING and key not in other for key in own]
        if gone := [pair for pair, goes in zip(column.counted(), is_gone, strict=True) if goes]:
            markers = listed([shown(text) for text, _ in gone])
            cells = plural(sum(count for _, count in gone), f"{name} cell" if name else "vote")
            notes.append(
                f"Read as missing, since only one side uses it: {markers} in {cells}. "
                "If it is a label, give it another name."
            )
            if name != "predicted" and _may_be_a_class([text for text, _ in gone], said, meant):
                doubts.append(
                    f"{markers} in {cells} may be a label that the model never gives, and not a "
                    "missing value. Give it another name, or leave those cells empty."
                )
        texts = [
            "" if goes else respelt.get(label_key(text), text)
            for text, goes in zip(column.texts, is_gone, strict=True)
        ]
        cleaned.append(Spellings(texts, column.positions))
    doubts += _unread_replies(cleaned[0], meant)
    return LabelCells(cleaned[0], cleaned[1], cleaned[2], notes, doubts)


def _unread_replies(predicted: Spellings, meant: set[str]) -> list[str]:
    """Replies that name a label count as errors, right or not, and so can hide a gap."""
    replies = [
        (text, count)
        for text, count in predicted.counted()
        if label_key(text) not in meant
        and _REPLY.search(text)
        and any(has_phrase(text, label) for label in meant)
    ]
    total = sum(count for _, count in replies)
    if total <= _MOST_REPLIES * len(predicted.positions):
        return []
    return [
        f"A written reply, such as {shown(replies[0][0])}, stands in place of a label in "
        f"{plural(total, 'predicted cell')}, and counts as an error. Give the label alone, or have "
        "the replies read with `mmd3 import`."
    ]


def _respellings(said: set[str], meant: set[str]) -> dict[str, str]:
    """A label of one side that differs only in its dressing from one label of the other."""
    found: dict[str, str] = {}
    for own, other in ((said - meant, meant), (meant - said, said & meant)):
        twins = grouped(other, bare)
        found |= {key: twin[0] for key in own if len(twin := twins.get(bare(key), [])) == 1}
    return found


def _may_be_a_class(markers: list[str], said: set[str], meant: set[str]) -> bool:
    """Python writes None. In lower case, or where the model lacks a label, a person meant it."""
    labels = meant - MAY_MEAN_MISSING
    lacks_one = len(labels) < 2 or bool(said - meant - MAY_MEAN_MISSING - {"abstain"})
    return any(label_key(text) in CLASS_NAMES and (lacks_one or text == "none") for text in markers)


class Side(NamedTuple):
    title: str
    codes: Codes  # Beside the other side's, row for row.
    everywhere: Codes  # All that it says, also in rows that the other side lacks.


def refuse_two_codings(
    source: Source, names: Sequence[str], one: Side, other: Side, groups: pd.Series
) -> None:
    """They would score as errors. A group, such as a slice or a reviewer, may have its own."""
    both = (one.codes != NONE) & (other.codes != NONE)
    used = [_used(side.everywhere) for side in (one, other)]
    if used[0] == used[1] or not both.any():
        return
    rows = pd.DataFrame({"group": groups.array, "one": one.codes, "other": other.codes})[both]
    for where, counts in _tables(rows):
        sides = [counts.groupby(level=name).sum() for name in ("one", "other")]
        if min(map(len, sides)) > 1 and _are_recoded(counts, sides, used, names, bool(where)):
            said, meant = (_named(side, rest, names) for side, rest in (sides, sides[::-1]))
            are_apart = sides[0].index.intersection(sides[1].index).empty
            fault = "have none in common" if are_apart else "look like two codings of one thing"
            raise InputError(
                f"{source.path}: {where}{one.title} ({said}) and {other.title} ({meant}) {fault}. "
                "Use the same names for both."
            )


def _used(codes: Codes) -> set[int]:
    return set(pd.unique(codes).tolist()) - {NONE}


def _tables(rows: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
    """How often each two labels meet: in all rows, and then in each group."""
    counts = rows.groupby(list(rows), observed=True).size()
    yield "", counts.groupby(level=["one", "other"]).sum()
    for group, own in counts.groupby(level="group", observed=True):
        if own.sum() >= _RENAMED_ROWS:
            yield f"for {shown(str(group))}, ", own.droplevel("group")


def _are_recoded(
    counts: pd.Series,
    sides: list[pd.Series],
    used: list[set[int]],
    names: Sequence[str],
    in_group: bool,
) -> bool:
    ours, theirs = (set(side.index) for side in sides)
    foreign = (ours - used[1], theirs - used[0])
    if not any(foreign):
        return False
    if ours.isdisjoint(theirs):
        return ours == foreign[0] or theirs == foreign[1]
    # A model may well fail one slice with a label of its own, which is a finding and no fault.
    unshared = ([names[code] for code in codes] for codes in (ours - theirs, theirs - ours))
    if in_group and not are_alike(*unshared):
        return False
    if counts.sum() < _RENAMED_ROWS or not (in_group or all(foreign)):
        return False
    if look_recoded(*({names[code]: n for code, n in side.items()} for side in sides)):
        return True
    return any(
        a in foreign[0] and b in foreign[1] and n >= max(_RENAMED_ROWS, sides[0][a] / 2)
        for (a, b), n in counts[counts >= _RENAMED_ROWS].items()
    )


def _named(side: pd.Series, rest: pd.Series, names: Sequence[str]) -> str:
    codes = sorted(side.index, key=lambda code: code in rest.index)
    return listed([shown(names[code]) for code in codes], 4)
