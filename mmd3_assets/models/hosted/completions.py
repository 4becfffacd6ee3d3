"""A chat completion, and what its reply is worth."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from mmd3_assets.models.hosted.address import Address
from mmd3_assets.models.hosted.faults import ApiFault, fault_from
from mmd3_assets.models.hosted.usage import Counts, text_tokens
from mmd3_assets.models.reasoning import strip_reasoning
from mmd3_assets.vocabulary import Status

# Only a plain refusal to do the task. "I cannot tell which word it is" is a wrong answer.
_REFUSAL = re.compile(
    r"((i['’]m |i am )?sorry|i apologi[sz]e)?[,.]? ?(but )?"
    r"i( can['’]t| cannot| won['’]t|(['’]m| am) (unable|not able) to)"
    r" (help|assist|comply)\b(?! but)",
    re.IGNORECASE,
)
# Gemini adds its cause to OpenAI's word, and gateways pass on each provider's own.
_FILTERED = re.compile(
    r"content[_ ]?filter|safety|recitation|blocklist|prohibited_content|spii|refusal|sensitive"
    r"|guardrail",
    re.IGNORECASE,
)
_OUT_OF_ROOM = re.compile(r"length|max_(output_)?tokens|context_window", re.IGNORECASE)
_GAVE_UP = re.compile(r"error|abort|insufficient_system_resource", re.IGNORECASE)
BLANK = ApiFault("passing", "the reply is empty, and the server counts no output tokens")


@dataclass(frozen=True)
class Completion:
    text: str = ""
    reasoning: str = ""  # Where the server sends it apart from the text.
    refusal: str = ""
    finish_reason: str = ""
    model: str = ""
    system_fingerprint: str = ""
    counts: Counts = field(default_factory=Counts)

    @property
    def is_filtered(self) -> bool:
        return bool(_FILTERED.search(self.finish_reason))

    @property
    def is_cut_off(self) -> bool:
        return bool(_OUT_OF_ROOM.search(self.finish_reason))

    @property
    def gave_up(self) -> bool:
        return bool(_GAVE_UP.search(self.finish_reason)) and not self.is_filtered

    @property
    def is_blank(self) -> bool:
        """Whether nothing shows that a model ran. One that says nothing spends a token to stop."""
        written = (self.text + self.reasoning + self.refusal).strip()
        return not (written or self.counts.output or self.is_filtered)

    @property
    def is_from_ollama(self) -> bool:
        return self.system_fingerprint == "fp_ollama"

    @property
    def output_tokens(self) -> int:
        """The server's count, or an estimate where it gives none."""
        return self.counts.output or text_tokens(self.reasoning + self.text + self.refusal)

    @property
    def capped_tokens(self) -> int:
        """The least that counted against the room. Some servers leave reasoning out of it."""
        if self.counts.output:
            return self.counts.output - self.counts.reasoning
        return len((self.reasoning + self.text).split())

    @property
    def was_reasoning(self) -> bool:
        """Whether reasoning, shown or hidden, took some of the room."""
        visible = strip_reasoning(self.text)
        hidden = self.is_cut_off and not visible
        return (
            bool(hidden or self.reasoning or self.counts.reasoning) or visible != self.text.strip()
        )

    def verdict(self, *, is_free: bool = False) -> tuple[Status, str]:
        """The words of a free reply are read later, in one way for every kind of model."""
        visible = strip_reasoning(self.text)
        if self.refusal or (not is_free and _REFUSAL.match(visible or "")):
            return "refused", "the model refused"
        if self.is_filtered:
            return "refused", "the content filter withheld the reply"
        if visible is None:
            return "truncated", "a think block never closed"
        if not visible:
            return "truncated", "the reply was empty"
        if self.is_cut_off:
            return "truncated", "the reply was cut off"
        return "ok", ""


def read_completion(body: Any, address: Address) -> Completion | ApiFault:
    def text(value: object) -> str:
        # Half of a surrogate pair is valid JSON, but no table can hold it.
        return address.scrub_answer(_joined(value)).encode(errors="replace").decode()

    choices = _field(body, "choices")
    choice = choices[0] if isinstance(choices, list) and choices else None
    message = _field(choice, "message")
    native = text(_field(choice, "native_finish_reason"))
    completion = Completion(
        text=text(_field(message, "content")),
        reasoning=text(_field(message, "reasoning_content") or _field(message, "reasoning")),
        refusal=text(_field(message, "refusal")),
        finish_reason=native if _FILTERED.search(native) else text(_field(choice, "finish_reason")),
        model=text(_field(body, "model")),
        system_fingerprint=text(_field(body, "system_fingerprint")),
        counts=_counts(_field(body, "usage")),
    )
    if completion.is_filtered:
        return completion
    error = _field(body, "error") or _field(choice, "error")
    if error:
        fault = fault_from(200, error, address)
    elif completion.gave_up:
        fault = ApiFault("passing", "the server gave up in the middle of the reply")
    elif completion.is_cut_off:  # Hidden reasoning can leave no message and no count.
        return completion
    elif not isinstance(message, dict):
        fault = ApiFault("passing", "the reply holds no message")
    elif completion.is_blank:
        fault = BLANK
    else:
        return completion
    return replace(fault, counts=completion.counts if any(completion.counts) else None)


def _counts(usage: object) -> Counts:
    prompt = _count(usage, "prompt_tokens")
    written = _count(usage, "completion_tokens")
    reasoning = _count(_field(usage, "completion_tokens_details"), "reasoning_tokens")
    cached = _count(_field(usage, "prompt_tokens_details"), "cached_tokens")
    if cached > prompt:  # Then the server counts the cached part apart.
        prompt += cached
    else:  # A gateway may pass on Anthropic's own fields, which are counted apart too.
        apart = _count(usage, "cache_read_input_tokens")
        apart += _count(usage, "cache_creation_input_tokens")
        if apart > prompt:
            prompt += apart
    # xAI and Gemini leave reasoning out of completion_tokens, and bill it all the same.
    output = max(
        written + reasoning if reasoning > written else written,
        _count(usage, "total_tokens") - prompt,
    )
    return Counts(prompt, output, cached, max(reasoning, output - written))


def _field(value: object, name: str) -> Any:
    return value.get(name) if isinstance(value, dict) else None


def _count(value: object, name: str) -> int:
    count = _field(value, name)
    return count if isinstance(count, int) and count >= 0 else 0


def _joined(content: object) -> str:
    if isinstance(content, list):
        return "".join(_joined(_field(part, "text")) for part in content)
    return content if isinstance(content, str) else ""
