"""The one reader of replies. Each task says only which line counts where nothing is marked.

The wrappings in which a machine gives its answer are first rewritten as one kind of mark.
"""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from mmd3_assets.models.reasoning import strip_reasoning
from mmd3_assets.tasks.characters import as_seen

# `as_seen` takes these out of a reply, so none can forge a mark.
OPEN = "\x02"
CLOSE = "\x03"

# In the order in which they count.
_KEYS = (
    "final_?answer answer predicted_?(?:label|class|word) prediction label guess "
    "(?:secret_?|target_?)?word choice option intent sentiment class category classification "
    "result output response arguments text value"
)
_KEY_RANKS = [re.compile(key, re.IGNORECASE) for key in _KEYS.split()]
_ASIDE = re.compile(
    r"reason|explan|rational|justif|thought|think|analy|confiden|score|probab|note|comment|error"
    r"|step|clue|hint|runner|altern|other|second|reject|wrong|not|exclu|elimin|incorrect|avoid",
    re.IGNORECASE,
)
_OBJECT_START = re.compile(r"""(?:\[\s*)?\{\s*["'“]?[A-Za-z_][\w -]{0,40}["'”]?\s*:""")
# As Python prints a dict, with curly quotes, or with a comma too many.
_LOOSE_MEMBER = re.compile(
    r"""[{,]\s*["'“]?([A-Za-z_ ]{1,40})["'”]?\s*:\s*"""
    r"""(?:["'“]([^\n]{0,1000}?)["'”](?=\s*(?:[,}]|\Z))|(-?[\d.]+)(?=\s*[,}]))"""
)
_MOST_OBJECTS = 50
_BOXED = re.compile(
    r"\\(?:boxed|fbox) ?\{((?:[^{}]|\{(?:[^{}]|\{[^{}]{0,200}\}){0,200}\}){0,200})\}"
)
_NAME = r"(?:final[_ -]?)?answer|final|label|guess|prediction|word"
_OPENING = rf"<(?:{_NAME})>|\[answer\]|<\|begin_of_box\|>"
_CLOSING = rf"</(?:{_NAME})>|\[/answer\]|<\|end_of_box\|>"
_WITHIN = rf"(?is)(?:{_OPENING})((?:(?!{_OPENING}).){{0,1000}}?)"
_TAGGED = re.compile(rf"{_WITHIN}(?:{_CLOSING})")
_LEFT_OPEN = re.compile(rf"{_WITHIN}\Z")
_NO_ANSWER = re.compile(
    r"<(reflection|reason|rationale|explanation|confidence)>(?:(?!<\1>).){0,9999}?</\1>"
    r"|\Aassistant:?\s*\n",
    re.IGNORECASE | re.DOTALL,
)
_AFTER_HASHES = re.compile(rf"(?<=\n)#### ([^\n{OPEN}]{{1,60}})\Z")
_EXPLANATION = re.compile(
    r"(?<=\S)(?:[.!][*_]{0,2} (?=(?:It|Its|This|That|The|These|There|They|He|She|We|I|Because)\b)"
    r"| \((?i:confidence|probability)\b)"
)
_FENCE = re.compile(r"^[ \t]*(?:```[a-z]*|\$\$|\\[\[\]])[ \t]*(?:\n|\Z)", re.MULTILINE)
_ANSWER = r"(?:final |correct |best )?(?:answer|label|guess)|(?:secret|target) word"
LABEL = re.compile(
    rf"(?:^|(?<=[.!?] ))[^\w\n{OPEN}{CLOSE}]{{0,8}}_{{0,2}}"
    rf"(?:(?:so|thus|therefore),? )?(?:the |my )?(?:{_ANSWER})"
    r"(?:[*_ ]{0,4}(?: is)?:[*_]{0,4}|[*_ ]{0,4}$)",
    re.IGNORECASE | re.MULTILINE,
)
_ANSWER_LINE = re.compile(rf"({LABEL.pattern})(\s{{0,4}})(.+)", LABEL.flags)
# A name with a truth value or a number, as a member of an object or a line of its own.
_FLAG = re.compile(
    r"""(?:^|[{,])[ \t*"'“-]{0,12}([^\W\d][\w -]{0,40})[*"'”]{0,2} ?[:=][ *"'“]{0,4}"""
    r"""(true|false|yes|no|null|\d[\d.]{0,30}(?:e-\d\d?)?)[*"'”.]{0,3} {0,4}(?=[,}]|\r?$)""",
    re.IGNORECASE | re.MULTILINE,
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


def flags_in(text: str) -> tuple[str, ...]:
    """Each name with a truth value or a number, as "spam: false". "isSpam" becomes "is Spam"."""
    flags = (f"{name}: {value}" for name, value in _FLAG.findall(as_seen(text)))
    return tuple(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", flag) for flag in dict.fromkeys(flags))


def with_marks(text: str) -> str:
    """The text with each wrapped answer on one line between OPEN and CLOSE.

    Of nested wrappings, the innermost counts.
    """
    text = _without_objects(_NO_ANSWER.sub("", _FENCE.sub("", as_seen(text))))
    for wrapper in (_BOXED, _TAGGED):
        text = wrapper.sub(lambda wrapped: _marked(wrapped[1]), text)
    if OPEN not in text:  # A stop sequence leaves the closing tag out.
        text = _LEFT_OPEN.sub(lambda wrapped: _marked(wrapped[1]), text)
    return _ANSWER_LINE.sub(_marked_line, _AFTER_HASHES.sub(rf"{OPEN}\1{CLOSE}", text))


def split_at_explanation(answer: str) -> tuple[str, str]:
    explanation = _EXPLANATION.search(answer)
    end = explanation.start() if explanation else len(answer)
    return answer[:end], answer[end:]


def _marked(answer: str) -> str:
    line = " ".join(answer.split())
    return line if OPEN in line else f"{OPEN}{line}{CLOSE}"


def _marked_line(answer_line: re.Match[str]) -> str:
    label, space, text = answer_line.groups()
    repeated = LABEL.match(text)  # As in a heading "Answer" above "Answer: Kite".
    if repeated:
        text = text[repeated.end() :]
    answer, rest = split_at_explanation(text)
    return label + space + _marked(answer) + rest


def _without_objects(text: str) -> str:
    """The text with each object's answer in its place. Its other members are reasoning, and go."""
    pieces = []
    at = 0
    for _ in range(_MOST_OBJECTS):
        start = _OBJECT_START.search(text, at)
        if not start:
            break
        value, end = _object_at(text, start.start())
        is_all = not text[: start.start()].strip() and not text[end:].strip()
        answer = _answer_in(value, is_all)
        if answer is None and not (is_all and value):
            pieces.append(text[at:end])
        else:
            inner = _BOXED.sub(r"\1", as_seen(answer or ""))
            pieces += [text[at : start.start()], _marked(inner)]
        at = end
    return "".join([*pieces, text[at:]])


def _object_at(text: str, start: int) -> tuple[Any, int]:
    try:
        return json.JSONDecoder(strict=False, parse_float=str).raw_decode(text, start)
    except (ValueError, RecursionError):
        end = text.find("}", start) + 1 or len(text)
        members = _LOOSE_MEMBER.findall(text, start, end)
        return {key: quoted or number for key, quoted, number in members}, end


def _answer_in(value: Any, is_all: bool, depth: int = 5) -> str | None:
    """The answer in a JSON value, by its key.

    Where the object is all of the reply, its one member that is no aside will do too.
    """
    if value is None or not depth:
        return None
    if isinstance(value, list):
        answers = dict.fromkeys(_answer_in(entry, is_all, depth - 1) or "" for entry in value)
        return " or ".join(answers) if any(answers) else None
    if not isinstance(value, dict):
        # Half an emoji can be written in JSON, and cannot be stored.
        return str(value).encode(errors="replace").decode()
    members = {re.sub("[ -]", "_", key): member for key, member in value.items()}
    named = [key for rank in _KEY_RANKS for key in members if rank.fullmatch(key)]
    others = [key for key in members if is_all and not _ASIDE.search(key)]
    if named:
        return _answer_in(members[named[0]], True, depth - 1)
    return _answer_in(members[others[0]], True, depth - 1) if len(others) == 1 else None


class ParsedReply(NamedTuple):
    """What a reply says outside its reasoning, without markup."""

    lines: tuple[str, ...]  # Never empty.
    marked: str = ""  # In JSON, a box, tags or an answer line.
    stated: str = ""  # After "the answer is", which an explanation may also say.
    is_open: bool = False  # It hedges, denies or is a form left blank; `marked` then shows how.
    written: tuple[str, ...] = ()  # The lines with their own spacing and punctuation.
    flags: tuple[str, ...] = ()  # Such as "spam: false", from JSON or a line of its own.


@lru_cache(maxsize=1024)
def read_reply(raw: str) -> ParsedReply | None:
    """What a reply says. None if it was cut off in its reasoning."""
    if len(raw) <= MAX_LINE and _PLAIN.fullmatch(raw):
        return ParsedReply((raw,))
    visible = strip_reasoning(raw)
    if visible is None:
        return None
    return _said_in(with_marks(visible))._replace(flags=flags_in(visible))


def _said_in(text: str) -> ParsedReply:
    written = [line for line in _lines(_TAG.sub("", text)) if line.strip()]
    lines = tuple(filter(None, map(unwrapped, written))) or ("",)
    marks = [mark for mark in _MARK.finditer(text) if unwrapped(mark[1])]
    if marks:
        return _corrected(_from_marks(text, marks, lines), text[marks[-1].end() :])
    if len(written) > 1 and _offers_two(written):
        return ParsedReply(lines, " or ".join(lines[:2]), is_open=True)
    stating = [at for at, line in enumerate(lines) if _IN_A_SENTENCE.search(line)]
    if not stating:
        return ParsedReply(lines, written=tuple(line[:MAX_LINE] for line in written))
    line = lines[stating[-1]]
    later = "\n".join(lines[stating[-1] + 1 :])
    answer, rest = split_at_explanation(_stated(line))
    if _DOUBTED.search(line) or _OR_AFTER.match(f"{rest}\n{later}"[:_NEARBY]):
        return ParsedReply(lines, f"{line} or not", is_open=True)
    answer = unwrapped(answer)
    said = (
        ParsedReply(lines, answer) if _CORRECTS.search(line) else ParsedReply(lines, stated=answer)
    )
    return _corrected(said, later)


def _lines(text: str) -> Iterator[str]:
    """The lines of a text. A paragraph that is too long for one is read a sentence at a time."""
    for line in text.splitlines():
        yield from re.split(r"(?<=[.!?]) ", line) if len(line) > MAX_LINE else [line]


def _corrected(said: ParsedReply, later: str) -> ParsedReply:
    """The answer, unless what follows takes it back, as in "Wait, no. The answer is ..."."""
    corrections = _RETRACTED.findall(later)
    if not corrections:
        return said
    answer = unwrapped(split_at_explanation(corrections[-1])[0])
    before = said.marked or said.stated
    is_same = re.search(rf"(?<!\w){re.escape(before)}(?!\w)", answer, re.IGNORECASE)
    return said if is_same else ParsedReply(said.lines, answer)


def unwrapped(text: str) -> str:
    plain = _LATEX_TEXT.sub(r"\1", _LATEX_TEXT.sub(r"\1", text.strip()[:MAX_LINE]))
    plain = _MATH_MARKS.sub("", plain)
    return " ".join(_IN_DOLLARS.sub(r"\1", _AROUND.sub("", plain)).split())


def _stated(text: str) -> str:
    statement = _IN_A_SENTENCE.search(text)
    return unwrapped(statement[1] if statement else text)


def _from_marks(text: str, marks: list[re.Match[str]], lines: tuple[str, ...]) -> ParsedReply:
    """The last marked answer that is not denied, unless another is offered beside it."""
    standing = [mark for mark in marks if not _is_denied(text, mark)]
    if not standing:
        return ParsedReply(lines, f"not {unwrapped(marks[-1][1])}", is_open=True)
    *earlier, last = standing
    answer = _stated(LABEL.sub("", unwrapped(_TAG.sub("", last[1]))) or last[1])
    before = text[max(last.start() - _NEARBY, 0) : last.start()]
    other = unwrapped(earlier[-1][1]) if earlier else answer
    if other.casefold() != answer.casefold():
        between = text[earlier[-1].end() : last.start()]
        words = set(re.findall(r"[a-z]+", LABEL.sub("", between).lower()))
        is_beside = words <= {"and", "or"} or ("if" in words and "\n" not in between)
        if is_beside and not _CORRECTS.search(between):
            return ParsedReply(lines, f"{other} or {answer}", is_open=True)
    after = text[last.end() : last.end() + _NEARBY]
    heads_a_list = before.endswith("\n") and _NEXT_ENTRY.match(after) and LABEL.search(before)
    if heads_a_list or _OR_BEFORE.search(before) or _OR_AFTER.match(after):
        return ParsedReply(lines, unwrapped(_TAG.sub("", before + last[1] + after)), is_open=True)
    return ParsedReply(lines, answer)


def _is_denied(text: str, mark: re.Match[str]) -> bool:
    before = _DENIED_BEFORE.search(text, max(mark.start() - _NEARBY, 0), mark.start())
    return bool(before or _DENIED_AFTER.match(text, mark.end()))


def _offers_two(lines: list[str]) -> bool:
    """A second line that offers another, or nothing but a list of short entries."""
    return bool(_OR_AFTER.match(f"\n{lines[1]}"[:_NEARBY])) or all(
        len(line) < _NEARBY and _BULLET.fullmatch(line) and "=" not in line for line in lines
    )
