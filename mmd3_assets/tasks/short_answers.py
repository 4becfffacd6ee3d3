"""Whether a short answer is right. The target's own form decides how the two are compared."""

import re
from functools import lru_cache
from string import ascii_uppercase
from typing import Literal

from mmd3_assets.tasks.answers import gives_no_answer, is_correct, normalise
from mmd3_assets.tasks.choices import ChoiceReading, read_choice
from mmd3_assets.tasks.quantities import (
    as_duration,
    as_quantity,
    may_be_number,
    stated_durations,
    stated_number,
)
from mmd3_assets.tasks.replies import ParsedReply

Form = Literal["number", "duration", "yes or no", "letter", "text"]

_LETTER = re.compile(r"\(?[A-Z]\)?")
_LETTERS = tuple(ascii_uppercase)
# "No one knows" is no answer, and nor is one that goes on to the other word.
_YES_OR_NO = re.compile(
    r"(yes|no)(?!.*\b(?:or|and) (?:yes|no)\b)(?!.*(?:\b(?:yes|no)(?:[,.!]|$)))"
    r"[*_]{0,2}(?:(?:[,.:;!]| [-–]| ?\u2014"
    r"| (?=(?:s?he|it|they|we|you|I|there|that|because)\b)).*)?",
    re.IGNORECASE,
)
_NUMBER_AND_REASON = re.compile(
    r"(\W{0,2}\d\S*?(?: [a-z]+){0,2}?)[*_]{0,2}"
    r"(?:,? \(?(?:because|since)\b(?!.*\b(?:or|but|so|therefore|wait|actually)\b).*"
    r"| \([\d.,$ ]+(?:[-+*/×÷x=] ?\$?\d[\d., ]*)+\))",
    re.IGNORECASE,
)
_COURTESY = re.compile(
    r"(?:please )?(?:let me know|(?:i )?hope (?:this|that) helps|feel free to|is there anything"
    r"|would you like)\b",
    re.IGNORECASE,
)
_EXPLANATION = re.compile(r"(?:explanation|reason(?:ing)?|working)[*_]{0,2}(?::|$)", re.IGNORECASE)
_CLOCK = re.compile(r"\b\d{1,2}[:.](\d\d)(?!\d)")


def short_answer_in(said: ParsedReply) -> str:
    """The marked answer, or else an opening one, or else the last line. Its reason is left out."""
    answer = said.marked or said.stated or _unmarked(said.lines)
    explained = _NUMBER_AND_REASON.fullmatch(answer)
    return explained[1] if explained else answer


def _unmarked(written: tuple[str, ...]) -> str:
    lines = [line for line in written if not _COURTESY.match(line)] or written
    first = lines[0]
    last = lines[-1]
    if len(lines) > 1 and _EXPLANATION.match(lines[1]) and as_quantity(first) is not None:
        return first
    if any(form.fullmatch(first) and not form.fullmatch(last) for form in (_YES_OR_NO, _LETTER)):
        return first
    # A number alone on the first line may be the answer, or the start of the working.
    opening = as_quantity(first)
    return last if opening in (None, stated_number(last)) else f"{first} or {last}"


@lru_cache(maxsize=1 << 16)
def form_of(target: str) -> Form:
    if as_quantity(target) is not None:
        return "number"
    if as_duration(target):
        return "duration"
    if normalise(target) in ("yes", "no"):
        return "yes or no"
    return "letter" if re.fullmatch("[A-Za-z]", target) else "text"


def is_right(answer: str, target: str) -> bool:
    form = form_of(target)
    if form == "number":
        return stated_number(answer) == as_quantity(target)
    allowed = as_duration(target) if form == "duration" else None
    if allowed:
        # Each one must fit, or a wide enough range would always be right.
        spans = stated_durations(answer)
        return bool(spans) and all(low <= allowed[1] and high >= allowed[0] for low, high in spans)
    if form == "text":
        return answer == target or (is_correct(answer, target) and _signs(answer) == _signs(target))
    if form == "letter":
        return _letter_in(answer).answer == target.upper()
    opening = _YES_OR_NO.fullmatch(answer)
    return opening is not None and opening[1].casefold() == normalise(target)


def may_be_right(answer: str, target: str) -> bool:
    """Whether an answer that is not right as it stands may be the target in other terms."""
    if gives_no_answer(answer):
        return False
    form = form_of(target)
    if form == "number":
        return may_be_number(answer, target)
    if form == "duration":
        has_amount = re.search(r"\d|second|minute|hour|day|week|night|month|year", answer.lower())
        return bool(has_amount) and not stated_durations(answer)
    if form == "letter":
        return target.upper() in _letter_in(answer).possible
    if form == "yes or no":
        return not _YES_OR_NO.fullmatch(answer)
    # Such as "Lincoln" for "Abraham Lincoln", or "5kg" for "5 kg".
    words = normalise(answer).split()
    target_words = normalise(target).split()
    is_respelt = "".join(words).removesuffix("s") == "".join(target_words).removesuffix("s")
    is_latex = "\\" in answer
    is_same_minute = ":" in target and set(_CLOCK.findall(answer)) & set(_CLOCK.findall(target))
    return is_respelt or is_latex or bool(is_same_minute) or set(words) <= set(target_words)


def _letter_in(answer: str) -> ChoiceReading:
    return read_choice(ParsedReply((answer,)), _LETTERS)


def _signs(text: str) -> list[str]:
    """The punctuation that is a sign, and so counts: "x - 2" is not "x + 2", and O- is not O."""
    return re.findall(r"[<>=+*^√∛×÷±²³]|(?<!\w)-|-(?!\w)|\d\.\d", text.replace("−", "-"))
