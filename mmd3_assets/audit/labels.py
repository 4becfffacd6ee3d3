"""The one set of labels that the model, the reviewed column and the votes share.

The cells of both sides are read as labels, or refused with the cause for which they are none.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from mmd3_assets.errors import InputError
from mmd3_assets.files.frames import NONE, Codes, grouped
from mmd3_assets.files.wording import listed, plural, shown
from mmd3_assets.reviews.labels import (
    CLASS_NAMES,
    MAY_MEAN_MISSING,
    Spellings,
    are_alike,
    bare,
    is_boolean,
    label_key,
    lists_among,
    look_recoded,
    natural_order,
    scores_among,
    single_label,
    usual_spellings,
)
from mmd3_assets.reviews.sources import Source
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


@dataclass(frozen=True)
class Labels:
    names: tuple[str, ...]
    codes: dict[str, int]  # By `label_key`.
    boolean: bool  # TRUE, yes and 1 are one label.

    @classmethod
    def of(
        cls, predicted: Spellings, reviewed: Sequence[Spellings], reject_labels: Sequence[str]
    ) -> "Labels":
        used = [pair for column in reviewed for pair in column.counted() if pair[0]]
        rejects = set(map(label_key, reject_labels)) - {label_key(text) for text, _ in used}
        rejects.add("")
        decided = [pair for pair in predicted.counted() if label_key(pair[0]) not in rejects]
        boolean = is_boolean({label_key(text) for text, _ in [*used, *decided]})
        names = _names(decided, boolean) | _names(used, boolean)  # The reviewers' spelling wins.
        keys = sorted(names, key=lambda key: (natural_order(key), key))
        codes = {key: code for code, key in enumerate(keys)}
        return cls(tuple(names[key] for key in keys), codes, boolean)

    def code(self, text: str) -> int:
        """A label's code. NONE for an empty cell, a rejection, or any other text."""
        return self.codes.get(label_key(single_label(text), boolean=self.boolean), NONE)

    def coded(self, column: Spellings) -> Codes:
        return column.coded([self.code(text) for text in column.texts])

    def codes_of(self, column: pd.Series) -> Codes:
        return self.coded(Spellings.of(column))


def _names(counted: list[tuple[str, int]], boolean: bool) -> dict[str, str]:
    keyed = [(label_key(text, boolean=boolean), text, count) for text, count in counted]
    names = usual_spellings(keyed)
    # Truth values and whole numbers are named by their keys, however the file wrote them.
    as_typed = {key: text for key, text in names.items() if text.casefold() == key}
    fixed = ("true", "false") if boolean else ()
    return {key: key if key in fixed else as_typed.get(key, key) for key in names}


class LabelCells(NamedTuple):
    predicted: Spellings
    reviewed: Spellings
    voted: Spellings
    notes: list[str]
    doubts: list[str]  # They keep the gate from passing.


def label_cells(
    source: Source, votes: pd.DataFrame, predicted: Spellings, reviewed: Spellings
) -> LabelCells:
    """Read all three columns as labels. A marker that only one side uses becomes empty."""
    columns = {"predicted": predicted, "reviewed": reviewed, "voted": Spellings.of(votes["label"])}
    for name, column in columns.items():
        columns[name] = Spellings([single_label(text) for text in column.texts], column.positions)
    keys = {name: [label_key(text) for text in column.texts] for name, column in columns.items()}
    respelt = _respellings(*_said_and_meant(keys))
    notes = [f"Read as the label {shown(to)}: {shown(key)}." for key, to in respelt.items()][:8]
    keys = {name: [respelt.get(key, key) for key in keys[name]] for name in keys}
    said, meant = _said_and_meant(keys)
    cleaned, doubts = {}, []
    for name, column in columns.items():
        side, other = (said, meant) if name == "predicted" else (meant, said)
        for find, cause in ((scores_among, _SCORE), (lists_among, _LIST)):
            bad = find(side, other)
            _refuse_cells(source, votes, name, column, [key in bad for key in keys[name]], cause)
        is_gone = [key in MAY_MEAN_MISSING and key not in other for key in keys[name]]
        gone = list(compress(column.counted(), is_gone))
        if gone:
            markers = listed([shown(text) for text, _ in gone])
            noun = "vote" if name == "voted" else f"{name} cell"
            cells = plural(sum(count for _, count in gone), noun)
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
        cleaned[name] = Spellings(texts, column.positions)
    doubts += _unread_replies(cleaned["predicted"], meant)
    return LabelCells(cleaned["predicted"], cleaned["reviewed"], cleaned["voted"], notes, doubts)


def _said_and_meant(keys: dict[str, list[str]]) -> tuple[set[str], set[str]]:
    """The labels that the model gave, and those that reviewers gave."""
    return set(keys["predicted"]) - {""}, {*keys["reviewed"], *keys["voted"]} - {""}


def _refuse_cells(
    source: Source,
    votes: pd.DataFrame,
    name: str,
    column: Spellings,
    is_bad: list[bool],
    cause: str,
) -> None:
    """Refuse the first row of a column whose spelling is no label."""
    rows = np.flatnonzero(column.coded(is_bad))
    if not rows.size:
        return
    text = shown(column.texts[column.positions[rows[0]]])
    if name != "voted":
        raise source.error(source.rows.index[rows[0]], f"{name} {text} {cause}.")
    vote = votes.iloc[rows[0]]
    whose = f"The vote of {shown(vote['reviewer'])} on the id {shown(vote['id'])}"
    raise InputError(f"{whose} of {source.path}, {text}, {cause}.")


def _unread_replies(predicted: Spellings, meant: set[str]) -> list[str]:
    """A doubt if many cells are written replies. Right or not, they are errors and hide a gap."""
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
    respelt = {}
    for unshared, other in ((said - meant, meant), (meant - said, said & meant)):
        by_bare_form = grouped(other, bare)
        for key in unshared:
            twins = by_bare_form.get(bare(key), [])
            if len(twins) == 1:
                respelt[key] = twins[0]
    return respelt


def _may_be_a_class(markers: list[str], said: set[str], meant: set[str]) -> bool:
    """Whether a marker may be a label: in lower case, unlike None, or where a label is lacking."""
    labels = meant - MAY_MEAN_MISSING
    lacks_one = len(labels) < 2 or bool(said - meant - MAY_MEAN_MISSING - {"abstain"})
    return any(label_key(text) in CLASS_NAMES and (lacks_one or text == "none") for text in markers)


class LabelSide(NamedTuple):
    title: str
    codes: Codes  # Beside the other side's, row for row.
    everywhere: Codes  # All that it says, also in rows that the other side lacks.


def refuse_two_codings(
    source: Source, names: Sequence[str], first: LabelSide, second: LabelSide, groups: pd.Series
) -> None:
    """Refuse two sides that name the same labels differently, which would score as errors.

    A group, such as a slice or a reviewer, may have a coding of its own.
    """
    both = (first.codes != NONE) & (second.codes != NONE)
    used = [_used(side.everywhere) for side in (first, second)]
    if used[0] == used[1] or not both.any():
        return
    rows = pd.DataFrame({"group": groups.array, "first": first.codes, "second": second.codes})
    for where, counts in _tables(rows[both]):
        sides = [counts.groupby(level=name).sum() for name in ("first", "second")]
        if min(map(len, sides)) > 1 and _are_recoded(counts, sides, used, names, bool(where)):
            said = _named(sides[0], sides[1], names)
            meant = _named(sides[1], sides[0], names)
            are_apart = sides[0].index.intersection(sides[1].index).empty
            fault = "have none in common" if are_apart else "look like two codings of one thing"
            raise InputError(
                f"{source.path}: {where}{first.title} ({said}) and {second.title} ({meant}) "
                f"{fault}. Use the same names for both."
            )


def _used(codes: Codes) -> set[int]:
    return set(pd.unique(codes).tolist()) - {NONE}


def _tables(rows: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
    """How often each two labels meet: in all rows, and then in each group."""
    counts = rows.groupby(list(rows), observed=True).size()
    yield "", counts.groupby(level=["first", "second"]).sum()
    for group, in_group in counts.groupby(level="group", observed=True):
        if in_group.sum() >= _RENAMED_ROWS:
            yield f"for {shown(str(group))}, ", in_group.droplevel("group")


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
