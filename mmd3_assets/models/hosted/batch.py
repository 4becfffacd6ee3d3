"""Ask through the Batch API, in rounds, from records that outlive the process.

A batch's record lists the requests whose final reply is still owed, each with what was sent.
Once the batch has ended, the record also holds their outcomes, and the provider's files are
deleted. It is trimmed only after the replies are stored, so a kill at any point loses nothing.
"""

import json
import logging
import re
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from math import inf

from mmd3_assets.errors import InputError, Mmd3Error, WorkError
from mmd3_assets.models.asking import Arrivals, Reply, Request
from mmd3_assets.models.hosted.address import Address
from mmd3_assets.models.hosted.api import Api, Json
from mmd3_assets.models.hosted.chat import Chat, ChatAttempt
from mmd3_assets.models.hosted.completions import Completion, read_completion
from mmd3_assets.models.hosted.faults import RESUME, ApiFault, fault_from
from mmd3_assets.models.hosted.jobs import Jobs, ProviderFiles
from mmd3_assets.models.hosted.ledger import Ledger
from mmd3_assets.models.hosted.usage import Counts, Usage, total
from mmd3_assets.process.interrupts import heed_stop
from mmd3_assets.storage.records import Records

_MOST_RETRIES = 2  # Each can take a day.
_UNFINISHED = ApiFault("passing", "the batch ended before this request was answered")
_COLLECTED_ELSEWHERE = f"Another run has collected a batch that this one needs. {RESUME}"
_SHARE_ON_A_GUESS = 0.1  # Of what a budget has left, as a batch can hold it for a day.

logger = logging.getLogger(__name__)

_OVERFLOW = re.compile(r"token_limit_exceeded|enqueued", re.IGNORECASE)
_STATED_LIMIT = re.compile(r"limit(?::| of) (\d[\d,]*(?:\.\d+)?) ?([KMB]\b)?", re.IGNORECASE)
_UNITS = {"": 1, "K": 10**3, "M": 10**6, "B": 10**9}
_SHARE_OF_LIMIT = 0.8  # Sizes are estimates.

CHAT_URL = "/v1/chat/completions"
MOST_REQUESTS = 50_000
MOST_BYTES = 200_000_000


class BatchAsking:
    def __init__(
        self,
        api: Api,
        files: ProviderFiles,
        chat: Chat,
        records: Records,
        ledger: Ledger,
        requests: Sequence[Request],
    ) -> None:
        self._api = api
        self._chat = chat
        self._records = records
        self._ledger = ledger
        self._files = files
        self._jobs = Jobs(api, "/batches", "input_file_id")
        self._positions: dict[str, list[int]] = {}
        for position, request in enumerate(requests):
            self._positions.setdefault(request.key, []).append(position)
        self._owed = {
            key: ChatAttempt(at[0], requests[at[0]]) for key, at in self._positions.items()
        }
        self._queue = BatchQueue()
        self._stop: Mmd3Error | None = None

    def arrivals(self) -> Iterator[Arrivals]:
        try:
            batch_of = self._resume()
            while self._owed and not self._stop:
                limit = self._submit([key for key in self._owed if key not in batch_of], batch_of)
                if limit and not batch_of:
                    raise self._ledger.reached(limit, len(self._owed))
                for name in sorted(set(batch_of.values())):
                    yield from self._collect(name, [k for k, n in batch_of.items() if n == name])
                batch_of = {}
        except ApiFault as fault:
            if fault.kind != "not_found":
                raise fault.stop(self._api.address) from None
            raise InputError(
                f"{self._api.address.shown} has no Batch API ({fault.message}). "
                "Check the address, or set batch = false."
            ) from None
        if self._stop:
            raise self._stop

    def _resume(self) -> dict[str, str]:
        """The newest batch of an earlier run that holds each request."""
        batch_of: dict[str, str] = {}
        for name, record in self._records.all().items():
            keys = record["sent"].keys() & self._owed.keys()
            if not keys:
                continue
            if "id" not in record:
                batch_id = self._jobs.find(record["file"]) if "file" in record else ""
                if not batch_id:
                    self._forget(name, record)
                    continue
                self._records.put(name, {**record, "id": batch_id})
            batch_of |= dict.fromkeys(keys, name)
        return batch_of

    def _submit(self, keys: list[str], batch_of: dict[str, str]) -> str:
        """Submit what the budget and the queue allow. Returns a budget that held some back."""
        allowance = self._ledger.allowance()
        bodies: dict[str, Json] = {}
        worst_cases: dict[str, Usage] = {}
        held = Usage()
        tokens = 0
        limit = ""
        for company, key in enumerate(keys, len(batch_of)):
            attempt = self._owed[key]
            body = self._chat.prepare(attempt)
            worst_cases[key] = self._chat.worst_case(attempt, company)
            held += worst_cases[key]
            tokens += self._chat.input_tokens(attempt)
            share = 1 if self._chat.forecast.holds_for(company) else _SHARE_ON_A_GUESS
            limit = allowance.exceeded_by(held, share)
            if limit or (company and tokens > self._queue.most_tokens):
                break
            bodies[key] = body
        for lines in input_files(bodies):
            heed_stop()
            name = f"{time.time_ns():020d}-{uuid.uuid4().hex[:8]}"
            held = total(worst_cases[key] for key in lines)
            try:
                exceeded = self._create(name, lines, held)
            except ApiFault as fault:
                if not is_overflow(fault):
                    raise
                self._overflowed(list(lines), fault)
                return ""
            if exceeded:
                return exceeded
            batch_of |= dict.fromkeys(lines, name)
        return limit

    def _overflowed(self, keys: list[str], fault: ApiFault) -> None:
        sizes = [self._chat.input_tokens(self._owed[key]) for key in keys]
        if not self._queue.shrink(sizes, fault):
            self._stop = self._stop or WorkError(
                f"{self._api.address.shown} has no room in its queue for a batch of one request "
                f"({fault.message}). Wait for the account's other batches to end, or set "
                f"batch = false. {RESUME}"
            )

    def _create(self, name: str, lines: dict[str, bytes], held: Usage) -> str:
        """Create one batch. Returns the budget that forbids it, if another spender was quicker."""
        sent = {key: self._owed[key].sent for key in lines}
        record: Json = {"entry": self._ledger.new_entry(), "sent": sent}
        file_id = self._files.upload(b"".join(lines.values()), "batch", self._records, name, record)
        heed_stop()
        allowance = self._ledger.claim(record["entry"], self._chat.version.name, Usage(), held)
        limit = allowance.exceeded_by(held)
        if limit:
            self._forget(name, record)
            return limit
        try:
            batch_id = self._jobs.create(
                file_id, {"endpoint": CHAT_URL, "completion_window": "24h"}
            )
        except ApiFault as fault:
            is_refused = is_overflow(fault) or not fault.may_pass
            if fault.kind == "not_found" or (is_refused and not self._jobs.find(file_id)):
                self._forget(name, record)
            raise
        self._records.put(name, {**record, "id": batch_id})
        return ""

    def _collect(self, name: str, keys: list[str]) -> Iterator[Arrivals]:
        record = self._records.get(name)
        if record is None:
            raise WorkError(_COLLECTED_ELSEWHERE)
        if "outcomes" not in record:
            record |= self._results(name, record)
            self._records.put(name, record)
        if "result_files" in record:
            self._files.release(record, record.pop("result_files"))
            self._records.put(name, record)
            self._files.delete_released()
        outcomes = {key: stored_outcome(fields) for key, fields in record["outcomes"].items()}
        replies: dict[str, Reply] = {}
        used = {key: self._charge(key, record, outcome) for key, outcome in outcomes.items()}
        entry = record.pop("entry", "")
        if entry:
            self._ledger.write(entry, self._chat.version.name, total(used.values()))
            self._records.put(name, record)
        had_its_turn = self._note_ending(record, keys)
        for key in [key for key in keys if had_its_turn or key in outcomes]:
            reply = self._judge(self._owed[key], outcomes.get(key, _UNFINISHED))
            if reply:
                replies[key] = reply
                del self._owed[key]
        if replies:
            yield [(at, reply) for key, reply in replies.items() for at in self._positions[key]]
        # A cut-off reply stays listed until its successor ends, so it is never bought again.
        faulted = {key for key in record["sent"] if not isinstance(outcomes.get(key), Completion)}
        self._trim(name, faulted, set(replies))

    def _judge(self, attempt: ChatAttempt, outcome: Completion | ApiFault) -> Reply | None:
        retries = min(_MOST_RETRIES, self._api.endpoint.retries)
        if isinstance(outcome, ApiFault) and outcome.may_pass and attempt.faults < retries:
            attempt.faults += 1
            return None
        try:
            return self._chat.judge(attempt, outcome)
        except Mmd3Error as error:
            self._stop = self._stop or error
            return None

    def _results(self, name: str, record: Json) -> Json:
        """How the batch ended and all that it gave, as further fields of its record."""
        outcomes: dict[str, Completion | ApiFault] = {}
        try:
            batch = self._jobs.wait(record["id"])
            file_ids = list(filter(None, (batch.get("error_file_id"), batch.get("output_file_id"))))
            for file_id in file_ids:
                content = self._api.patiently(partial(self._api.download, file_id))
                outcomes |= read_outcomes(content, self._api.address)
        except ApiFault as fault:
            if fault.kind != "not_found":
                raise
            if self._records.get(name) != record:
                raise WorkError(_COLLECTED_ELSEWHERE) from None
            raise WorkError(
                f"{self._api.address.shown} no longer has batch {record['id']} or its results "
                f"({fault.message}). Use the key that submitted it, or delete "
                f"records/batches/*/{name}.json from the store to submit its requests again."
            ) from None
        results = {
            "status": batch["status"],
            "result_files": file_ids,
            "outcomes": {key: as_stored(outcome) for key, outcome in outcomes.items()},
        }
        if batch["status"] == "failed":
            errors = (batch.get("errors") or {}).get("data") or "the batch failed"
            results["failure"] = as_stored(fault_from(400, errors, self._api.address))
        return results

    def _charge(self, key: str, record: Json, outcome: Completion | ApiFault) -> Usage:
        if key not in record["sent"]:
            return Usage()
        # The batch may also hold requests that this run did not ask for. They were paid for too.
        attempt = self._owed.get(key) or ChatAttempt(0, Request())
        attempt.sent = record["sent"][key]
        return self._chat.charge(attempt, outcome)

    def _note_ending(self, record: Json, keys: list[str]) -> bool:
        """Whether the batch had its turn. One that the queue turned away costs no request a try."""
        if record["status"] == "cancelled":
            self._stop = self._stop or WorkError(f"Batch {record['id']} was cancelled. {RESUME}")
        elif record["status"] == "failed":
            fault = ApiFault(**record["failure"])
            if is_overflow(fault):
                self._overflowed(keys, fault)
                return False
            self._stop = self._stop or fault.stop(self._api.address, self._chat.version.source)
        else:
            self._queue.grow()
        return True

    def _trim(self, collected: str, faulted: set[str], finished: set[str]) -> None:
        for name, record in self._records.all().items():
            drop = finished | faulted if name == collected else finished
            sent = {key: value for key, value in record["sent"].items() if key not in drop}
            if "entry" in record or len(sent) == len(record["sent"]):
                continue
            if sent:
                self._records.put(name, {**record, "sent": sent})
            else:
                self._records.delete(name)

    def _forget(self, name: str, record: Json) -> None:
        self._ledger.write(record["entry"], self._chat.version.name, Usage())
        self._files.abandon(self._records, name, record)


def is_overflow(fault: ApiFault) -> bool:
    return fault.status == 413 or bool(_OVERFLOW.search(f"{fault.code} {fault.message}"))


class BatchQueue:
    """How many tokens an account may enqueue, as learnt from the batches that were turned away."""

    def __init__(self) -> None:
        self.most_tokens = inf  # Estimated input tokens to have enqueued at once.
        self._stated: float | None = None

    def shrink(self, sizes: Sequence[int], fault: ApiFault) -> bool:
        """Learn from requests that were turned away. False if no smaller batch is left to try."""
        was_in_turn = self.most_tokens < inf
        stated = _STATED_LIMIT.search(fault.message)
        if stated:
            limit = float(stated[1].replace(",", "")) * _UNITS[(stated[2] or "").upper()]
            self._stated = _SHARE_OF_LIMIT * limit
        self.most_tokens = min(self.most_tokens, sum(sizes) / 2, self._stated or inf)
        if not was_in_turn:
            logger.warning("The batch is split, and its parts go in turn (%s)", fault.message)
        return len(sizes) > 1 or not was_in_turn

    def grow(self) -> None:
        """Allow more after a batch got in, as others' batches may have filled the queue before."""
        if self._stated:
            self.most_tokens = min(2 * self.most_tokens, self._stated)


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


def read_outcomes(content: bytes, address: Address) -> dict[str, Completion | ApiFault]:
    """Outcomes by request key, as lines come back in any order."""
    outcomes: dict[str, Completion | ApiFault] = {}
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


def as_stored(outcome: Completion | ApiFault) -> Json:
    return {name: value for name, value in asdict(outcome).items() if value}


def stored_outcome(fields: Json) -> Completion | ApiFault:
    if "counts" in fields:
        fields = {**fields, "counts": Counts(*fields["counts"])}
    return ApiFault(**fields) if "kind" in fields else Completion(**fields)
