"""What is sent beside the messages, and how it changes when a server rejects part of it."""

import logging
import re
from typing import Any

from mmd3_assets.errors import InputError
from mmd3_assets.models.hosted.outcomes import Fault
from mmd3_assets.settings.hosted import RequestSettings

logger = logging.getLogger(__name__)

_ROOM, _OLD_ROOM = "max_completion_tokens", "max_tokens"
_OPTIONAL = ("top_p", "temperature", "reasoning_effort", "store")
_REJECTION = re.compile(
    r"support|unrecogni[sz]ed|unknown|unexpected|extra|permitted|allowed|invalid|cannot|deprecated",
    re.IGNORECASE,
)
_BAD_VALUE = re.compile(r"(unsupported|invalid) value", re.IGNORECASE)


class Parameters:
    def __init__(self, model: str, settings: RequestSettings) -> None:
        self._model = model
        self._extra = settings.extra_body
        self._room_field = _ROOM
        chosen = (settings.top_p, settings.temperature, settings.reasoning_effort or None, False)
        self._optional = {
            name: value for name, value in zip(_OPTIONAL, chosen, strict=True) if value is not None
        }

    def with_room(self, room: int) -> dict[str, Any]:
        return {"model": self._model, **self._optional, self._room_field: room, **self._extra}

    def adapt(self, sent: dict[str, Any], fault: Fault) -> bool:
        """Whether the fault is about a parameter that will not be sent again."""
        name = _rejected(sent, fault, [*_OPTIONAL, _ROOM, _OLD_ROOM, *self._extra])
        if not name:
            return False
        # Leaving these out would evaluate something other than what the user means to ship.
        mistyped = name == "reasoning_effort" and _BAD_VALUE.search(fault.message)
        if name in self._extra or name == _OLD_ROOM or mistyped:
            raise InputError(
                f"{self._model} rejects {name} ({fault.message}). "
                "Correct the model's request settings in mmd3.toml."
            )
        if name == self._room_field:
            self._room_field = _OLD_ROOM
            self._warn(name, f"{_OLD_ROOM} is sent instead", fault)
        elif name in self._optional:
            del self._optional[name]
            self._warn(name, "it is left out", fault)
        return True

    def _warn(self, name: str, change: str, fault: Fault) -> None:
        logger.warning("%s rejects %s, so %s (%s)", self._model, name, change, fault.message)


def room_of(sent: dict[str, Any]) -> int:
    return int(sent.get(_ROOM) or sent[_OLD_ROOM])


def _rejected(sent: dict[str, Any], fault: Fault, names: list[str]) -> str:
    names = [name for name in names if name in sent]
    if fault.parameter in names:
        return fault.parameter
    if not _REJECTION.search(fault.message):
        return ""
    return next((n for n in names if re.search(rf"\b{re.escape(n)}\b", fault.message)), "")
