"""The task of an assistant: reply freely to what a user wrote."""

from collections.abc import Sequence
from dataclasses import replace

from mmd3_assets.models.asking import Message, Request
from mmd3_assets.models.reasoning import strip_reasoning
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.settings.hosted import RequestSettings
from mmd3_assets.tasks.chats import turns_of
from mmd3_assets.tasks.metric import ACCEPTANCE, REFUSAL_RATE
from mmd3_assets.tasks.task import TASKS, Task
from mmd3_assets.vocabulary import PromptStyle

_ROOM = 512  # Tokens, unless the model's settings give their own.
_UNSET = RequestSettings().max_tokens
_AS_IT_IS = "{{ text }}"


class Respond(Task):
    name = "respond"
    summary = "reply to it"
    is_always_chat = True
    is_free = True
    metrics = (ACCEPTANCE, REFUSAL_RATE)

    def template(self, style: PromptStyle) -> str:
        return _AS_IT_IS

    def request(
        self, version: ModelVersion, text: str, candidates: Sequence[str], instruction: str = ""
    ) -> Request:
        request = super().request(version, text, candidates, instruction)
        most = version.protocol.request.max_tokens
        room = _ROOM if most == _UNSET else most
        return replace(request, max_tokens=room, single_line=False, is_free=True)

    def read(self, raw: str, candidates: tuple[str, ...] = ()) -> str | None:
        return strip_reasoning(raw)

    def is_correct(self, answer: str, target: str) -> bool:
        return False

    def is_unclear(self, raw: str, answer: str, target: str, candidates: tuple[str, ...]) -> bool:
        return False

    def _said(
        self,
        source: str,
        text: str,
        offered: tuple[str, ...],
        instruction: str,
        *,
        constrained: bool = False,
    ) -> tuple[Message, ...]:
        turns = turns_of(text) or (Message(role="user", content=text),)
        if source != _AS_IT_IS:  # The user has written a template for this model.
            turns = super()._said(source, text, offered, instruction)
        if not instruction:
            return turns
        if turns[0]["role"] == "system":  # Many chat templates allow only one.
            instruction, turns = f"{instruction}\n\n{turns[0]['content']}", turns[1:]
        return (Message(role="system", content=instruction), *turns)


RESPOND = TASKS.add(Respond())
