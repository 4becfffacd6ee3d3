"""What was said or written, as the words that are compared.

The English normaliser of Whisper's results does the work. It would also delete words in brackets
and break those of other scripts apart, so both are kept from it.
"""

import re
import unicodedata
from contextlib import suppress
from copy import copy
from functools import cache, partial
from typing import Any

# A tag such as [noise] or <unk> is nobody's word. Other words in brackets may well have been said,
# and deleting those that a transcriber marked as foreign would hide their errors.
_SOUNDS = (
    "noises?|music|applause|laugh(?:s|ter|ing)?|cough(?:s|ing)?|sighs?|breath(?:ing)?|silence|"
    "pause|crosstalk|inaudible|unintelligible|unk|blank_audio|no[ _-]?speech|sil|spn|static|beep"
)
_TAG = re.compile(
    rf"[\[(<{{] ?(?:[a-z]+[ _-])?(?:{_SOUNDS})(?: playing| [\d:.]+)? ?[\])>}}]|</?[a-z_]+>"
)
# The normaliser makes "$5" of "five dollars". It would only drop the signs of these.
_AMOUNT = r" ?(\d+(?:[,.]\d+)*(?: (?:thousand|lakh|crore|million|billion)s?\b)?)"
_RUPEES = re.compile(rf"(?:₹|\brs\b\.?){_AMOUNT}")
_NAIRA = re.compile(f"₦{_AMOUNT}")
_BREAKS = re.compile(r"[()\[\]<>]|\.{2,}")
_STRAY_SIGNS = re.compile(r"(?<!\S)[.%$¢€£]+(?!\S)")
_DIGIT = re.compile(r"\d")
_PLAINER = str.maketrans("’‘\u02bc`", "''''", "\u00ad\u200b\u200c\u200d\u200e\u200f\ufeff")
_PRIVATE_USE = 0xF0000  # The normaliser leaves these characters alone.


def normalised(text: str) -> str:
    """The words in lower case, with one space between them."""
    plain = unicodedata.normalize("NFKC", text.translate(_PLAINER)).lower()
    plain = _BREAKS.sub(" ", _TAG.sub(" ", " ".join(plain.split())))
    # The normaliser's time grows with the square of a run of spaces.
    plain = _NAIRA.sub(r" \1 naira", _RUPEES.sub(r" \1 rupees", " ".join(plain.split())))
    if plain.isascii():
        return _as_english(plain)
    hidden, restored = _other_scripts()
    return _as_english(plain.translate(hidden)).translate(restored)


def _as_english(text: str) -> str:
    whole, replacers = _normaliser()
    normaliser = copy(whole)
    # Trying every contraction and title on every text takes most of its time.
    joined = text.replace(" '", "'")
    normaliser.replacers = {pattern: to for words, pattern, to in replacers if words in joined}
    return " ".join(_STRAY_SIGNS.sub("", normaliser(text)).split())


def _with_digits(text: str, numbers: Any, number_words: set[str]) -> str:
    """The normaliser's step for numbers, which is slow, on only the texts that may have one."""
    if _DIGIT.search(text) or not number_words.isdisjoint(text.split()):
        with suppress(AssertionError, ValueError):  # It fails on thousands of digits.
            return numbers(text)
    return text


@cache
def _normaliser() -> tuple[Any, list[tuple[str, str, str]]]:
    """The normaliser, and its replacements, each with the letters that a text needs for it."""
    from whisper_normalizer.english import EnglishTextNormalizer  # Only speech needs it.

    normaliser = EnglishTextNormalizer()
    normaliser.standardize_spellings.mapping["archaeology"] = "archeology"  # Its entry has markup.
    numbers = normaliser.standardize_numbers
    words = {*numbers.words, "half"} - {"and"}
    normaliser.standardize_numbers = partial(_with_digits, numbers=numbers, number_words=words)
    replacers = normaliser.replacers.items()
    return normaliser, [(pattern.replace(r"\b", ""), pattern, to) for pattern, to in replacers]


@cache
def _other_scripts() -> tuple[dict[int, int], dict[int, int]]:
    """A stand-in for each letter and mark of a script other than Latin, and the way back."""
    hidden = {
        code: _PRIVATE_USE + code
        for code in range(0x370, 0x20000)
        if unicodedata.category(chr(code))[0] in "LM"
        if not unicodedata.name(chr(code), "").startswith(("LATIN", "COMBINING", "VARIATION"))
    }
    return hidden, {stand_in: code for code, stand_in in hidden.items()}
