"""From the variety labels that came with the data to names that are safe as partition keys."""

import re
from collections.abc import Iterable, Mapping

import pandas as pd

from mmd3_assets.storage.hashing import fingerprint
from mmd3_assets.tasks.characters import without_accents

_MAX_LENGTH = 48
_LOCALE = re.compile(r"([a-z]{2,3})-([a-z]{2})", re.IGNORECASE)
_PUNCTUATION = re.compile(r"[\s_.,:;/|()\[\]'’\"–-]+")
_USUAL_NAMES = {
    "en": "English",
    "en-AU": "Australian English",
    "en-CA": "Canadian English",
    "en-GB": "British English",
    "en-GH": "Ghanaian English",
    "en-IE": "Irish English",
    "en-IN": "Indian English",
    "en-JM": "Jamaican English",
    "en-KE": "Kenyan English",
    "en-NG": "Nigerian English",
    "en-NZ": "New Zealand English",
    "en-PH": "Philippine English",
    "en-SG": "Singapore English",
    "en-UK": "British English",
    "en-US": "US English",
    "en-ZA": "South African English",
    "pcm": "Nigerian Pidgin",
}


def subset_name(label: str) -> str:
    """A label's subset: `en_us` is `en-US`, and `Scottish English` is `Scottish-English`.

    A label that would lose more than accents and punctuation gets a hash, so two never merge.
    """
    whole = _PUNCTUATION.sub("-", without_accents(label)).strip("-")
    locale = _LOCALE.fullmatch(whole)
    if locale:
        whole = f"{locale[1].lower()}-{locale[2].upper()}"
    safe = "-".join(re.findall(r"[A-Za-z0-9]+", whole))[:_MAX_LENGTH].strip("-")
    if safe and safe == whole:
        return safe
    return f"{safe or 'variety'}-{fingerprint(whole.casefold() or label)[:6]}"


def variety_key(label: str) -> str:
    """A key that is the same for every spelling of one variety."""
    return subset_name(label).lower()


def subset_names(labels: Iterable[str]) -> dict[str, str]:
    """Each label's subset. Labels that differ only in case share the first one's spelling."""
    spellings: dict[str, str] = {}
    names = {label: subset_name(label) for label in dict.fromkeys(labels)}
    return {label: spellings.setdefault(name.lower(), name) for label, name in names.items()}


def parse_varieties(labels: pd.Series) -> pd.Series:
    return labels.map(subset_names(labels.unique()))


def plain_name(subset: str, names: Mapping[str, str] = {}) -> str:
    """A subset's name in words, such as "Nigerian Pidgin", from `names` or the usual ones."""
    return names.get(subset) or _USUAL_NAMES.get(subset, subset)


def in_words(subset: str, names: Mapping[str, str]) -> str:
    """A subset's name in words with its code, such as "Nigerian Pidgin (pcm)"."""
    name = plain_name(subset, names)
    return subset if name == subset else f"{name} ({subset})"
