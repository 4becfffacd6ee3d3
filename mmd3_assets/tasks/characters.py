"""Characters that look like others, or like nothing, become what a person reads."""

import html
import re
import unicodedata

FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")
_PUNCTUATION = {
    **dict.fromkeys(map(ord, "\u00b4\u02b9\u02bb\u02bc\u02c8\u201b\u2032\ua78c"), "'"),
    **dict.fromkeys(map(ord, "\u2010\u2011\u2012\ufe63"), "-"),
    0xFE55: ":",
}
_UNSEEN = re.compile(
    "[\x00-\x08\x0e-\x1f\u00ad\u034f\u061c\u200b-\u200f\u202a-\u202e\u2060-\u2069"
    "\ufe00-\ufe0f\ufeff\U000e0000-\U000e01ef]"
)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_ENTITY = re.compile(r"&(?:#\d{2,6}|#x[\da-f]{2,5}|[a-z]{2,8});", re.IGNORECASE)
_STYLED = re.compile("[\U0001d400-\U0001d7ff]+")  # Bold and italic, as mathematics has them.
# Cyrillic, then Greek.
_TWINS = str.maketrans(
    "аеорсухіјѕАВЕКМНОРСТХІοΑΒΕΖΗΙΚΜΝΟΡΤΥΧ",  # noqa: RUF001
    "aeopcyxijsABEKMHOPCTXIoABEZHIKMNOPTYX",
)
_WORD = re.compile(r"\w+")
_ACCENT = re.compile("[\u0300-\u036f]")  # The marks of other scripts are letters.


def as_seen(text: str) -> str:
    """The text as a person reads it.

    Unlike NFKC, this leaves 5² and ½ as they are, and never splits a word at an apostrophe.
    """
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), _COLOUR.sub("", text))
    text = _UNSEEN.sub("", text)
    if text.isascii():
        return text
    text = _STYLED.sub(lambda styled: unicodedata.normalize("NFKC", styled[0]), text)
    return _WORD.sub(_in_one_script, text.translate(FULL_WIDTH | _PUNCTUATION))


def without_accents(text: str) -> str:
    return _ACCENT.sub("", unicodedata.normalize("NFKD", text))


def _in_one_script(word: re.Match[str]) -> str:
    """A word with Latin letters for their twins, unless it is Cyrillic or Greek throughout."""
    return word[0].translate(_TWINS) if re.search("[A-Za-z]", word[0]) else word[0]
