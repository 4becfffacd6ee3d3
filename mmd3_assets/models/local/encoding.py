"""The one path from a chat or a text to tokens and back, for evaluation and for tuning."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from functools import cached_property
from itertools import groupby
from typing import Any

from mmd3_assets.errors import InputError
from mmd3_assets.models.asking import Message, Request, shown_turns
from mmd3_assets.models.local.failures import cause_of
from mmd3_assets.models.reasoning import (
    FINAL_CHANNEL,
    closing_marker,
    markers_in,
    marks_reasoning,
    strip_reasoning,
)

# Some chat templates write today's date into the prompt, which would change answers overnight.
_TEMPLATE_DATE = date(2025, 1, 1)
_ANSWER_TAGS = ("<answer>", "<response>")
_QUESTION = "Which word is hidden?"
_TRIAL = (Message(role="user", content=_QUESTION),)

_CUE = "Answer:"
_NO_STATED_LIMIT = 10**7


class ChatFormat:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer

    def prompt(self, messages: Sequence[Message]) -> str:
        """A template may refuse or drop a turn. It is then given the chat in fewer turns."""
        for turns in (messages, _without_system_turn(messages)) if len(messages) > 1 else ():
            with suppress(Exception):
                prompt = self._render(turns, in_parts=self.needs_parts)
                if all(_is_in(prompt, turn) for turn in turns):
                    return prompt
        try:
            as_one = messages if len(messages) == 1 else [_from_user(shown_turns(messages))]
            return self._render(as_one, in_parts=self.needs_parts)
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


def _from_user(content: str) -> Message:
    return Message(role="user", content=content)


def _without_system_turn(turns: Sequence[Message]) -> Sequence[Message]:
    """The chat with its system turn at the start of the user's first."""
    first, second, *later = turns
    if (first["role"], second["role"]) != ("system", "user"):
        return turns
    return [_from_user(f"{first['content']}\n\n{second['content']}"), *later]


def _is_in(prompt: str, turn: Message) -> bool:
    """Templates trim a turn, and may rightly drop the reasoning from an earlier reply."""
    return turn["role"] == "assistant" or turn["content"].strip() in prompt


class Encoding:
    """A model's tokens for requests and answers, and its text for tokens.

    A tuning example is `prompt(request)`, with `answer(request, target)` as its labels.
    """

    def __init__(self, tokenizer: Any, config: Any, end_tokens: Sequence[int] = ()) -> None:
        self.tokenizer = tokenizer
        self.chat = ChatFormat(tokenizer)
        self.encoder_decoder = bool(config.is_encoder_decoder)
        self.context = _context(tokenizer, config)
        ends = [token for token in (tokenizer.eos_token_id, *end_tokens) if token is not None]
        self.end_tokens = frozenset(ends)
        self._end = ends[:1]
        self._starts_with_bos = getattr(config, "decoder_start_token_id", None) is None
        # Padding is always masked by position, so any token will do.
        self.pad_token: int = tokenizer.pad_token_id or 0

    @cached_property
    def special_markers(self) -> dict[int, str]:
        """The reasoning markers that plain decoding would drop, by token."""
        tokenizer = self.tokenizer
        added = {*tokenizer.all_special_ids, *getattr(tokenizer, "added_tokens_decoder", ())}
        names = {token: str(tokenizer.convert_ids_to_tokens(token)) for token in added}
        return {
            token: name
            for token, name in names.items()
            if marks_reasoning(name) and not self._decoded([token])
        }

    def prompt_text(self, request: Request) -> str:
        if self._is_chat(request):
            return self.chat.prompt(request.messages)
        if not request.messages:
            return request.prompt
        text = shown_turns(request.messages)
        return text if self.encoder_decoder else f"{text}\n{_CUE}"

    def prompt(self, request: Request) -> list[int]:
        # A chat template writes its own special tokens; adding them again would double the BOS.
        return self._tokens(self.prompt_text(request), special=not self._is_chat(request))

    def answer(self, request: Request, text: str) -> list[int]:
        """The tokens of `text` as the reply to this request, with the token that ends it."""
        if self._is_chat(request):
            text = self.chat.lead + text
        if self.encoder_decoder:
            return self._target(text)
        if self._is_chat(request):
            return self._tokens(text) + self._end
        # Encoded between cues, since tokenizers treat the start and the end of a text differently.
        cue = self._tokens(_CUE)
        line = self._tokens(f"{_CUE} {text}\n\n{_CUE}")
        tokens = line[len(cue) :] if line[: len(cue)] == cue else self._tokens(f" {text}\n\n")
        for length in range(1, len(tokens) + 1):
            if "\n" in self.text(tokens[:length]):
                return tokens[:length]
        return self._tokens(f" {text}") + self._end  # This tokenizer has no line break.

    def text(self, tokens: Sequence[int]) -> str:
        """Decode, and keep only the special tokens that tell reasoning from the answer."""
        markers = self.special_markers
        return "".join(
            "".join(markers[token] for token in run) if are_markers else self._decoded(list(run))
            for are_markers, run in groupby(tokens, key=markers.__contains__)
        )

    def room(self, prompt_tokens: int) -> int:
        """How many tokens a reply can have after a prompt of this length."""
        if self.encoder_decoder:
            return self.context if prompt_tokens <= self.context else 0
        return max(self.context - prompt_tokens, 0)

    def opens_reasoning(self, request: Request, prompt: Sequence[int]) -> bool:
        """Whether the prompt leaves the model inside a think block."""
        by_template = self._is_chat(request) and self.chat.opens_reasoning
        return by_template or strip_reasoning(self.text(prompt[-8:])) is None

    def _target(self, text: str) -> list[int]:
        tokens = list(self.tokenizer(text_target=text)["input_ids"])
        # T5Gemma has a causal model's tokenizer, which adds the decoder's start and no end.
        if self._starts_with_bos and not self.end_tokens.intersection(tokens[-1:]):
            return self._tokens(text) + self._end
        return tokens

    def _decoded(self, tokens: list[int]) -> str:
        return self.tokenizer.decode(
            tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False
        )

    def _is_chat(self, request: Request) -> bool:
        return bool(request.messages and self.tokenizer.chat_template)

    def _tokens(self, text: str, *, special: bool = False) -> list[int]:
        return list(self.tokenizer(text, add_special_tokens=special, verbose=False)["input_ids"])


def _context(tokenizer: Any, config: Any) -> int:
    """The most tokens that a model reads. One with relative positions, such as T5, has no limit."""
    stated = getattr(config.get_text_config(), "max_position_embeddings", None)
    if stated is None and not config.is_encoder_decoder:
        stated = tokenizer.model_max_length
    return min(int(stated or _NO_STATED_LIMIT), _NO_STATED_LIMIT)
