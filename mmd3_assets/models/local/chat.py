"""What a model's chat template makes of a chat, and where it leaves the model to write."""

from collections.abc import Sequence
from datetime import date
from functools import cached_property
from typing import Any

from mmd3_assets.errors import InputError
from mmd3_assets.models.asking import Message
from mmd3_assets.models.local.failures import cause_of
from mmd3_assets.models.reasoning import FINAL_CHANNEL, closing_marker, markers_in, strip_reasoning

# Some chat templates write today's date into the prompt, which would change answers overnight.
_TEMPLATE_DATE = date(2025, 1, 1)
_ANSWER_TAGS = ("<answer>", "<response>")
_QUESTION = "Which word is hidden?"
_TRIAL = (Message(role="user", content=_QUESTION),)


class ChatFormat:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer

    def prompt(self, messages: Sequence[Message]) -> str:
        try:
            return self._render(messages, in_parts=self.needs_parts)
        except Exception as error:  # A template is a program, and may raise anything.
            raise self._unusable(cause_of(error)) from error

    @cached_property
    def needs_parts(self) -> bool:
        """Whether the template drops a message that is a plain string, as some for images do."""
        return not self._shows_question(in_parts=False) and self._shows_question(in_parts=True)

    @cached_property
    def markers(self) -> list[str]:
        """The reasoning markers that the template or the tokenizer names."""
        return markers_in(self._template_and_tokens)

    @cached_property
    def answer_tags(self) -> list[str]:
        """The tags with which a reasoning model opens its answer, often on a line of their own."""
        return [tag for tag in _ANSWER_TAGS if tag in self._template_and_tokens and self.markers]

    @cached_property
    def _template_and_tokens(self) -> str:
        added = getattr(self._tokenizer, "added_tokens_decoder", {}).values()
        return "\n".join([str(self._tokenizer.chat_template), *map(str, added)])

    @cached_property
    def opens_reasoning(self) -> bool:
        return strip_reasoning(self._turn_start) is None

    @cached_property
    def lead(self) -> str:
        """What must stand between the prompt and an answer that is given without reasoning."""
        start = self._turn_start
        if self.opens_reasoning:
            gap = "\n" if start.endswith("\n") else ""
            return gap + closing_marker(markers_in(start)[-1], self.markers) + gap * 2
        has_channels = "<|channel|>final" in str(self._tokenizer.chat_template)
        return FINAL_CHANNEL if has_channels and not markers_in(start) else ""

    @cached_property
    def _turn_start(self) -> str:
        """What follows the last message. A system prompt before it may quote markers."""
        _, question, start = self.prompt(_TRIAL).rpartition(_QUESTION)
        return start if question else ""

    def _shows_question(self, *, in_parts: bool) -> bool:
        try:
            return _QUESTION in self._render(_TRIAL, in_parts=in_parts)
        except Exception:
            return False

    def _render(self, messages: Sequence[Message], *, in_parts: bool) -> str:
        chat: list[Any] = list(messages)
        if in_parts:
            chat = [{**m, "content": [{"type": "text", "text": m["content"]}]} for m in messages]
        return self._tokenizer.apply_chat_template(
            chat,
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
            strftime_now=_TEMPLATE_DATE.strftime,
        )

    def _unusable(self, cause: str) -> InputError:
        return InputError(
            f"The chat template in {self._tokenizer.name_or_path} fails ({cause}). Correct it in "
            "a copy of the model's folder, or choose another model."
        )
