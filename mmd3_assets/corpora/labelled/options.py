"""The `choices` column as people fill it, and which of the options a label names."""

import re
from collections.abc import Callable, Sequence
from string import ascii_uppercase
from typing import NamedTuple

from mmd3_assets.files.cells import cell_text
from mmd3_assets.reviews.labels import (
    label_key,
    tidy,
)
from mmd3_assets.tasks.chats import literal_in

MOST_OPTIONS = 200

Options = list[str]
LabelReading = Callable[[str, Options], int | None]  # Where a label points among its options.

_SEPARATORS = ("\n", "|", ";")
_MARKED = re.compile(r"\(?([A-Za-z])[.):] (.+)")
_LONGEST_CELL = 100_000


class AnswerKey(NamedTuple):
    targets: list[str]  # Each option's text, or the label as it was where it names none.
    first_place: int | None  # 0 or 1, where the labels count the options.


def parse_options(cell: str) -> Options:
    """The options in a `choices` cell. Empty unless it holds two or more, none of them blank."""
    if len(cell) > _LONGEST_CELL:
        return []
    parts = _listed(cell) if cell.startswith(("[", "{")) and cell.endswith(("]", "}")) else None
    if parts is None:
        separator = next((mark for mark in _SEPARATORS if mark in cell), "\n")
        # A blank between two bars is a missing option, and dropping it would shift the letters.
        pieces = cell.removesuffix(separator).split(separator)
        parts = [part for part in pieces if part.strip() or separator != "\n"]
    options = [tidy(cell_text(part)) for part in parts]
    marks = list(filter(None, map(_MARKED.fullmatch, options)))
    if "".join(mark[1] for mark in marks).upper() == ascii_uppercase[: len(options)]:
        options = [mark[2] for mark in marks]
    return options if 2 <= len(options) <= MOST_OPTIONS and all(options) else []


def right_options(labels: Sequence[str], options: Sequence[Options]) -> AnswerKey:
    """The option that each label names, by the one reading that best fits the whole file.

    Raises ValueError where the labels could count from 0 or from 1.
    """
    rows = list(zip(labels, options, strict=True))
    readings: list[LabelReading] = [_by_text, _by_letter, _counted_from(0), _counted_from(1)]
    places = [[reading(*row) for row in rows] for reading in readings]
    fits = [sum(place is not None for place in of_reading) for of_reading in places]
    best = fits.index(max(fits))
    if best == 2 and fits[2] == fits[3]:
        raise ValueError(
            "its labels are numbers that could count the choices from 0 or from 1. "
            "Give each label as the option's letter or text."
        )
    chosen = zip(rows, places[best], strict=True)
    targets = [label if place is None else offered[place] for (label, offered), place in chosen]
    return AnswerKey(targets, best - 2 if best >= 2 else None)


def by_place(answers: Sequence[str], options: Sequence[Options], first: int) -> list[str]:
    """Answers as their options' texts, if all of them are places and not all are options."""
    rows = list(zip(answers, options, strict=True))
    places = [_counted_from(first)(*row) for row in rows]
    are_places = all(at is not None or not said for at, said in zip(places, answers, strict=True))
    if not are_places or all(said in offered or not said for said, offered in rows):
        return list(answers)
    return ["" if at is None else offered[at] for at, offered in zip(places, options, strict=True)]


def _listed(cell: str) -> list[object] | None:
    """The options in a list or a mapping. None if the cell only looks like one."""
    value = literal_in(cell)
    if value is None:
        return None
    if isinstance(value, dict):
        if not isinstance(value.get("text"), list):
            return [value[key] for key in sorted(value, key=lambda k: (len(str(k)), str(k)))]
        value = value["text"]
    if isinstance(value, list) and not any(isinstance(entry, list | dict) for entry in value):
        return value
    return []


def _by_text(label: str, options: Options) -> int | None:
    if label in options:
        return options.index(label)
    marked = _MARKED.fullmatch(label)
    if marked and marked[2] in options:
        return options.index(marked[2])
    alike = [at for at, option in enumerate(options) if label_key(option) == label_key(label)]
    return alike[0] if len(alike) == 1 else None


def _by_letter(label: str, options: Options) -> int | None:
    letter = label.strip("().").upper()
    place = ascii_uppercase.find(letter, 0, len(options)) if len(letter) == 1 else -1
    return None if place < 0 else place


def _counted_from(first: int) -> LabelReading:
    def place(label: str, options: Options) -> int | None:
        digits = label_key(label)
        at = int(digits) - first if re.fullmatch("[0-9]{1,3}", digits) else -1
        return at if 0 <= at < len(options) else None

    return place
