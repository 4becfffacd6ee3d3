"""Whether a short answer is right. The target's own form decides how the two are compared."""

import re
from functools import lru_cache
from typing import Literal

from mmd3_assets.tasks.answers import is_correct, normalise
from mmd3_assets.tasks.quantities import as_duration, as_number, stated_durations, stated_number

Form = Literal["number", "duration", "yes or no", "letter", "text"]

_LETTER = re.compile(r"(?:[Oo]ption )?\(?([A-Za-z])(?:\)|[.:)] (?!or\b|and\b).{3,})?")
_YES_OR_NO = re.compile(r"(yes|no)(?:[,.:!] (?!(?:or |and )?(?:yes|no)\b).*)?", re.IGNORECASE)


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
    opening = (_LETTER if form == "letter" else _YES_OR_NO).fullmatch(answer)
    return opening is not None and opening[1].casefold() == normalise(target)


def _signs(text: str) -> list[str]:
    """Punctuation counts where it is part of a figure: -5 degrees is not 5 degrees."""
    return re.findall(r"(?<!\w)-\d|\d\.\d", text.replace("−", "-"))
