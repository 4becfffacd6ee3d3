"""Each row's slice, however its name was spelt, and the slice that the others are compared with."""

import re
from collections.abc import Sequence

import numpy as np

from mmd3_assets.audit.result import NO_SLICE
from mmd3_assets.corpora.varieties import variety_key
from mmd3_assets.frames import NONE, Codes
from mmd3_assets.reviews.sources import CROSS
from mmd3_assets.reviews.spelling import Spellings, label_key, natural_order, usual_spellings


def coded_slices(column: Spellings) -> tuple[tuple[str, ...], Codes]:
    """The slices, each by its commonest spelling and with NO_SLICE last, and each row's code."""
    keys = ["" if text == NO_SLICE else slice_key(text) for text in column.texts]
    names = usual_spellings((key, *pair) for key, pair in zip(keys, column.counted(), strict=True))
    order = sorted(names, key=lambda key: (not key, natural_order(label_key(names[key])), key))
    codes = {key: code for code, key in enumerate(order)}
    shown_names = tuple(names[key] if key else NO_SLICE for key in order)
    return shown_names, column.coded([codes[key] for key in keys])


def slice_key(name: str) -> str:
    return CROSS.join(map(_part_key, name.split(CROSS)))


def place_of(name: str, keys: Sequence[str]) -> int:
    """A slice's code, or NONE. Crossed slices can be named without the spaces, as in en-US/chat."""
    spellings = (slice_key(name), slice_key(name.replace("/", CROSS)))
    return next((keys.index(key) for key in spellings if key in keys), NONE)


def largest_with(name: str, keys: Sequence[str], sizes: Codes) -> int:
    """The code of the largest crossed slice that has this name as a part, or NONE."""
    places = [at for at, key in enumerate(keys) if slice_key(name) in key.split(CROSS)]
    return places[int(np.argmax(sizes[places]))] if places else NONE


def _part_key(name: str) -> str:
    """A name folded as a variety's is, unless its punctuation is a sign or a point: -1, 1.5, A-."""
    plain = label_key(name)
    is_figure = (
        not any(map(str.isalpha, plain)) or plain != plain.strip("-") or re.search(r" -\d", plain)
    )
    return plain if is_figure else variety_key(plain)
