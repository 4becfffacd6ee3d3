"""What a reader declares about each column of a user's table, and what a column can hold.

It can hold one of some words, flags, numbers, or texts that can be compared.
"""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mmd3_assets.files.cells import FileProblem, name_key
from mmd3_assets.files.wording import listed, shown

# Turns a column of text into its values, or raises FileProblem. `parse_numbers` is one too.
Parser = Callable[[pd.Series], pd.Series]

_FLAGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "x"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", ""), False),
}

_NO_NUMBER = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none")
_PLAIN = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE](?:-[0-9]{1,3}|\+?[0-9]{1,2}))?"
_POINT_GROUPED = r"[+-]?[1-9][0-9]{0,2}(?:(?:,[0-9]{2})*,[0-9]{3})+(?:\.[0-9]*)?%?"
_COMMA_GROUPED = r"[+-]?[1-9][0-9]{0,2}(?:\.[0-9]{3})+(?:,[0-9]*)?%?"
_EITHER = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}%?"
_ODD_SPACING = "  |[\t-\r\x1c-\x1f\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]"
_BATCH_ROWS = 50_000


class Field(NamedTuple):
    name: str
    aliases: tuple[str, ...] = ()  # Tried where no column has its name, unless the user names one.
    required: bool = False  # The table must have the column.
    keeps_name: bool = False  # Its name is tried even after the user's title, for our own sheets.
    shared: bool = False  # Its column may serve another field too.
    numbered: bool = False  # Without the column, the rows' numbers or a DataFrame's index serve.
    default: str | None = None  # For an empty cell, and for every row if the column is absent.
    filled: bool = False  # No cell may be empty.
    most_characters: int | None = None
    most_values: int | None = None
    parser: Parser | None = None  # Without one, it stays text.
    unique: bool = False  # As parsed, among the rows that are alike in the fields of `within`.
    within: tuple[str, ...] = ()
    remedy: str = ""  # Ends the message on an empty cell, or on too many values.


def one_of(words: Iterable[str], key: Callable[[str], str] = str) -> Parser:
    """A parser that gives each cell as the word that it spells. `key` finds further spellings."""
    exact = {word: word for word in words}
    loose = {name_key(word): word for word in exact}

    def word_of(text: str) -> str | None:
        return exact.get(text) or loose.get(name_key(text)) or loose.get(name_key(key(text)))

    def parse(texts: pd.Series) -> pd.Series:
        parsed = texts.map({text: word_of(text) for text in texts.unique()})
        refuse_cells(texts, parsed.isna(), f"is not one of {listed(exact, 20)}.")
        return parsed.astype("str")

    return parse


def parse_flags(texts: pd.Series) -> pd.Series:
    flags = flags_in(texts)
    refuse_cells(texts, flags.isna(), 'must be "yes", "no" or empty.')
    return flags.astype(bool)


def flags_in(texts: pd.Series) -> pd.Series:
    """Each cell as a flag, or NA. People also tick a row with the column's own name."""
    known = _FLAGS | {str(texts.name): True}
    places, distinct = pd.factorize(texts)
    # A column of numbers that has blanks is often saved as 1.0 and 0.0.
    words = [re.sub(r"(?<=\d)[.,]00?$", "", text.casefold()) for text in distinct]
    flags = pd.array([known.get(word) for word in words], dtype="boolean")
    return pd.Series(flags.take(places), texts.index)


def plain_texts(texts: pd.Series) -> pd.Series:
    """The texts in lower case, with one space for each run of white space."""
    plain = texts.str.lower()
    # Replacing by a regular expression takes many times as long as finding, splitting and joining.
    is_odd = plain.str.contains(_ODD_SPACING)
    if is_odd.any():
        words = pc.utf8_split_whitespace(pa.array(plain[is_odd], pa.large_string()))
        joined = pc.binary_join(words, pa.scalar(" ", pa.large_string()))
        plain[is_odd] = pd.array(joined, dtype="str")
    return plain


def text_keys(texts: pd.Series) -> pd.Series:
    """A digest of each plain text, which is the same in every file. An empty text has none."""
    digests = np.zeros(len(texts), dtype=np.uint64)
    for start in range(0, len(texts), _BATCH_ROWS):  # Python's copy of every text would be large.
        batch = slice(start, start + _BATCH_ROWS)
        plain = plain_texts(texts.iloc[batch]).to_numpy(object)
        digests[batch] = pd.util.hash_array(plain, categorize=False)
    keys = pd.array(pa.array(digests).cast(pa.large_string()), dtype="str")
    return pd.Series(keys, texts.index).mask(texts == "", "")


def parse_numbers(texts: pd.Series) -> pd.Series:
    if (texts.str.fullmatch(_PLAIN) | (texts == "")).all():
        return _floats(texts)
    compact = texts.str.replace("[ '’\u00a0\u202f]", "", regex=True).str.replace("−", "-")
    compact = compact.mask(compact.str.lower().isin(_NO_NUMBER), "")
    plain = _with_decimal_points(compact).str.removesuffix("%")
    valid = plain.str.fullmatch(_PLAIN) | (compact == "")
    refuse_cells(texts, ~valid, "is not a number. Write it like 0.85, 0,85 or 85%.")
    values = _floats(plain)
    return values.mask(compact.str.endswith("%"), values / 100)


def _with_decimal_points(texts: pd.Series) -> pd.Series:
    """The numbers with a point and no grouping. The other values must show what `1,234` means."""
    either = texts.str.fullmatch(_EITHER)
    point_grouped = texts.str.fullmatch(_POINT_GROUPED) & ~either
    comma_grouped = texts.str.fullmatch(_COMMA_GROUPED) & ~either
    has_comma = texts.str.contains(",", regex=False)
    has_point = texts.str.contains(".", regex=False)
    uses_comma = (comma_grouped | (has_comma & ~either & ~point_grouped)).any()
    uses_point = (point_grouped | (has_point & ~either & ~comma_grouped)).any()
    if uses_comma == uses_point:
        cause = "could have a decimal comma or a thousands separator. Write it without a comma."
        refuse_cells(texts, either & has_comma, cause)
    elif uses_comma:
        comma_grouped |= either & has_point
    else:
        point_grouped |= either & has_comma
    texts = texts.mask(point_grouped, texts.str.replace(",", ""))
    return texts.mask(comma_grouped, texts.str.replace(".", "")).str.replace(",", ".")


def _floats(texts: pd.Series) -> pd.Series:
    return texts.mask(texts == "").astype("float64[pyarrow]").astype("float64")


def refuse_cells(texts: pd.Series, bad: pd.Series, cause: str) -> None:
    if bad.any():
        row = int(bad.idxmax())
        raise FileProblem(f"{texts.name} {shown(texts[row])} {cause}", row)
