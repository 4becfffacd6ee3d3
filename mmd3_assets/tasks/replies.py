"""The one reader of replies. Each task says only which line counts where nothing is marked."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from mmd3_assets.models.reasoning import strip_reasoning
from mmd3_assets.tasks.wrappers import (
    CLOSE,
    LABEL,
    OPEN,
    flags_in,
    split_at_explanation,
    with_marks,
)

MAX_LINE = 1000
_NEARBY = 80  # Characters beside a mark in which a doubt about it is looked for.
_PLAIN = re.compile(r"(?!.*(?:answer|word|final))[a-z\d]+(?: [a-z\d]+)*", re.IGNORECASE)
_MARK = re.compile(f"{OPEN}([^{OPEN}{CLOSE}]*){CLOSE}")
_TAG = re.compile(
    rf"</?[A-Za-z][^<>\n]{{0,40}}>|<\|\w+_of_box\|>|```[a-z]*$|[{OPEN}{CLOSE}]", re.MULTILINE
)
_IN_A_SENTENCE = re.compile(
    r"(?<!if the )(?<!whether the )(?<!wrong )(?<!incorrect )(?<!tempting )"
    r"\b(?:answer|(?:secret|target) word(?: or phrase)?) is:? (.+)",
    re.IGNORECASE,
)
_BESIDE = r"""[\s$*_`"'“”‘’.,;:()\[\]\\-]*"""
_OR_BEFORE = re.compile(
    rf"\b(?:or|alternatively)(?: (?:maybe|perhaps|possibly|an?|the))*{_BESIDE}\Z"
    rf"|\b(?:could|might|may) also be(?: an?)?{_BESIDE}\Z",
    re.IGNORECASE,
)
_OR = (
    r"(?:or|alternatively|(?:(?:but|though) )?(?:maybe|perhaps|possibly"
    r"|it (?:could|might|may) (?:also )?be))\b"
)
# On a later line, only before a few words, since "Alternatively, tell me more" offers nothing.
_OR_AFTER = re.compile(
    rf"(?:(?!\n){_BESIDE[:-1]})*(?:/|{_OR})|{_BESIDE}{_OR},?(?: \S+){{1,3}} *(?:\n|\Z)"
    r"|[^\n]*\n?[^\n]*\bequally (?:likely|plausible|possible)",
    re.IGNORECASE,
)
_DOUBTED = re.compile(
    r"(?:n['’]t|not) (?:think|believe|sure|certain)|\bdoubt (?:that )?the"
    r"|\b(?:(?:some|many|others|people|you|one) (?:\w+ ){0,2}|(?:mistake is|tempting|wrong) to )"
    r"(?:say|think|assume|believe|argue|guess)(?: that)? the (?:\w+ )?answer is",
    re.IGNORECASE,
)
_RETRACTED = re.compile(
    r"\b(?:(?:wait|actually|correction)\b[^\n]{0,60}?\b(?:answer is:?|it is(?= \S+(?: \S+)?$))"
    r"|final answer is:?) (.+)",
    re.IGNORECASE | re.MULTILINE,
)
_NEXT_ENTRY = re.compile(r"\n\s*(?:(?:[-*•]|\d[.)]) +(?:\S+ ?){1,3}|\w+)\s*(?:\n|\Z)")
_DENIED_BEFORE = re.compile(
    r"""(?:\bnot|n['’]t|\bnever|\bthan|\binstead of)(?: be)?(?: an?| the)?[ $*_`"'“‘(\\]*\Z""",
    re.IGNORECASE,
)
_DENIED_AFTER = re.compile(r"[ $*)\\]*is(?: not|n['’]t| wrong| incorrect)\b", re.IGNORECASE)
_CORRECTS = re.compile(r"\b(?:final|actually|wait|correction|instead|sorry)\b", re.IGNORECASE)
_BULLET = re.compile(r"\s*(?:[-*•]|\d[.)]) +(?:\S+ ?){1,3}")
_LATEX_TEXT = re.compile(r"\\(?:text(?:bf|it|tt|rm|sf)?|math(?:rm|bf|it|sf|tt)|mbox)\{([^{}]*)\}")
_MATH_MARKS = re.compile(r"\$\$|\\[()\[\]]|\\(?=[_ &#])")
_IN_DOLLARS = re.compile(r"^\$([^$]+)\$$")
# A sign or a decimal point before a digit is part of the answer.
_AROUND = re.compile(r"""^(?:[\s*_`"'“”‘’«»•]|-\s)+|(?<![\s*_`"'“”‘’«».!])[\s*_`"'“”‘’«».!]+$""")


class Said(NamedTuple):
    """What a reply says outside its reasoning, without markup."""

    lines: tuple[str, ...]  # Never empty.
    marked: str = ""  # In JSON, a box, tags or an answer line.
    stated: str = ""  # After "the answer is", which an explanation may also say.
    is_open: bool = False  # It hedges, denies or is a form left blank; `marked` then shows how.
    written: tuple[str, ...] = ()  # The lines with their own spacing and punctuation.
    flags: tuple[str, ...] = ()  # Such as "spam: false", from JSON or a line of its own.


@lru_cache(maxsize=1024)
def read_reply(raw: str) -> Said | None:
    """What a reply says. None if it was cut off in its reasoning."""
    if len(raw) <= MAX_LINE and _PLAIN.fullmatch(raw):
        return Said((raw,))
    visible = strip_reasoning(raw)
    if visible is None:
        return None
    return _said_in(with_marks(visible))._replace(flags=flags_in(visible))


def _said_in(text: str) -> Said:
    written = [line for line in _lines(_TAG.sub("", text)) if line.strip()]
    lines = tuple(filter(None, map(unwrapped, written))) or ("",)
    marks = [mark for mark in _MARK.finditer(text) if unwrapped(mark[1])]
    if marks:
        return _corrected(_from_marks(text, marks, lines), text[marks[-1].end() :])
    if len(written) > 1 and _offers_two(written):
        return Said(lines, " or ".join(lines[:2]), is_open=True)
    stating = [at for at, line in enumerate(lines) if _IN_A_SENTENCE.search(line)]
    if not stating:
        return Said(lines, written=tuple(line[:MAX_LINE] for line in written))
    line = lines[stating[-1]]
    later = "\n".join(lines[stating[-1] + 1 :])
    answer, rest = split_at_explanation(_stated(line))
    if _DOUBTED.search(line) or _OR_AFTER.match(f"{rest}\n{later}"[:_NEARBY]):
        return Said(lines, f"{line} or not", is_open=True)
    answer = unwrapped(answer)
    said = Said(lines, answer) if _CORRECTS.search(line) else Said(lines, stated=answer)
    return _corrected(said, later)


def _lines(text: str) -> Iterator[str]:
    """The lines of a text. A paragraph that is too long for one is read a sentence at a time."""
    for line in text.splitlines():
        yield from re.split(r"(?<=[.!?]) ", line) if len(line) > MAX_LINE else [line]


def _corrected(said: Said, later: str) -> Said:
    """The answer, unless what follows takes it back, as in "Wait, no. The answer is ..."."""
    corrections = _RETRACTED.findall(later)
    if not corrections:
        return said
    answer = unwrapped(split_at_explanation(corrections[-1])[0])
    before = said.marked or said.stated
    is_same = re.search(rf"(?<!\w){re.escape(before)}(?!\w)", answer, re.IGNORECASE)
    return said if is_same else Said(said.lines, answer)


def unwrapped(text: str) -> str:
    plain = _LATEX_TEXT.sub(r"\1", _LATEX_TEXT.sub(r"\1", text.strip()[:MAX_LINE]))
    plain = _MATH_MARKS.sub("", plain)
    return " ".join(_IN_DOLLARS.sub(r"\1", _AROUND.sub("", plain)).split())


def _stated(text: str) -> str:
    statement = _IN_A_SENTENCE.search(text)
    return unwrapped(statement[1] if statement else text)


def _from_marks(text: str, marks: list[re.Match[str]], lines: tuple[str, ...]) -> Said:
    """The last marked answer that is not denied, unless another is offered beside it."""
    standing = [mark for mark in marks if not _is_denied(text, mark)]
    if not standing:
        return Said(lines, f"not {unwrapped(marks[-1][1])}", is_open=True)
    *earlier, last = standing
    answer = _stated(LABEL.sub("", unwrapped(_TAG.sub("", last[1]))) or last[1])
    before = text[max(last.start() - _NEARBY, 0) : last.start()]
    other = unwrapped(earlier[-1][1]) if earlier else answer
    if other.casefold() != answer.casefold():
        between = text[earlier[-1].end() : last.start()]
        words = set(re.findall(r"[a-z]+", LABEL.sub("", between).lower()))
        is_beside = words <= {"and", "or"} or ("if" in words and "\n" not in between)
        if is_beside and not _CORRECTS.search(between):
            return Said(lines, f"{other} or {answer}", is_open=True)
    after = text[last.end() : last.end() + _NEARBY]
    heads_a_list = before.endswith("\n") and _NEXT_ENTRY.match(after) and LABEL.search(before)
    if heads_a_list or _OR_BEFORE.search(before) or _OR_AFTER.match(after):
        return Said(lines, unwrapped(_TAG.sub("", before + last[1] + after)), is_open=True)
    return Said(lines, answer)


def _is_denied(text: str, mark: re.Match[str]) -> bool:
    before = _DENIED_BEFORE.search(text, max(mark.start() - _NEARBY, 0), mark.start())
    return bool(before or _DENIED_AFTER.match(text, mark.end()))


def _offers_two(lines: list[str]) -> bool:
    """A second line that offers another, or nothing but a list of short entries."""
    return bool(_OR_AFTER.match(f"\n{lines[1]}"[:_NEARBY])) or all(
        len(line) < _NEARBY and _BULLET.fullmatch(line) and "=" not in line for line in lines
    )
