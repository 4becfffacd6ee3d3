"""What is sent beside the messages, and how it changes when a server rejects or ignores a part."""

import logging
import re
from typing import Any

from mmd3_assets.errors import InputError
from mmd3_assets.models.hosted.faults import Fault
from mmd3_assets.models.hosted.outcomes import Completion
from mmd3_assets.models.hosted.rejections import is_about_a_value, lacks_field, named_in
from mmd3_assets.settings.hosted import RequestSettings

logger = logging.getLogger(__name__)

_ROOM, _OLD_ROOM = "max_completion_tokens", "max_tokens"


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

    def takes_back(self, sent: dict[str, Any], fault: Fault) -> bool:
        """Whether the field that replaced an ignored one is rejected, and so is given up."""
        is_lacking = named_in(fault, sent, [_OLD_ROOM]) and lacks_field(fault, sent, _OLD_ROOM)
        if not (self._room_was_ignored and is_lacking):
            return False
        self._room_field = _ROOM
        return True

    def adapt(self, sent: dict[str, Any], fault: Fault, *, room_is_own: bool) -> bool:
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

    def require_valid_values(self, sent: dict[str, Any], fault: Fault) -> None:
        """Raise if a fault of any kind is about a user's value, as a chat template's 500 can be."""
        name = named_in(fault, sent, [*self._chosen, *self._extra])
        if name and fault.kind != "throttled" and is_about_a_value(fault):
            raise self._rejected(name, fault)

    def _require_valid_sizes(self, sent: dict[str, Any], fault: Fault, room_is_own: bool) -> None:
        self.require_valid_values(sent, fault)
        if room_is_own and re.search(f"{_ROOM}|{_OLD_ROOM}", fault.parameter + fault.message):
            raise self._rejected(f"room for {room_of(sent):,} tokens", fault)

    def _change_room_field(self, sent: dict[str, Any], fault: Fault) -> bool:
        if self.takes_back(sent, fault):
            return True
        if _OLD_ROOM in sent:
            raise self._rejected(_OLD_ROOM, fault)
        if self._room_field == _ROOM:
            self._room_field = _OLD_ROOM
            self._room_was_ignored = False
            self._warn(_ROOM, f"{_OLD_ROOM} is sent instead", fault)
        return True

    def _rejected(self, what: str, fault: Fault) -> InputError:
        return InputError(
            f"{self._model} rejects {what} ({fault.message}). "
            "Correct the model's request settings in mmd3.toml."
        )

    def _warn(self, name: str, change: str, fault: Fault) -> None:
        logger.warning("%s rejects %s, so %s (%s)", self._model, name, change, fault.message)


def chosen_values(settings: RequestSettings) -> dict[str, Any]:
    """The standard parameters that the user set."""
    names = {"top_p", "temperature", "reasoning_effort"}
    return settings.model_dump(include=names, exclude_defaults=True, exclude_none=True)


def room_of(sent: dict[str, Any]) -> int:
    return int(sent.get(_ROOM) or sent[_OLD_ROOM])
