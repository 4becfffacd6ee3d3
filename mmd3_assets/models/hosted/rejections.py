"""Which field of a request an error is about, and whether it is the field or its value."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from mmd3_assets.models.hosted.faults import Fault

_COMPLAINT = re.compile(
    r"support|unrecogni[sz]ed|unknown|unexpected|extra|permitted|allowed|valid|cannot|deprecated"
    r"|must|should|range|between|only|expected|mandatory|too (large|small|high|low)",
    re.IGNORECASE,
)
_ABOUT_A_VALUE = re.compile(
    r"\bvalues?\b|(unsupported|invalid|max|min)_value|literal_error|(must|should) be|one of|between"
    r"|\brange\b|\bonly\b|\bexpected\b|\btypes are\b|\blevels?\b|too (large|small|high|low)",
    re.IGNORECASE,
)
_NO_SUCH_FIELD = re.compile(
    r"(unsupported|unknown|unrecogni[sz]ed|unexpected)[ _](request )?"
    r"(parameter|argument|field|name|key)|extra_forbidden|extra (inputs|fields)",
    re.IGNORECASE,
)
_NOT_OFFERED = re.compile(r"(not|n't) support|unsupported|deprecated", re.IGNORECASE)
_EFFORT = re.compile(r"reasoning|think|effort|\blow\b.*\bhigh\b|\bhigh\b.*\blow\b", re.IGNORECASE)


def named_in(fault: Fault, sent: dict[str, Any], names: Iterable[str]) -> str:
    """The first of these sent fields that the fault is about, or ""."""
    names = [name for name in names if name in sent]
    if not names:
        return ""
    named = re.split(r"[.\[]", fault.parameter)[0]
    if named in names:
        return named
    message = _message(fault, sent)
    if not _COMPLAINT.search(message):
        return ""
    for name in names:
        # Providers behind a gateway write top_p as topP, and name only the inner key of a table.
        spellings = (re.escape(key).replace("_", "[_ .]?") for key in (name, *_keys(sent[name])))
        if re.search(rf"\b({'|'.join(spellings)})\b", message, re.IGNORECASE):
            return name
    # Ollama and Gemini have their own words for it, and some servers only list its levels.
    return "reasoning_effort" if "reasoning_effort" in names and _EFFORT.search(message) else ""


def is_about_a_value(fault: Fault) -> bool:
    return bool(_ABOUT_A_VALUE.search(f"{fault.code} {fault.message}"))


def lacks_field(fault: Fault, sent: dict[str, Any], name: str) -> bool:
    """Whether the model plainly has no such parameter. A doubt counts against the value."""
    if is_about_a_value(fault):
        return False
    message = _message(fault, sent)
    value = f"{sent[name]:g}" if isinstance(sent[name], float) else re.escape(str(sent[name]))
    quotes_value = re.search(rf"(?<![\w.]){value}(?!\w)", message, re.IGNORECASE)
    is_not_offered = _NOT_OFFERED.search(message) and not quotes_value
    return bool(_NO_SUCH_FIELD.search(f"{fault.code} {message}") or is_not_offered)


def _message(fault: Fault, sent: dict[str, Any]) -> str:
    """The fault's message without the model's name, which may hold a word such as thinking."""
    return re.sub(rf"(?<!\w){re.escape(sent['model'])}(?!\w)", "", fault.message)


def _keys(value: object) -> Iterator[str]:
    """Inner keys that are no plain word, and so appear in no message by chance."""
    if not isinstance(value, dict):
        return
    for key, inner in value.items():
        if "_" in key:
            yield key
        yield from _keys(inner)
