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
_TAGGED = re.compile(r"<answer>((?:(?!<answer>).){0,1000}?)</answer>", re.IGNORECASE | re.DOTALL)
_BOXED = re.compile(r"\\boxed\{((?:[^{}]|\{[^{}]{0,200}\}){0,200})\}")
_ANSWER_LINE = re.compile(
    r"^[*_#> \t]{0,8}(?:the )?(?:final |correct )?(?:answer|label)[*_ ]{0,4}(?: is:?|:)"
    r"[*_]{0,4}\s{0,4}(.+)",
    re.IGNORECASE | re.MULTILINE,
)
_IN_A_SENTENCE = re.compile(r"(?<!if the )(?<!whether the )\banswer is:? (.+)", re.IGNORECASE)
_LATEX_TEXT = re.compile(r"\\(?:text|textbf|mathrm)\{([^{}]*)\}")
_MATH_MARKS = re.compile(r"\$\$|\\[()\[\]]")
# A sign or a decimal point before a digit is part of the answer.
_AROUND = re.compile(r"""^(?:[\s*_`"'“”‘’«»•]|-\s)+|(?<![\s*_`"'“”‘’«».!])[\s*_`"'“”‘’«».!]+$""")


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


def marked_answer(text: str) -> str:
    """The last answer that is marked in the clearest way. Empty if there is none."""
    for alike in ((_TAGGED,), (_BOXED, _ANSWER_LINE), (_IN_A_SENTENCE,)):
        marks = (found for pattern in alike for found in pattern.finditer(text))
        answers = [(found.start(), answer) for found in marks if (answer := unwrapped(found[1]))]
        if answers:
            return max(answers)[1]
    return ""


def lines_of(text: str) -> list[str]:
    """Those that say something, without their markup."""
    return [line for line in map(unwrapped, _TAG.sub("", text).splitlines()) if line]


def unwrapped(text: str) -> str:
    plain = _MATH_MARKS.sub("", _LATEX_TEXT.sub(r"\1", text.strip()[:_MAX_LINE]))
    return " ".join(_AROUND.sub("", plain).split())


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
