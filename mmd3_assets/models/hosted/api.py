"""The one place that calls the SDK. Whatever goes wrong leaves it as an ApiFault with no secret.

It also lists an endpoint's models, for watching it and for `mmd3 doctor`.
"""

import json
import logging
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any, Self, TypeVar
from urllib.parse import quote, urlsplit

from mmd3_assets.errors import WorkError
from mmd3_assets.models.hosted.address import Address
from mmd3_assets.models.hosted.faults import ApiFault, fault_from, one_line
from mmd3_assets.models.hosted.retries import retrying
from mmd3_assets.settings.hosted import Endpoint, RequestSettings

Json = dict[str, Any]
T = TypeVar("T")

_CONNECT_SECONDS = 10
_PAGE_SIZE = 100
_LIBRARY_LOGS = ("httpx2", "httpcore2.http11", "httpcore2.connection", "openai._base_client")

_LONGEST_WAIT_SECONDS = 15  # A sensor's tick is cut off after a minute.


class Api:
    """A connection to an endpoint.

    Bodies stay plain JSON: the SDK's typed models cost CPU, and servers differ from them.
    """

    def __init__(
        self, endpoint: Endpoint, address: Address, headers: Mapping[str, str] | None = None
    ) -> None:
        address.require_credentials()
        self.endpoint = endpoint
        self.address = address
        _LOG_SCRUBBER.watch(address)
        self._client = _client(endpoint, address, {**(headers or {}), **address.secret_headers})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def post(self, path: str, body: Json) -> Json:
        return self._object(lambda: self._client.post(path, body=body, cast_to=bytes))

    def get(self, path: str, **query: object) -> Json:
        return self._object(
            lambda: self._client.get(path, cast_to=bytes, options={"params": query})
        )

    def listing(self, path: str) -> Iterator[Json]:
        query: Json = {"limit": _PAGE_SIZE}
        while True:
            page = self.get(path, **query)
            entries = page.get("data") or []
            yield from entries
            if not entries or not page.get("has_more") or query.get("after") == entries[-1]["id"]:
                return
            query["after"] = entries[-1]["id"]

    def delete(self, path: str) -> None:
        self._call(lambda: self._client.delete(path, cast_to=bytes))

    def upload(self, name: str, content: bytes, purpose: str) -> Json:
        files = self._client.files.with_raw_response
        return self._object(lambda: files.create(file=(name, content), purpose=purpose).content)

    def download(self, file_id: str) -> bytes:
        path = f"/files/{quote(file_id, safe='')}/content"
        return self._call(lambda: self._client.get(path, cast_to=bytes))

    def patiently(self, call: Callable[[], T]) -> T:
        """Repeat a call through passing faults. It must be safe to repeat."""
        return retrying(self.endpoint)(call)

    def _object(self, call: Callable[[], bytes]) -> Json:
        content = self._call(call)
        try:
            parsed = json.loads(content)
        except ValueError:
            parsed = None
        if not isinstance(parsed, dict):
            raise ApiFault("passing", "the reply is not a JSON object")
        return parsed

    def _call(self, call: Callable[[], bytes]) -> bytes:
        import httpx2
        import openai

        try:
            return call()
        except openai.APIStatusError as error:
            fault = fault_from(error.status_code, error.body, self.address, error.response.headers)
        except openai.APIConnectionError as error:
            cause = error.__cause__ or error
            refused = isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout)
            message = one_line(f"{type(cause).__name__}: {cause}", self.address)
            fault = ApiFault("unreachable" if refused else "passing", message)
        raise fault  # Outside the handlers, so that no traceback shows the SDK's own message.


def id_of(created: Json) -> str:
    if not isinstance(created.get("id"), str):
        raise ApiFault("passing", "the reply has no id")
    return str(created["id"])


def _client(endpoint: Endpoint, address: Address, headers: Mapping[str, str]) -> Any:
    import httpx2
    import openai

    unwanted = _ambient_headers(address)

    def set_headers(request: httpx2.Request) -> None:
        for name in unwanted:
            request.headers.pop(name, None)
        request.headers.update(headers)

    options: Json = {
        "api_key": address.key or "none",  # The SDK insists on one; `unwanted` takes it out.
        "default_query": address.query,
        "max_retries": 0,  # The SDK would also retry an empty account.
        "timeout": httpx2.Timeout(
            endpoint.timeout_seconds, connect=min(_CONNECT_SECONDS, endpoint.timeout_seconds)
        ),
        "http_client": httpx2.Client(
            auth=address.login if any(address.login) else None,
            event_hooks={"request": [set_headers]},
            follow_redirects=False,  # A redirect would take secret headers to another host.
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
            trust_env=not address.is_loopback,
        ),
    }
    if endpoint.azure_api_version:
        base_url = address.url
        if "/openai" not in urlsplit(base_url).path:
            base_url += "/openai"
        return openai.AzureOpenAI(
            base_url=base_url, api_version=endpoint.azure_api_version, **options
        )
    key_header = {}
    if address.key and not address.from_environment:
        key_header["Authorization"] = f"Bearer {address.key}"
    return openai.OpenAI(base_url=address.url, default_headers=key_header, **options)


def _ambient_headers(address: Address) -> set[str]:
    """The headers that the SDK would add, and that are not meant for this endpoint."""
    names = set()
    if not address.from_environment:
        lines = os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
        names = {line.partition(":")[0].strip().lower() for line in lines if ":" in line}
        names |= {"openai-organization", "openai-project"}
    if address.key or any(address.login):
        return names - {"authorization"}
    return names | {"authorization"}


class _LogScrubber(logging.Filter):
    """Takes secrets out of the HTTP libraries' logs, which hold whole addresses and headers."""

    def __init__(self) -> None:
        super().__init__()
        self._addresses: dict[tuple[str, ...], Address] = {}

    def watch(self, address: Address) -> None:
        self._addresses[tuple(address.secrets)] = address
        for name in _LIBRARY_LOGS:
            logging.getLogger(name).addFilter(self)

    def filter(self, record: logging.LogRecord) -> bool:
        message = record.getMessage()
        for address in list(self._addresses.values()):
            message = address.scrub(message)
        record.msg, record.args = message, ()
        return True


_LOG_SCRUBBER = _LogScrubber()


@dataclass(frozen=True)
class ListedModel:
    name: str
    created: datetime | None
    shutdown_date: date | None


def list_models(endpoint: Endpoint, request: RequestSettings | None = None) -> list[ListedModel]:
    """An endpoint's models, newest first, in one try. `request` gives a gateway its headers."""
    request = request or RequestSettings()
    address = Address(endpoint, request.secret_headers)
    timeout = min(endpoint.timeout_seconds, _LONGEST_WAIT_SECONDS)
    hasty = endpoint.model_copy(update={"timeout_seconds": timeout})
    with Api(hasty, address, request.headers) as api:
        try:
            page = api.get("/models")
        except ApiFault as fault:
            raise fault.stop(address, resume="") from None
    entries = page.get("data") or []
    if "data" not in page or not isinstance(entries, list):
        raise WorkError(f"{address.shown} did not answer with a list of models.")
    models = [
        _listed_model(entry, address)
        for entry in entries
        if isinstance(entry, dict) and isinstance(entry.get("id"), str)
    ]
    undated = datetime.min.replace(tzinfo=UTC)
    return sorted(models, key=lambda model: (model.created or undated, model.name), reverse=True)


def _listed_model(entry: Json, address: Address) -> ListedModel:
    created = _moment(entry.get("created") or entry.get("created_at"))
    shutdown = _moment(entry.get("shutdown_date"))
    return ListedModel(
        address.scrub_answer(entry["id"]), created, shutdown.date() if shutdown else None
    )


def _moment(value: object) -> datetime | None:
    try:
        if isinstance(value, int | float):
            return datetime.fromtimestamp(value, UTC)
        moment = datetime.fromisoformat(str(value))
    except (ValueError, OverflowError, OSError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
