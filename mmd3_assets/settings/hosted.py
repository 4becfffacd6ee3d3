"""Endpoints, the settings that a hosted model is asked with, and what may be spent."""

import os
import re
from collections.abc import Mapping
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, JsonValue, field_validator

from mmd3_assets.errors import InputError
from mmd3_assets.settings.section import Section

DEFAULT_ENDPOINT = "default"
_SECRET_NAME = re.compile(r"auth|cookie|secret|password|credential|(key|token)$", re.IGNORECASE)
_SECRET_FIELD = re.compile(r"(.*api[-_]?key|.*secret.*|password|authorization)", re.IGNORECASE)
_OWN_FIELDS = ("model", "messages", "stream", "n", "max_tokens", "max_completion_tokens")


def _variable_name(text: str) -> str:
    # The message leaves the value out, as it may be a key that was pasted by mistake.
    if text and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", text):
        raise ValueError("must name an environment variable, in capitals, and not hold the key")
    return text


def checked_base_url(text: str) -> str:
    try:
        parts = urlsplit(text.strip())
        valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise ValueError("must be an http or https address, such as http://localhost:8000/v1")
    return text.strip()


VariableName = Annotated[str, AfterValidator(_variable_name)]
HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")]


class Price(Section):
    input: float = Field(ge=0, description="Price of a million input tokens.")
    output: float = Field(ge=0, description="Price of a million output tokens, reasoning included.")
    cached_input: float | None = Field(
        default=None, ge=0, description="Price of a million cached input tokens, if it is lower."
    )


class Endpoint(Section):
    base_url: str = Field(
        default="", description="The API's address, such as http://localhost:8000/v1."
    )
    api_key_env: VariableName = Field(
        default="",
        description="The environment variable that holds the key; a local server needs none.",
    )
    azure_api_version: str = Field(
        default="",
        description="For Azure's dated API, its version; the model's name is the deployment.",
    )
    concurrency: int = Field(default=16, ge=1, le=1000, description="Requests in flight at once.")
    requests_per_minute: float | None = Field(
        default=None, gt=0, description="Rate limit in requests."
    )
    tokens_per_minute: float | None = Field(
        default=None, gt=0, description="Rate limit in estimated input tokens plus room for output."
    )
    timeout_seconds: float = Field(default=300, gt=0, description="How long to wait for one reply.")
    retries: int = Field(
        default=8, ge=0, le=100, description="Further tries after a passing fault."
    )
    backoff_seconds: float = Field(
        default=0.5, ge=0, description="The wait before the first retry, which doubles four times."
    )
    batch: bool = Field(
        default=False, description="Ask through the Batch API, which can take 24 hours."
    )
    batch_discount: float = Field(
        default=0.5, ge=0, le=1, description="The share of the price that the Batch API takes off."
    )
    poll_seconds: float = Field(
        default=30, gt=0, description="How often to look at a batch or a tuning job."
    )
    prices: dict[str, Price] = Field(
        default={},
        description="Prices by model name or pattern, all in one currency of your choice.",
    )

    @field_validator("base_url")
    @classmethod
    def _is_an_address(cls, text: str) -> str:
        return checked_base_url(text) if text else text


class RequestSettings(Section):
    endpoint: str = Field(
        default="", description="An [endpoints.NAME] table; without one, OPENAI_BASE_URL applies."
    )
    system: str = Field(default="", description="The system prompt that the model will ship with.")
    reasoning_effort: str = Field(default="", description='Sent as it is, such as "none" or "low".')
    top_p: float | None = Field(
        default=0.2,
        gt=0,
        le=1,
        description="Nucleus sampling. Beside a temperature, it is sent only when it is set.",
    )
    temperature: float | None = Field(
        default=None, ge=0, le=2, description="Sent only when it is set and the model accepts it."
    )
    reasoning_tokens: int = Field(
        default=0, ge=0, description="Room for reasoning to start with, on top of the answer's."
    )
    max_tokens: int = Field(
        default=16384, ge=1, description="The most room that an empty or cut-off reply is given."
    )
    extra_body: dict[str, JsonValue] = Field(
        default={}, description="Further fields of each request, such as chat_template_kwargs."
    )
    headers: dict[HeaderName, Annotated[str, Field(pattern=r"^[ -~]*$")]] = Field(
        default={}, description="Further headers, which are stored and so must not be secret."
    )
    secret_headers: dict[HeaderName, VariableName] = Field(
        default={},
        description="Further headers, each with the environment variable that holds its value.",
    )

    @field_validator("headers")
    @classmethod
    def _holds_no_secret(cls, headers: dict[str, str]) -> dict[str, str]:
        for name in headers:
            if _SECRET_NAME.search(name):
                raise ValueError(f"{name} would be stored; name its variable in secret_headers")
        return headers

    @field_validator("extra_body")
    @classmethod
    def _leaves_own_fields(cls, body: dict[str, JsonValue]) -> dict[str, JsonValue]:
        for name in body:
            if name in _OWN_FIELDS:
                raise ValueError(f"{name} is set by mmd3 and cannot be replaced")
            if _SECRET_FIELD.fullmatch(name):
                raise ValueError(f"{name} would be stored; use api_key_env or secret_headers")
        return body


def without_unasked_top_p(request: RequestSettings) -> RequestSettings:
    """A user's request table, with no default top_p beside a temperature.

    It is not for stored models, where a top_p that is left out always means the default.
    """
    has_temperature = request.temperature is not None or "temperature" in request.extra_body
    has_top_p = "top_p" in request.model_fields_set or "top_p" in request.extra_body
    if has_temperature and not has_top_p:
        return request.model_copy(update={"top_p": None})
    return request


class Budget(Section):
    tokens: int | None = Field(
        default=None, ge=0, description="Hosted tokens that one run may use."
    )
    money: float | None = Field(
        default=None, ge=0, description="What one run may cost; it needs prices."
    )
    monthly_tokens: int | None = Field(
        default=None,
        ge=0,
        description="Hosted tokens that all runs may use in a calendar month (UTC).",
    )
    monthly_money: float | None = Field(
        default=None, ge=0, description="What all runs may cost in a calendar month (UTC)."
    )


def endpoint_named(endpoints: Mapping[str, Endpoint], name: str) -> Endpoint:
    """The endpoint of a model's `request.endpoint`; "" is `[endpoints.default]`, if any."""
    if name in ("", DEFAULT_ENDPOINT):
        endpoint = endpoints.get(DEFAULT_ENDPOINT, Endpoint())
        in_shell = os.environ.get("OPENAI_BASE_URL", "").strip()
        if endpoint.base_url.rstrip("/") == in_shell.rstrip("/") and not endpoint.api_key_env:
            # The two name one address, so OPENAI_API_KEY belongs to it.
            return endpoint.model_copy(update={"base_url": ""})
        return endpoint
    if name not in endpoints:
        known = ", ".join(sorted(endpoints)) or "none"
        raise InputError(f"mmd3.toml has no [endpoints.{name}] table. Its endpoints: {known}.")
    if not endpoints[name].base_url:
        raise InputError(f"mmd3.toml: [endpoints.{name}] needs a base_url.")
    return endpoints[name]
