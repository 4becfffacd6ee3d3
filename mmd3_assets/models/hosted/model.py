"""A model behind OpenAI's API or a compatible one."""

from collections.abc import Iterator, Mapping, Sequence

from mmd3_assets.hashing import fingerprint
from mmd3_assets.models.asking import Arrivals, Request, stored_replies, unanswered
from mmd3_assets.models.hosted.address import Address
from mmd3_assets.models.hosted.api import Api
from mmd3_assets.models.hosted.batch import BatchAsking
from mmd3_assets.models.hosted.chat import Attempt, Chat
from mmd3_assets.models.hosted.ledger import Ledger
from mmd3_assets.models.hosted.live import LiveAsking
from mmd3_assets.models.hosted.pacing import Pacer
from mmd3_assets.models.hosted.parameters import room_of
from mmd3_assets.models.hosted.provider_files import ProviderFiles
from mmd3_assets.models.hosted.usage import Usage, message_tokens, total
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.settings.hosted import Endpoint
from mmd3_assets.storage import Store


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
        body = self._chat.prepare(Attempt(0, request))
        return self._chat.tariff.usage(message_tokens(body["messages"]), room_of(body))
