"""One name for the many ways in which people type a label or a slice."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mmd3_assets.frames import Codes
from mmd3_assets.tasks.characters import FULL_WIDTH

TRUTH_VALUES = {
    **dict.fromkeys(("true", "t", "yes", "y", "1"), "true"),
    **dict.fromkeys(("false", "f", "no", "n", "0"), "false"),
}
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]00?")
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\ufeff"))


@dataclass(frozen=True)
class Spellings:
    """A column as its distinct texts, so that work on text is done once for each."""

    texts: list[str]
    positions: Codes  # For each row, where its text is in `texts`.

    @classmethod
    def of(cls, column: pd.Series) -> "Spellings":
        positions, texts = pd.factorize(column)
        return cls([tidy(text) for text in texts.tolist()], positions.astype(np.int64))

    def counted(self) -> list[tuple[str, int]]:
        counts = np.bincount(self.positions, minlength=len(self.texts)).tolist()
        return list(zip(self.texts, counts, strict=True))

    def coded(self, codes: Sequence[int]) -> Codes:
        """Spread one code for each distinct text over the rows."""
        return np.array(codes, dtype=np.int64)[self.positions]


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).translate(_INVISIBLE).split())


def caseless(text: str) -> str:
    return tidy(text).casefold()


def label_key(text: str, *, boolean: bool = False) -> str:
    """A key that ignores case, spaces and the ".0" that a column with blanks gives integers."""
    key = caseless(text).translate(FULL_WIDTH)
    whole = _WHOLE_NUMBER.fullmatch(key)
    if whole:
        key = whole[1]
    return TRUTH_VALUES.get(key, key) if boolean else key


def is_boolean(keys: set[str]) -> bool:
    """Whether these keys are truth values.

    They can be beside a word such as "unsure", but not among classes named 0, 1, 2 or E, F, G.
    """
    truths = [TRUTH_VALUES[key] for key in keys if key in TRUTH_VALUES]
    others = keys - set(TRUTH_VALUES)
    respelled = len(truths) > len(set(truths))
    return not others or (respelled and all(len(key) > 1 and not key.isdigit() for key in others))


def usual_spellings(counted: Iterable[tuple[str, str, int]]) -> dict[str, str]:
    """For (key, text, count) triples, the commonest text of each key."""
    seen: dict[str, Counter[str]] = {}
    for key, text, count in counted:
        seen.setdefault(key, Counter())[text] += count
    return {key: max(sorted(texts), key=texts.__getitem__) for key, texts in seen.items()}


def loose_key(text: str) -> str:
    """As `label_key`, and it also ignores underscores and a last full stop."""
    plain = unicodedata.normalize("NFKC", text).replace("_", " ").removesuffix(".")
    return label_key(plain) or text


def folded(column: pd.Series, *, as_truths: bool = False) -> pd.Series:
    """Values that differ only in case, spacing or a last full stop take the commonest spelling.

    With `as_truths`, so do TRUE, yes and 1, where a column has more than one of them.
    """
    spellings = Spellings.of(column)
    keys = [loose_key(text) for text in spellings.texts]
    if as_truths and is_boolean(set(keys) - {""}):
        keys = [label_key(key, boolean=True) for key in keys]
    usual = usual_spellings(
        (key, *pair) for key, pair in zip(keys, spellings.counted(), strict=True)
    )
    texts = pd.array([usual[key] for key in keys], dtype="str")
    return pd.Series(texts.take(spellings.positions), column.index)


def natural_order(text: str) -> list[tuple[str, int, str]]:
    """Sort key under which "v2" comes before "v10"."""
    parts = re.findall(r"([^0-9]*)0*([0-9]*)", text.casefold())
    return [(words, len(digits), digits) for words, digits in parts]
