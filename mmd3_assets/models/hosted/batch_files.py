"""The files that go to the Batch API, and those that come back."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict

from mmd3_assets.models.hosted.address import Address
from mmd3_assets.models.hosted.api import Json
from mmd3_assets.models.hosted.faults import Fault, fault_from
from mmd3_assets.models.hosted.outcomes import Completion, read_completion
from mmd3_assets.models.hosted.usage import Counts

CHAT_URL = "/v1/chat/completions"
MOST_REQUESTS = 50_000
MOST_BYTES = 200_000_000


def input_files(bodies: Mapping[str, Json]) -> Iterator[dict[str, bytes]]:
    """Lines by request key, in as few files as the API's limits allow."""
    lines: dict[str, bytes] = {}
    size = 0
    for key, body in bodies.items():
        fields = {"custom_id": key, "method": "POST", "url": CHAT_URL, "body": body}
        line = json.dumps(fields).encode() + b"\n"
        if lines and (len(lines) == MOST_REQUESTS or size + len(line) > MOST_BYTES):
            yield lines
            lines = {}
            size = 0
        lines[key] = line
        size += len(line)
    if lines:
        yield lines


def read_outcomes(content: bytes, address: Address) -> dict[str, Completion | Fault]:
    """Outcomes by request key, as lines come back in any order."""
    outcomes: dict[str, Completion | Fault] = {}
    for text in content.splitlines():
        try:
            line = json.loads(text)
            key = line["custom_id"]
            response = line.get("response") or {}
            status = int(response.get("status_code") or 0)
            body = response.get("body")
        except (ValueError, KeyError, TypeError, AttributeError):
            continue  # Its request has no outcome, and so is asked again.
        if status == 200:
            outcomes[key] = read_completion(body, address)
        else:
            outcomes[key] = fault_from(status, body or line.get("error"), address)
    return outcomes


def as_stored(outcome: Completion | Fault) -> Json:
    return {name: value for name, value in asdict(outcome).items() if value}


def stored_outcome(fields: Json) -> Completion | Fault:
    if "counts" in fields:
        fields = {**fields, "counts": Counts(*fields["counts"])}
    return Fault(**fields) if "kind" in fields else Completion(**fields)
