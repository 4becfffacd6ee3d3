"""Labels as people type them: one name for their many spellings, and cells that are no label.

Such a cell holds no value, a score, or several labels. Slices' names are folded the same way.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mmd3_assets.files.frames import Codes
from mmd3_assets.tasks.characters import FULL_WIDTH

TRUTH_VALUES = {
    **dict.fromkeys(("true", "t", "yes", "y", "1"), "true"),
    **dict.fromkeys(("false", "f", "no", "n", "0"), "false"),
}
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]00?")
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\ufeff"))

# What programs write for a missing value, and then what people also name a class.
WRITTEN_FOR_MISSING = frozenset(
    {"na", "nan", "-nan", "<na>", "nat", "null", "<null>", "[null]", "(null)", "undefined", "\\n"}
    | {"[]", "(blank)", "(empty)", "-999", "-9999"}
    | {"#n/a", "#na", "#null!", "#ref!", "#value!", "#name?", "#div/0!", "#num!"}
)
CLASS_NAMES = frozenset({"none", "nil", "n/a", "n.a.", "missing"})
MAY_MEAN_MISSING = WRITTEN_FOR_MISSING | CLASS_NAMES | {"-", "--", "---", "–", "\u2014", "?", "."}
WEIGHTS = re.compile(
    r"(?i:(?:.*[\W_])?(?:weights?|wts?|wgt)|counts?|freq(?:uency)?)|.*[a-z]Weights?"
)

_NUMBER = re.compile(r"[-+−]?\d+")
_FRACTION = re.compile(r"[-+−]?(?:\d*[.,]\d+(?:e[-+]?\d+)?%?|\d+e-\d+|\d+%)")
_SHARE = re.compile(r"0?[.,]\d+|\d(?:\.\d+)?e-\d+")
_MOST_STEPS = 4  # A rating from 0 to 1 goes in quarters or fifths at the finest.
_MOST_GRADES = 11
_ONE_IN_A_LIST = re.compile(r"""\[ ?(?:"([^"\\]+)"|'([^'\\]+)'|(-?\d+)) ?\]""")
_COLLECTION = re.compile(r"""[\[{(] ?(?:[\[{"'].*|[^,]+,.*|-?[\d.]+ -?[\d. e-]+)[\]})]""")
_INTERVAL = re.compile(r"\([^,]+,[^,]+\]|\[[^,]+,[^,]+\)")
_DRESSING = re.compile(r"""^["'\[]|["'\].]$| \(\d*\.?\d+%?\)$|(?<=[a-z])[ _-](?=[a-z])""")
BETWEEN_LABELS = re.compile(r" ?[,;|+] ?")
_LEAST_SHARE = 0.05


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


def single_label(text: str) -> str:
    """The label in a list of one, as annotation tools write it. Any other text stays."""
    listed = _ONE_IN_A_LIST.fullmatch(text)
    return listed[listed.lastindex or 0] if listed else text


def scores_among(keys: Collection[str], others: Collection[str] = ()) -> set[str]:
    """The keys that are scores, beside the other side's. Half stars and codes like 4.2 are not."""
    shares = set(filter(_SHARE.fullmatch, keys))
    if len(shares) > _MOST_STEPS:
        return shares
    fractions = set(filter(_FRACTION.fullmatch, keys))
    if not others:
        signed = {key for key in fractions if key.startswith("-") or key.endswith("%")}
        return fractions if len(signed) > _MOST_GRADES else set()
    numbers = set(filter(_NUMBER.fullmatch, keys))
    theirs = set(filter(_NUMBER.fullmatch, others))
    if theirs == {"0", "1"} and len(numbers) > _MOST_GRADES:  # Such as from 0 to 100.
        return numbers - theirs
    if not any(map(_FRACTION.fullmatch, others)):
        return {key for key in fractions if len(theirs) < 3 or not re.fullmatch(r"\d[.,]5", key)}
    unshared = fractions.difference(others)
    return unshared if len(unshared) > 2 * len(fractions - unshared) + _MOST_STEPS else set()


def lists_among(keys: Collection[str], others: Collection[str] = ()) -> set[str]:
    """The keys that hold several labels.

    A label may hold a comma, unless its parts are labels too, or come in another order.
    """
    known = {*keys, *others}
    orders: dict[frozenset[str], set[str]] = {}
    for key in known:
        parts = frozenset(BETWEEN_LABELS.split(key))
        if len(parts) > 1 and "" not in parts:
            orders.setdefault(parts, set()).add(key)
    joined = {
        key
        for parts, alike in orders.items()
        for key in alike
        if len(alike) > 1 or (parts <= known and key not in others)
    }
    listed = {key for key in keys if _COLLECTION.fullmatch(key) and not _INTERVAL.fullmatch(key)}
    return listed | joined.intersection(keys)


def bare(key: str) -> str:
    """A key that is the same for not_spam, "not spam", [not-spam] and not spam (0.93)."""
    return _DRESSING.sub("", key) or key


def are_alike(ours: Collection[str], theirs: Collection[str]) -> bool:
    """Whether labels that two sides do not share are numbers, or short for one another."""
    pairs = [(a.casefold(), b.casefold()) for a in ours for b in theirs]
    short = sum(a.startswith(b) or b.startswith(a) for a, b in pairs)
    return _are_numbers([*ours, *theirs]) or short >= max(len(ours), len(theirs))


def _are_numbers(labels: Iterable[str]) -> bool:
    return all(_NUMBER.fullmatch(label_key(label)) for label in labels)


def look_recoded(ours: Mapping[str, int], theirs: Mapping[str, int]) -> bool:
    """Whether two sides code one set of labels in two ways: -1, 1 and 0, 1, or 1-5 and 0-4.

    Each side says how often it uses each label.
    """
    if len(ours) != len(theirs) or len(ours) < 2:
        return False
    is_small = len(ours) == 2 or are_alike(ours.keys() - theirs.keys(), theirs.keys() - ours.keys())
    return is_small and _often_differs(ours, theirs) and _often_differs(theirs, ours)


def _often_differs(uses: Mapping[str, int], others: Collection[str]) -> bool:
    unshared = sum(count for label, count in uses.items() if label not in others)
    return unshared >= _LEAST_SHARE * sum(uses.values())


def weight_notes(file: object, titles: Iterable[str]) -> list[str]:
    return [
        f"{file} has a column {title!r}. Rates are unweighted: every row counts once."
        for title in titles
        if WEIGHTS.fullmatch(title.strip())
    ]
