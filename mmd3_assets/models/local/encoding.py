"""The one path from text to tokens, for evaluation and for tuning."""

from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from typing import Any

from mmd3_assets.models.asking import Request
from mmd3_assets.models.local.chat import ChatFormat
from mmd3_assets.models.reasoning import marks_reasoning, strip_reasoning

_CUE = "Answer:"
_NO_STATED_LIMIT = 10**7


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
        text = "\n\n".join(message["content"] for message in request.messages)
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
