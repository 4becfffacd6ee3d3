"""Which model is behind a hosted name: the one that the server reports with each reply.

The system fingerprint is no part of it. That names the server's set-up, and differs even between
two replies of one model.
"""

import json
from collections.abc import Iterable, Mapping, Sequence

from mmd3_assets.errors import WorkError
from mmd3_assets.models.asking import Model, Reply, Request
from mmd3_assets.settings.hosted import Endpoint

ANSWERED_BY = "answered by"  # The fact of a cell that lists the models that were reported.
_MOST_LISTED = 10
_PROBE_RETRIES = 2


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
