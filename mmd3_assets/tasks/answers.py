"""Read the answer out of a reply, and decide whether it is the target."""

import re
import unicodedata
from functools import lru_cache

from mmd3_assets.models.reasoning import strip_reasoning

_TAG = re.compile(r"</?[A-Za-z][^<>\n]{0,40}>|```[a-z]*$", re.MULTILINE)
_LABEL = re.compile(
    r"^[\W_]*(?:(?:final )?answer|guesser|secret word|target(?: word)?)[*_ ]*:", re.IGNORECASE
)
_WRAPPING = " \t*_`\"'“”‘’«»[]{}>.,;:!?-–•"
_QUALIFIER = re.compile(r"(?<=\S)\s+\([^()]*\)\s*$")
# "+" and "#" count after a letter, which keeps C, C++ and C# apart.
_WORD = re.compile(r"(?:[^\W_]|[^\x00-\x7f\s])+[+#]*")
_APOSTROPHES = str.maketrans("", "", "'’‘`.")
_MAX_LINE = 1000


def read_answer(raw: str) -> str | None:
    """The reply's first line of text, without markup or a label. None if it was cut off."""
    text = strip_reasoning(raw)
    if text is None:
        return None
    for line in _TAG.sub("", text).splitlines():
        answer = _LABEL.sub("", line[:_MAX_LINE]).lstrip("# ").strip(_WRAPPING)
        if normalise(answer):
            return answer
    return ""


@lru_cache(maxsize=1 << 16)
def normalise(text: str) -> str:
    """Lower-case words without accents or punctuation."""
    decomposed = unicodedata.normalize("NFKD", text).casefold().translate(_APOSTROPHES)
    plain = "".join(map(_plain_character, decomposed))
    return " ".join(_WORD.findall(plain))


def is_correct(answer: str, target: str) -> bool:
    """A target's qualifier, as in "Mercury (Planet)", is never spoken and so may be left out."""
    given = normalise(answer)
    return bool(given) and given in (normalise(target), normalise(_QUALIFIER.sub("", target)))


def _plain_character(character: str) -> str:
    if "\u0300" <= character <= "\u036f":  # Accents; the marks of other scripts are letters.
        return ""
    is_symbol = not character.isascii() and unicodedata.category(character)[0] in "PSC"
    return " " if is_symbol else character
