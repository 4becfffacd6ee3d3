"""Cells in a column of labels that hold something else: no value, a score, or several labels."""

import re
from collections.abc import Collection, Iterable, Mapping

from mmd3_assets.reviews.spelling import label_key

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
_BETWEEN = re.compile(r" ?[,;|+] ?")
_LEAST_SHARE = 0.05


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
        parts = frozenset(_BETWEEN.split(key))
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
