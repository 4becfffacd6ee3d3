"""How a call ends: a chat completion, or a fault that passes, ends a request or stops the work."""

import random
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from mmd3_assets.errors import InputError, Mmd3Error, WorkError
from mmd3_assets.files.wording import printable
from mmd3_assets.models.hosted.address import Address
from mmd3_assets.models.reasoning import strip_reasoning
from mmd3_assets.vocabulary import Status

# Only a plain refusal to do the task. "I cannot tell which word it is" is a wrong answer.
_REFUSAL = re.compile(
    r"((i['’]m |i am )?sorry|i apologi[sz]e)?[,.]? ?(but )?"
    r"i( can['’]t| cannot| won['’]t|(['’]m| am) (unable|not able) to)"
    r" (help|assist|comply)\b(?! but)",
    re.IGNORECASE,
)
Kind = Literal[
    "passing",
    "throttled",
    "unreachable",
    "bad_key",
    "not_found",
    "empty_account",
    "filtered",
    "too_long",
    "out_of_room",
    "rejected",
]

RESUME = "What had finished is kept: run the same command again to resume."
LONGEST_RETRY_AFTER_SECONDS = 900
_LONGEST_BACKOFF_STEPS = 4
_MESSAGE_LENGTH = 400

_EMPTY_ACCOUNT = re.compile(
    r"insufficient_quota|billing_not_active|billing_hard_limit|credit_balance_exhausted"
    r"|spend_limit_exceeded|credit balance is too low"
)
_FILTERED = re.compile(r"content_filter|content_policy|invalid_prompt|was flagged")
_BAD_KEY = re.compile(r"invalid_api_key|api key not valid|incorrect api key")
_NO_MODEL = re.compile(
    r"model_not_found|deploymentnotfound|(invalid|unknown|not a valid) model|server is pinned to"
    r"|model \S+ (does not exist|not found)"
)
_OUT_OF_ROOM = re.compile(r"output limit was reached")
_TOO_LONG = re.compile(r"context[ _](length|window|size)|too (large|long)|above_max_value")


@dataclass(eq=False)
class Fault(Exception):
    kind: Kind
    message: str  # Holds no secret.
    status: int = 0  # 0 when no reply came.
    parameter: str = ""
    retry_after: float = 0

    @property
    def may_pass(self) -> bool:
        passes = self.kind in ("passing", "throttled", "unreachable")
        return passes and self.retry_after <= LONGEST_RETRY_AFTER_SECONDS

    def wait(self, backoff_seconds: float, earlier_faults: int) -> float:
        """Jitter keeps requests that failed together from returning together."""
        backoff = backoff_seconds * 2 ** min(earlier_faults, _LONGEST_BACKOFF_STEPS)
        return max(self.retry_after, backoff * random.uniform(0.75, 1))

    def stop(self, address: Address, model: str = "", resume: str = RESUME) -> Mmd3Error:
        """The error to show when this fault ends the work."""
        error = InputError if self.kind in ("bad_key", "not_found") else WorkError
        problem, advice = self._explanation(address, model)
        sentences = (f"{address.shown} {problem} ({self.message.rstrip('.')}).", advice, resume)
        return error(" ".join(filter(None, sentences)))

    def _explanation(self, address: Address, model: str) -> tuple[str, str]:
        match self.kind:
            case "bad_key":
                holder = address.key_variable or "a variable, and name it in api_key_env"
                problem = "refused the key" if address.key else "wants a key"
                return problem, f"Set a valid one in {holder}."
            case "not_found" if model:
                advice = "Check the name, and the address, which usually ends in /v1."
                return f"does not know the model {model}", advice
            case "not_found":
                return "does not offer this API", "Check the address, which usually ends in /v1."
            case "empty_account":
                return "says that the account is out of credit or quota", "Top it up."
            case "unreachable":
                return "cannot be reached", "Check the address, and that the server is up."
        if self.retry_after > LONGEST_RETRY_AFTER_SECONDS:
            return f"asks for a wait of {self.retry_after / 60:,.0f} minutes", ""
        return "fails the requests", ""


def fault_from(
    status: int, body: object, address: Address, headers: Mapping[str, str] | None = None
) -> Fault:
    """Read an error in any of the shapes that compatible servers give it."""
    if isinstance(body, list) and body:
        body = body[0]
    if isinstance(body, dict):
        body = body.get("error") or body
    fields = body if isinstance(body, dict) else {}
    text = str(fields.get("message") or fields.get("detail") or body or "no message")
    codes = f"{fields.get('type')} {fields.get('code')}"
    if status == 200:  # A gateway that has begun its reply reports the real status inside it.
        status = code if isinstance(code := fields.get("code"), int) else 502
    return Fault(
        _kind(status, f"{codes} {text}".lower()),
        f"HTTP {status}: {one_line(text, address)}",
        status,
        address.scrub(str(fields.get("param") or "")),
        _retry_after(headers or {}),
    )


def one_line(text: str, address: Address) -> str:
    # Scrubbed first, because a cut could leave half of a key that no longer matches.
    return " ".join(printable(address.scrub(text)[:4000]).split())[:_MESSAGE_LENGTH]


def _kind(status: int, said: str) -> Kind:
    if status == 402 or _EMPTY_ACCOUNT.search(said):
        return "empty_account"
    if status == 429:
        return "throttled"
    if status in (408, 409) or status >= 500:
        return "passing"
    if _FILTERED.search(said):
        return "filtered"
    if status in (404, 405, 410) or status < 400 or _NO_MODEL.search(said):
        return "not_found"
    if status in (401, 403) or _BAD_KEY.search(said):
        return "bad_key"
    if _OUT_OF_ROOM.search(said):
        return "out_of_room"
    return "too_long" if status == 413 or _TOO_LONG.search(said) else "rejected"


def _retry_after(headers: Mapping[str, str]) -> float:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        if re.fullmatch(r"\d{1,12}(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) / per_second
    try:
        return max(0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    except (KeyError, ValueError):
        return 0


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
