"""A model behind OpenAI's API or a compatible one, and which model answers under its name.

That is the one that the server reports with each reply. The system fingerprint is no part of it:
it names the server's set-up, and differs even between two replies of one model.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence

from mmd3_assets.errors import WorkError
from mmd3_assets.models.asking import Arrivals, Model, Reply, Request, stored_replies, unanswered
from mmd3_assets.models.hosted.address import Address
from mmd3_assets.models.hosted.api import Api
from mmd3_assets.models.hosted.batch import BatchAsking
from mmd3_assets.models.hosted.chat import Chat, ChatAttempt
from mmd3_assets.models.hosted.jobs import ProviderFiles
from mmd3_assets.models.hosted.ledger import Ledger
from mmd3_assets.models.hosted.live import LiveAsking
from mmd3_assets.models.hosted.pacing import Pacer
from mmd3_assets.models.hosted.parameters import room_of
from mmd3_assets.models.hosted.usage import Usage, message_tokens, total
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.settings.hosted import Endpoint
from mmd3_assets.storage import Store
from mmd3_assets.storage.hashing import fingerprint

ANSWERED_BY = "answered by"  # The fact of a cell that lists the models that were reported.
_MOST_LISTED = 10
_PROBE_RETRIES = 2


class HostedModel:
    """A model at an endpoint. It needs no key, SDK or network until `answer` is called."""

    def __init__(
        self,
        version: ModelVersion,
        endpoint: Endpoint,
        store: Store,
        ledger: Ledger,
        pacer: Pacer | None = None,
    ) -> None:
        self._version = version
        self._endpoint = endpoint
        self._store = store
        self._ledger = ledger
        self._settings = version.protocol.request
        self._address = Address(endpoint, self._settings.secret_headers)
        self._chat = Chat(version, endpoint, self._address)
        self._pacer = pacer or Pacer(endpoint)

    @property
    def identity(self) -> Mapping[str, object]:
        # The address stands for the endpoint, so renaming its table loses no answer.
        request = self._settings.model_dump(
            mode="json", exclude_defaults=True, exclude={"endpoint"}
        )
        return {
            "kind": "openai",
            "address": self._address.shown,
            "api_version": self._endpoint.azure_api_version,
            "model": self._version.source,
            "revision": self._version.revision,
            "request": request,
        }

    def answer(self, requests: Sequence[Request]) -> Iterator[Arrivals]:
        self._ledger.require_price(self._chat.tariff, self._version.source)
        if not self._chat.forecast.replies:
            self._chat.forecast.expect(self._ledger.usual_output(self._version.name))
        with Api(self._endpoint, self._address, self._settings.headers) as api:
            files = ProviderFiles(api, self._store)
            files.delete_released(patiently=False)
            if self._endpoint.batch:
                records = self._store.records("batches", fingerprint(self.identity))
                asking = BatchAsking(api, files, self._chat, records, self._ledger, requests)
                yield from asking.arrivals()
            else:
                yield from LiveAsking(
                    api, self._chat, self._pacer, self._ledger, requests
                ).arrivals()

    def estimate(self, requests: Sequence[Request]) -> Usage:
        """What the requests with no stored answer would use if each filled its first room."""
        missing = unanswered(requests, stored_replies(self, self._store))
        return total(map(self._expected, missing.values()))

    def _expected(self, request: Request) -> Usage:
        body = self._chat.prepare(ChatAttempt(0, request))
        return self._chat.tariff.usage(message_tokens(body["messages"]), room_of(body))


def answerer(reply: Reply) -> str:
    """The model that the server reported with a reply; empty if it did not say."""
    return str(reply.details.get("model", ""))


def answerers(replies: Iterable[Reply]) -> set[str]:
    return set(filter(None, map(answerer, replies)))


def as_fact(names: Iterable[str]) -> str:
    """The names as one text for `from_fact`. Each is escaped as in JSON, and so are its commas."""
    escaped = (json.dumps(name)[1:-1].replace(",", r"\u002c") for name in names)
    return ", ".join(sorted(escaped)[:_MOST_LISTED])


def from_fact(fact: str) -> set[str]:
    return {json.loads(f'"{name}"') for name in fact.split(", ") if name}


def for_probing(endpoint: Endpoint) -> Endpoint:
    """The endpoint with few retries and no batches, so that a probe waits out no outage or day."""
    retries = min(endpoint.retries, _PROBE_RETRIES)
    return endpoint.model_copy(update={"batch": False, "retries": retries})


def choose_probe(requests: Sequence[Request], stored: Mapping[str, Reply]) -> Request:
    """The cheapest request that was answered before; else the first, which is asked anyway."""
    costs = []
    for place, request in enumerate(requests):
        reply = stored.get(request.key)
        if reply and answerer(reply):
            costs.append((reply.input_tokens + reply.output_tokens, place))
    return requests[min(costs)[1] if costs else 0]


def probe(model: Model, request: Request) -> Reply:
    """Ask past the store. The call is charged to the budget like any other."""
    (reply,) = (reply for arrivals in model.answer([request]) for _, reply in arrivals)
    if not answerer(reply):
        raise WorkError(reply.reason or "Its reply names no model.")
    return reply
