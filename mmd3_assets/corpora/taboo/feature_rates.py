"""How often each subset shows the marks of dialect and of speech, by rough detectors.

The detectors read text alone, so real speech and rewrites are measured in the same way.
"""

import re
from collections.abc import Iterable, Mapping

import pandas as pd

from mmd3_assets.corpora.taboo.schema import context_of, parse_turns
from mmd3_assets.files.frames import counts, text, typed_frame
from mmd3_assets.rewrites.checks import STRANDED_CLITIC
from mmd3_assets.rewrites.grammar import FILLERS, WORD, lowered
from mmd3_assets.vocabulary import subset_order

_BE = r"(?:\b(?:am|is|are|was|were)|'m|'re|'s)"
_ING = r"(?!\w*thing\b|interesting|amazing|during|morning|evening|spring|string)[a-z]{2,}ing\b"
_PRONOUN = r"(?:i|you|he|she|it|we|they)"
_OPENING = r"(?:^|(?<=[.?!,] )|(?<=\bso )|(?<=\band ))"
_ASKED = r"(?=[^.?!\n]{0,200}\?)"
_STATIVE = r"(?:having|knowing|wanting|needing|liking|loving|understanding|containing|belonging)"

_PATTERNS = {
    "indefinite_article": r"\ban?\b",
    "definite_article": r"\bthe\b",
    "progressive": rf"{_BE} (?:\w+ly |just |also )?{_ING}",
    "stative_progressive": rf"{_BE} {_STATIVE}\b",
    "bare_progressive": rf"{_OPENING}(?:i|you|he|she|we|they) {_ING}",
    "perfect": r"(?:\bha(?:s|ve)|'ve) (?:[a-z]{2,}ed|[a-z]{2,}en|done|gone|made|come|won)\b",
    "would": r"\bwould\b",
    "tag": r"(?<!\ball)(?<!\bor)(?<!\bit)(?<!\bthat)(?<=\w),? (?:right|no|isn't it)\?",
    "only_itself": r"\b(?:only|itself)(?=[.?!,]|$)",
    "left_dislocation": r"\b(?:this|that|the|my|his|her|our|some) (?!if|so|that|and|when)\w+ "
    r"(?:he|she|it|they) (?:is|was|are|were|has|have|will)\b",
    "uninverted_wh_question": rf"{_OPENING}(?:what|where|how|why) {_PRONOUN}\b(?!'){_ASKED}",
    "uninverted_question": rf"{_OPENING}{_PRONOUN} (?:is|are|was|were|can|know)\b{_ASKED}",
    "subjectless_is": rf"{_OPENING}is (?:a|an|the|very)\b(?![^.?!\n]{{0,200}}\?)",
    "too_for_very": r"\btoo (?:famous|good|nice|popular|beautiful|funny|cute)\b",
    "double_comparative": r"\bmore (?!other|water|power|paper|over|after|under|per)\w{2,}er\b",
    "mass_plural": r"\b(?:advice|clothing|equipment|furniture|information|luggage|stuff)s\b",
    "plural_you": r"\by'all\b|\byou people\b",
    "like": r"\blike\b",
    "filler": rf"(?<![\w-])(?:{'|'.join(sorted(FILLERS))})(?![\w-])",
    "repeat": r"\b([\w']+)[.,]? \1\b(?!')",
    "stranded_clitic": STRANDED_CLITIC.pattern,
}
DETECTORS: Mapping[str, re.Pattern[str]] = {
    name: re.compile(pattern, re.MULTILINE) for name, pattern in _PATTERNS.items()
}
_COLUMNS = text("subset feature") | counts("count words")


def feature_rates(items: pd.DataFrame) -> pd.DataFrame:
    """One row for each subset and feature: `count`, `words` and `per_1000_words`."""
    rows = []
    for subset in sorted(set(items["subset"]), key=subset_order):
        speech = _speech(items.loc[items["subset"] == subset, "text"])
        words = len(WORD.findall(speech))
        rows += [(subset, name, len(d.findall(speech)), words) for name, d in DETECTORS.items()]
    rates = typed_frame(rows, _COLUMNS)
    return rates.assign(per_1000_words=1000 * rates["count"] / rates["words"])


def rates_by_subset(rates: pd.DataFrame) -> pd.DataFrame:
    """`feature_rates` laid out for reading: a row for each feature, a column for each subset."""
    table = rates.pivot(index="feature", columns="subset", values="per_1000_words")
    table = table.reindex(index=rates["feature"].unique(), columns=rates["subset"].unique())
    return table.round(1).rename_axis(index="feature", columns=None).reset_index()


def _speech(texts: Iterable[str]) -> str:
    turns = (turn.text for text in texts for turn in parse_turns(context_of(text)))
    return lowered("\n".join(turns))
