"""Read a chat completion, as OpenAI and the servers that imitate it write one."""

import re
from dataclasses import dataclass
from typing import Any

from mmd3_assets.models.hosted.address import Address
from mmd3_assets.models.hosted.faults import Fault, fault_from
from mmd3_assets.models.reasoning import strip_reasoning
from mmd3_assets.vocabulary import Status

# Only a plain refusal to do the task. "I cannot tell which word it is" is a wrong answer.
_REFUSAL = re.compile(
    r"((i['’]m |i am )?sorry|i apologi[sz]e)?[,.]? ?(but )?"
    r"i( can['’]t| cannot| won['’]t|(['’]m| am) (unable|not able) to)"
    r" (help|assist|comply)\b(?! but)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Completion:
    text: str = ""
    reasoning: str = ""  # Where the server sends it apart from the text.
    refusal: str = ""
    finish_reason: str = ""
    model: str = ""
    system_fingerprint: str = ""
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int = 0
    reasoning_tokens: int = 0

    @property
    def was_reasoning(self) -> bool:
        """Whether reasoning, shown or hidden, took some of the room."""
        visible = strip_reasoning(self.text)
        hidden = self.finish_reason == "length" and not visible
        return (
            bool(hidden or self.reasoning or self.reasoning_tokens) or visible != self.text.strip()
        )

    def verdict(self) -> tuple[Status, str]:
        visible = strip_reasoning(self.text)
        if self.refusal or _REFUSAL.match(visible or ""):
            return "refused", "the model refused"
        if self.finish_reason == "content_filter":
            return "refused", "the content filter withheld the reply"
        if visible is None:
            return "truncated", "a think block never closed"
        if not visible:
            return "truncated", "the reply was empty"
        if self.finish_reason == "length":
            return "truncated", "the reply was cut off"
        return "ok", ""


def read_completion(body: Any, address: Address) -> Completion | Fault:
    choices = _field(body, "choices")
    choice = choices[0] if isinstance(choices, list) and choices else None
    if error := _field(body, "error") or _field(choice, "error"):
        return fault_from(200, error, address)
    message, finish_reason = _field(choice, "message"), _field(choice, "finish_reason")
    if finish_reason in ("error", "abort"):
        return Fault("passing", "the server gave up in the middle of the reply")
    if not isinstance(message, dict) and finish_reason != "content_filter":
        return Fault("passing", "the reply holds no message")

    def text(value: object) -> str:
        # Half of a surrogate pair is valid JSON, but no table can hold it.
        return address.scrub_answer(_joined(value)).encode(errors="replace").decode()

    usage = _field(body, "usage")
    return Completion(
        text=text(_field(message, "content")),
        reasoning=text(_field(message, "reasoning_content") or _field(message, "reasoning")),
        refusal=text(_field(message, "refusal")),
        finish_reason=text(finish_reason),
        model=text(_field(body, "model")),
        system_fingerprint=text(_field(body, "system_fingerprint")),
        input_tokens=_count(usage, "prompt_tokens"),
        output_tokens=_count(usage, "completion_tokens"),
        cached_tokens=_count(_field(usage, "prompt_tokens_details"), "cached_tokens") or 0,
        reasoning_tokens=_count(_field(usage, "completion_tokens_details"), "reasoning_tokens")
        or 0,
    )


def _field(value: object, name: str) -> Any:
    return value.get(name) if isinstance(value, dict) else None


def _count(value: object, name: str) -> int | None:
    count = _field(value, name)
    return count if isinstance(count, int) and count >= 0 else None


def _joined(content: object) -> str:
    if isinstance(content, list):
        return "".join(_joined(_field(part, "text")) for part in content)
    return content if isinstance(content, str) else ""
