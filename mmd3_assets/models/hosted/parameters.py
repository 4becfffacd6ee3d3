"""What is sent beside the messages, and how it changes when a server rejects or ignores a part.

An error's words say which field it is about, and whether the field or its value is at fault.
"""

import logging
import re
from collections.abc import Iterable, Iterator
from typing import Any

from mmd3_assets.errors import InputError
from mmd3_assets.models.hosted.completions import Completion
from mmd3_assets.models.hosted.faults import ApiFault
from mmd3_assets.settings.hosted import RequestSettings

logger = logging.getLogger(__name__)

_ROOM, _OLD_ROOM = "max_completion_tokens", "max_tokens"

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


class Parameters:
    def __init__(self, model: str, settings: RequestSettings) -> None:
        self._model = model
        self._extra = settings.extra_body
        self._chosen = chosen_values(settings)
        self._room_field = _ROOM
        self._room_was_ignored = False
        optional = {"top_p": settings.top_p, **self._chosen, "store": False}
        self._optional = {name: value for name, value in optional.items() if value is not None}

    def with_room(self, room: int) -> dict[str, Any]:
        return {"model": self._model, **self._optional, self._room_field: room, **self._extra}

    def went_uncapped(self, sent: dict[str, Any], completion: Completion) -> bool:
        """Whether the server ignored the room, in a field that will not be sent again."""
        overran = completion.capped_tokens > room_of(sent) + 1  # The stop token may be counted.
        if _ROOM in sent and not self._room_was_ignored and (overran or completion.is_from_ollama):
            self._room_field = _OLD_ROOM
            self._room_was_ignored = True
            logger.warning("%s ignores %s, so %s is sent instead", self._model, _ROOM, _OLD_ROOM)
        return _ROOM in sent and self._room_field != _ROOM

    def takes_back(self, sent: dict[str, Any], fault: ApiFault) -> bool:
        """Whether the field that replaced an ignored one is rejected, and so is given up."""
        is_lacking = named_in(fault, sent, [_OLD_ROOM]) and lacks_field(fault, sent, _OLD_ROOM)
        if not (self._room_was_ignored and is_lacking):
            return False
        self._room_field = _ROOM
        return True

    def adapt(self, sent: dict[str, Any], fault: ApiFault, *, room_is_own: bool) -> bool:
        """Whether the fault is about a parameter that will not be sent again."""
        if fault.kind == "too_long":
            return False
        if fault.kind == "too_large":
            self._require_valid_sizes(sent, fault, room_is_own)
            return False
        # Our own fields come first, so that they are what gives way when two cannot go together.
        set_by_user = [*self._chosen, *self._extra]
        set_by_mmd3 = [name for name in sent if name not in (*set_by_user, "model")]
        name = named_in(fault, sent, [*set_by_mmd3, *set_by_user])
        if name in (_ROOM, _OLD_ROOM):
            is_too_much = not room_is_own and is_about_a_value(fault)
            return not is_too_much and self._change_room_field(sent, fault)
        # Leaving these out would evaluate something other than what the user means to ship.
        if name in self._extra or (name in self._chosen and not lacks_field(fault, sent, name)):
            raise self._rejected(name, fault)
        if self._optional.pop(name, None) is not None:
            self._warn(name, "it is left out", fault)
        return bool(name)

    def require_valid_values(self, sent: dict[str, Any], fault: ApiFault) -> None:
        """Raise if a fault of any kind is about a user's value, as a chat template's 500 can be."""
        name = named_in(fault, sent, [*self._chosen, *self._extra])
        if name and fault.kind != "throttled" and is_about_a_value(fault):
            raise self._rejected(name, fault)

    def _require_valid_sizes(
        self, sent: dict[str, Any], fault: ApiFault, room_is_own: bool
    ) -> None:
        self.require_valid_values(sent, fault)
        if room_is_own and re.search(f"{_ROOM}|{_OLD_ROOM}", fault.parameter + fault.message):
            raise self._rejected(f"room for {room_of(sent):,} tokens", fault)

    def _change_room_field(self, sent: dict[str, Any], fault: ApiFault) -> bool:
        if self.takes_back(sent, fault):
            return True
        if _OLD_ROOM in sent:
            raise self._rejected(_OLD_ROOM, fault)
        if self._room_field == _ROOM:
            self._room_field = _OLD_ROOM
            self._room_was_ignored = False
            self._warn(_ROOM, f"{_OLD_ROOM} is sent instead", fault)
        return True

    def _rejected(self, what: str, fault: ApiFault) -> InputError:
        return InputError(
            f"{self._model} rejects {what} ({fault.message}). "
            "Correct the model's request settings in mmd3.toml."
        )

    def _warn(self, name: str, change: str, fault: ApiFault) -> None:
        logger.warning("%s rejects %s, so %s (%s)", self._model, name, change, fault.message)


def chosen_values(settings: RequestSettings) -> dict[str, Any]:
    """The standard parameters that the user set."""
    names = {"top_p", "temperature", "reasoning_effort"}
    return settings.model_dump(include=names, exclude_defaults=True, exclude_none=True)


def room_of(sent: dict[str, Any]) -> int:
    return int(sent.get(_ROOM) or sent[_OLD_ROOM])


def named_in(fault: ApiFault, sent: dict[str, Any], names: Iterable[str]) -> str:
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


def is_about_a_value(fault: ApiFault) -> bool:
    return bool(_ABOUT_A_VALUE.search(f"{fault.code} {fault.message}"))


def lacks_field(fault: ApiFault, sent: dict[str, Any], name: str) -> bool:
    """Whether the model plainly has no such parameter. A doubt counts against the value."""
    if is_about_a_value(fault):
        return False
    message = _message(fault, sent)
    value = f"{sent[name]:g}" if isinstance(sent[name], float) else re.escape(str(sent[name]))
    quotes_value = re.search(rf"(?<![\w.]){value}(?!\w)", message, re.IGNORECASE)
    is_not_offered = _NOT_OFFERED.search(message) and not quotes_value
    return bool(_NO_SUCH_FIELD.search(f"{fault.code} {message}") or is_not_offered)


def _message(fault: ApiFault, sent: dict[str, Any]) -> str:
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
