"""The models that an endpoint lists, for watching it and for `mmd3 doctor`."""

from dataclasses import dataclass
from datetime import UTC, date, datetime

from mmd3_assets.errors import WorkError
from mmd3_assets.models.hosted.address import Address
from mmd3_assets.models.hosted.api import Api, Json
from mmd3_assets.models.hosted.faults import Fault
from mmd3_assets.settings.hosted import Endpoint, RequestSettings

_LONGEST_WAIT_SECONDS = 15  # A sensor's tick is cut off after a minute.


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
        except Fault as fault:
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
