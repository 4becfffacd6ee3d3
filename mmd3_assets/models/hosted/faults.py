"""A call that gave no answer: a fault passes, ends one request or stops the work."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from mmd3_assets.errors import InputError, Mmd3Error, WorkError
from mmd3_assets.files.wording import printable
from mmd3_assets.models.hosted.address import Address
from mmd3_assets.models.hosted.usage import Counts

Kind = Literal[
    "passing",
    "throttled",
    "unreachable",
    "bad_key",
    "not_found",
    "empty_account",
    "filtered",
    "too_long",  # The prompt, for good.
    "too_large",  # Something else, such as a parameter.
    "out_of_room",
    "rejected",
]

RESUME = "What had finished is kept: run the same command again to resume."
LONGEST_RETRY_AFTER_SECONDS = 900
_MOST_WRAPPERS = 3
_MESSAGE_LENGTH = 400

_EMPTY_ACCOUNT = re.compile(
    r"insufficient_quota|billing_not_active|billing_hard_limit|credit_balance_exhausted"
    r"|spend_limit_exceeded|credit balance is too low"
)
_FILTERED = re.compile(
    r"content_filter|content_policy|prohibited_content|invalid_prompt|was flagged"
)
_BAD_KEY = re.compile(r"invalid_api_key|api key not valid|incorrect api key")
_NO_MODEL = re.compile(
    r"model_not_found|deploymentnotfound|(invalid|unknown|not a valid) model|server is pinned to"
    r"|model \S+ (does not exist|not found)"
)
_OUT_OF_ROOM = re.compile(r"output limit was reached")
_TOO_LONG = re.compile(
    r"context[ _](length|window|size|limit)|maximum (model|prompt) length|input tokens exceed"
    r"|\b(prompt|input|messages)\b.{0,40}too (large|long)|too large.{0,40}input tokens"
)
_TOO_LARGE = re.compile(r"too (large|long)|above_max_value")


@dataclass(eq=False)
class ApiFault(Exception):
    kind: Kind
    message: str  # Holds no secret.
    status: int = 0  # 0 when no reply came.
    parameter: str = ""
    retry_after: float = 0
    code: str = ""
    counts: Counts | None = None  # What the server counted for a reply that is of no use.

    @property
    def may_pass(self) -> bool:
        passes = self.kind in ("passing", "throttled", "unreachable")
        return passes and self.retry_after <= LONGEST_RETRY_AFTER_SECONDS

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
) -> ApiFault:
    """Read an error in any of the shapes that compatible servers give it."""
    layers = _layers(body)
    text = ": ".join(str(layer["message"]) for layer in layers)
    codes = " ".join(f"{layer.get('type')} {layer.get('code')}" for layer in layers).lower()
    # A gateway that has begun its reply has sent 200, and a line of a batch may have no status.
    if status in (0, 200):
        status = _status_within(codes)
    return ApiFault(
        _kind(status, f"{codes} {text.lower()}"),
        f"HTTP {status}: {one_line(text, address)}",
        status,
        address.scrub(str(layers[-1].get("param") or layers[0].get("param") or "")),
        _retry_after(headers or {}),
        one_line(codes, address),
    )


def _status_within(codes: str) -> int:
    stated = re.search(r"\b[45]\d\d\b", codes)
    if stated:
        return int(stated[0])
    return 400 if _FILTERED.search(codes) or _TOO_LONG.search(codes) else 502


def _layers(body: object, wrappers: int = 0) -> list[dict[str, Any]]:
    """A gateway's error, then the provider's within it. Each has a message."""
    if isinstance(body, list) and body:
        body = body[0]
    if isinstance(body, dict):
        body = body.get("error") or body
    fields = body if isinstance(body, dict) else {}
    message = fields.get("message") or fields.get("detail") or body or "no message"
    metadata = fields.get("metadata")
    if not isinstance(metadata, dict) or not metadata.get("raw") or wrappers == _MOST_WRAPPERS:
        return [fields | {"message": message}]
    inner = metadata["raw"]
    with suppress(TypeError, ValueError, RecursionError):  # It may be plain text, or parsed.
        inner = json.loads(inner)
    if message == "Provider returned error":
        message = metadata.get("provider_name") or "the provider"
    return [fields | {"message": message}, *_layers(inner, wrappers + 1)]


def one_line(text: str, address: Address) -> str:
    # Scrubbed first, because a cut could leave half of a key that no longer matches.
    return " ".join(printable(address.scrub(text)[:4000]).split())[:_MESSAGE_LENGTH]


def _kind(status: int, text: str) -> Kind:
    if status == 402 or _EMPTY_ACCOUNT.search(text):
        return "empty_account"
    if status == 429:
        return "throttled"
    if status in (408, 409) or status >= 500:
        return "passing"
    if _FILTERED.search(text):
        return "filtered"
    if status in (404, 405, 410) or status < 400 or _NO_MODEL.search(text):
        return "not_found"
    if status in (401, 403) or _BAD_KEY.search(text):
        return "bad_key"
    if _OUT_OF_ROOM.search(text):
        return "out_of_room"
    # A request that is over an account's tokens a minute may fit the model.
    if (status == 413 or _TOO_LONG.search(text)) and "rate_limit" not in text:
        return "too_long"
    return "too_large" if _TOO_LARGE.search(text) else "rejected"


def _retry_after(headers: Mapping[str, str]) -> float:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        if re.fullmatch(r"\d{1,12}(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) / per_second
    try:
        return max(0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    except (KeyError, ValueError):
        return 0
