"""Where an endpoint is, which secrets go to it, and how they are kept out of all else."""

import base64
import os
import re
from collections.abc import Mapping
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from mmd3_assets.errors import InputError
from mmd3_assets.settings.hosted import Endpoint, checked_base_url
from mmd3_assets.storage.hashing import fingerprint

OPENAI_URL = "https://api.openai.com/v1"
HIDDEN = "[hidden]"

_SECRET_PARAMETER = re.compile(r"key|token|auth|sig|code|secret|pass", re.IGNORECASE)
_MAY_BE_A_KEY = re.compile(r"sk-[\w-]+|(?=.*\d)[\w-]{24,}")
_PARTLY_STARRED = re.compile(r"[\w-]{0,40}\*{4,}[\w-]*")  # How OpenAI quotes a wrong key.
_PLACEHOLDER = re.compile(r".{,5}|[A-Za-z]{,13}")  # Such as "none", which a model may also say.


class Address:
    """An endpoint's URL and secrets, read once from the environment.

    `shown` is the only form that may be stored or printed.
    """

    def __init__(self, endpoint: Endpoint, secret_headers: Mapping[str, str] | None = None) -> None:
        self.from_environment = not endpoint.base_url
        parts = urlsplit(endpoint.base_url or _url_from_environment())
        origin = f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}"
        path = parts.path.rstrip("/").removesuffix("/chat/completions")
        self.url = origin + path
        self.is_loopback = parts.hostname in ("localhost", "127.0.0.1", "::1")
        self.query = dict(parse_qsl(parts.query))
        self.login = (unquote(parts.username or ""), unquote(parts.password or ""))
        # OPENAI_API_KEY belongs to the address that the environment gives, and to no other.
        default_variable = "OPENAI_API_KEY" if self.from_environment else ""
        self.key_variable = endpoint.api_key_env or default_variable
        self.key = os.environ.get(self.key_variable, "").strip()
        self.secret_headers = {
            name: os.environ.get(variable, "").strip()
            for name, variable in (secret_headers or {}).items()
        }
        self._required = list((secret_headers or {}).values())
        if endpoint.api_key_env or endpoint.azure_api_version or self.url == OPENAI_URL:
            self._required.append(self.key_variable)
        self.secrets = self._secrets(path)
        self.shown = self._without_secrets(origin, path)

    def require_credentials(self) -> None:
        for variable in self._required:
            if not variable:
                raise InputError(f"mmd3.toml: the endpoint at {self.shown} needs an api_key_env.")
            if not os.environ.get(variable, "").strip():
                raise InputError(f"{variable} is not set, and {self.shown} needs it.")
        for variable in (self.key_variable, *self._required):
            if not re.fullmatch(r"[ -~]*", os.environ.get(variable, "").strip()):
                raise InputError(f"{variable} holds a character that no key has. Copy it again.")

    def scrub(self, message: str) -> str:
        """A server's or a library's message, with no secret in it."""
        return _PARTLY_STARRED.sub(HIDDEN, _hide(message, self.secrets))

    def scrub_answer(self, text: str) -> str:
        """What a model wrote, with no secret in it and otherwise untouched."""
        return _hide(text, [s for s in self.secrets if not _PLACEHOLDER.fullmatch(s)])

    def _secrets(self, path: str) -> list[str]:
        user, password = self.login
        secrets = [self.key, password or user, *filter(_MAY_BE_A_KEY.fullmatch, path.split("/"))]
        secrets += [value for name, value in self.query.items() if _is_secret(name, value)]
        secrets += [value.rpartition(" ")[2] for value in self.secret_headers.values()]
        if user or password:
            secrets.append(base64.b64encode(f"{user}:{password}".encode()).decode())
        forms = {form for text in secrets if len(text) > 3 for form in (text, quote(text, safe=""))}
        return sorted(forms, key=len, reverse=True)

    def _without_secrets(self, origin: str, path: str) -> str:
        # A long segment may be a key or an account, so its digest keeps accounts apart.
        segments = [
            f"~{fingerprint(segment)[:8]}" if _MAY_BE_A_KEY.fullmatch(segment) else segment
            for segment in path.split("/")
        ]
        query = urlencode([pair for pair in sorted(self.query.items()) if not _is_secret(*pair)])
        return origin + self.scrub_answer("/".join(segments) + (f"?{query}" if query else ""))


def _url_from_environment() -> str:
    try:
        return checked_base_url(os.environ.get("OPENAI_BASE_URL") or OPENAI_URL)
    except ValueError as error:
        raise InputError(f"OPENAI_BASE_URL {error}.") from None


def _is_secret(name: str, value: str) -> bool:
    return bool(_SECRET_PARAMETER.search(name) or _MAY_BE_A_KEY.fullmatch(value))


def _hide(text: str, secrets: list[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, HIDDEN)
    return text
