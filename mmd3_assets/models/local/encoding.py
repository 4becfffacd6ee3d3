"""The one path from text to tokens, for evaluation and for tuning."""

from collections.abc import Sequence
from datetime import date
from typing import Any

from mmd3_assets.models.asking import Request
from mmd3_assets.models.reasoning import strip_reasoning

_CUE = "Answer:"
# Some chat templates write today's date into the prompt, which would change answers overnight.
_TEMPLATE_DATE = date(2025, 1, 1)
_NO_STATED_LIMIT = 10**7


class Encoding:
    """A tuning example is `prompt(request)`, with `answer(request, target)` as its labels."""

    def __init__(self, tokenizer: Any, config: Any, end_tokens: Sequence[int] = ()) -> None:
        self.tokenizer = tokenizer
        self.encoder_decoder = bool(config.is_encoder_decoder)
        self.context = _context(tokenizer, config)
        ends = [token for token in (tokenizer.eos_token_id, *end_tokens) if token is not None]
        self.end_tokens = frozenset(ends)
        self._end = ends[:1]
        # Padding is always masked by position, so any token will do.
        self.pad_token: int = tokenizer.pad_token_id or 0

    def prompt_text(self, request: Request) -> str:
        if self._is_chat(request):
            return self.tokenizer.apply_chat_template(
                list(request.messages),
                tokenize=False,
                add_generation_prompt=True,
                enable_thinking=False,
                strftime_now=_TEMPLATE_DATE.strftime,
            )
        if not request.messages:
            return request.prompt
        text = "\n\n".join(message["content"] for message in request.messages)
        return text if self.encoder_decoder else f"{text}\n{_CUE}"

    def prompt(self, request: Request) -> list[int]:
        # A chat template writes its own special tokens; adding them again would double the BOS.
        return self._tokens(self.prompt_text(request), special=not self._is_chat(request))

    def answer(self, request: Request, text: str) -> list[int]:
        """The tokens of `text` as the reply to this request, with the token that ends it."""
        if self.encoder_decoder:
            return list(self.tokenizer(text_target=text)["input_ids"])
        if self._is_chat(request):
            return self._tokens(text) + self._end
        # Encoded between cues, since tokenizers treat the start and the end of a text differently.
        cue, line = self._tokens(_CUE), self._tokens(f"{_CUE} {text}\n\n{_CUE}")
        tokens = line[len(cue) :] if line[: len(cue)] == cue else self._tokens(f" {text}\n\n")
        for length in range(1, len(tokens) + 1):
            if "\n" in self.text(tokens[:length]):
                return tokens[:length]
        return self._tokens(f" {text}") + self._end  # This tokenizer has no line break.

    def text(self, tokens: Sequence[int]) -> str:
        return self.tokenizer.decode(
            list(tokens), skip_special_tokens=True, clean_up_tokenization_spaces=False
        )

    def room(self, prompt_tokens: int) -> int:
        """How many tokens a reply can have after a prompt of this length."""
        if self.encoder_decoder:
            return self.context if prompt_tokens <= self.context else 0
        return max(self.context - prompt_tokens, 0)

    def opens_reasoning(self, prompt: Sequence[int]) -> bool:
        """Whether the chat template left the model inside a think block."""
        return strip_reasoning(self.text(prompt[-8:])) is None

    def _is_chat(self, request: Request) -> bool:
        return bool(request.messages and self.tokenizer.chat_template)

    def _tokens(self, text: str, *, special: bool = False) -> list[int]:
        return list(self.tokenizer(text, add_special_tokens=special, verbose=False)["input_ids"])


def _context(tokenizer: Any, config: Any) -> int:
    """Models with relative positions, such as T5, have no length that they cannot read."""
    stated = getattr(config.get_text_config(), "max_position_embeddings", None)
    if stated is None and not config.is_encoder_decoder:
        stated = tokenizer.model_max_length
    return min(int(stated or _NO_STATED_LIMIT), _NO_STATED_LIMIT)
