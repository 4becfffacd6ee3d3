"""What a reader declares about each column of a user's table, and the types a column can have."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

import pandas as pd

from mmd3_assets.files.header import name_key
from mmd3_assets.files.values import refuse_cells
from mmd3_assets.files.wording import listed

# Turns a column of text into its values, or raises FileProblem. `parse_numbers` is one too.
Parser = Callable[[pd.Series], pd.Series]

_FLAGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "x"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", ""), False),
}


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
