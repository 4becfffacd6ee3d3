"""Whether a short answer is right. The target's own form decides how the two are compared."""

import re
from functools import lru_cache
from typing import Literal

from mmd3_assets.tasks.answers import is_correct, normalise
from mmd3_assets.tasks.quantities import as_duration, as_number, stated_durations, stated_number

Form = Literal["number", "duration", "yes or no", "letter", "text"]

_LETTER = re.compile(r"(?:[Oo]ption )?\(?([A-Za-z])(?:\)|[.:)] (?!or\b|and\b).{3,})?")
# "No one knows" is no answer, and nor is one that goes on to the other word.
YES_OR_NO = re.compile(
    r"(yes|no)(?!.*\b(?:or|and) (?:yes|no)\b)(?!.*(?:\b(?:yes|no)(?:[,.!]|$)))"
    r"(?:(?:[,.:;!]| [-–]| (?=(?:s?he|it|they|we|you|I|there|that|because)\b)).*)?",
    re.IGNORECASE,
)


@lru_cache(maxsize=1 << 16)
def form_of(target: str) -> Form:
    if as_number(target) is not None:
        return "number"
    if as_duration(target):
        return "duration"
    if normalise(target) in ("yes", "no"):
        return "yes or no"
    return "letter" if re.fullmatch("[A-Za-z]", target) else "text"


def is_right(answer: str, target: str) -> bool:
    form = form_of(target)
    if form == "number":
        return stated_number(answer) == as_number(target)
    if form == "duration" and (allowed := as_duration(target)):
        # Each one must fit, or a wide enough range would always be right.
        spans = stated_durations(answer)
        return bool(spans) and all(low <= allowed[1] and high >= allowed[0] for low, high in spans)
    if form == "text":
        return answer == target or (is_correct(answer, target) and _signs(answer) == _signs(target))
    opening = (_LETTER if form == "letter" else YES_OR_NO).fullmatch(answer)
    return opening is not None and opening[1].casefold() == normalise(target)


def _signs(text: str) -> list[str]:
    """Punctuation counts where it is a sign: "x - 2" is not "x + 2", and O- is not O."""
    return re.findall(r"[<>=+*^]|(?<!\w)-|-(?!\w)|\d\.\d", text.replace("−", "-"))
