"""The wrappings in which a machine gives its answer, each rewritten as one kind of mark."""

import json
import re
from typing import Any

from mmd3_assets.tasks.characters import as_seen

# `as_seen` takes these out of a reply, so none can forge a mark.
OPEN = "\x02"
CLOSE = "\x03"

# In the order in which they count.
_KEYS = (
    "final_?answer|answer|predicted_?(?:label|class|word)|prediction|label|guess"
    "|(?:secret_?|target_?)?word|choice|option|intent|sentiment|class|category|classification"
    "|result|output|response|arguments|text|value"
)
_KEY_RANKS = [re.compile(key, re.IGNORECASE) for key in re.split(r"\|(?![^(]*\))", _KEYS)]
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
