"""Ask many requests at once. One thread schedules them all, so nothing needs a lock."""

import heapq
import logging
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Thread

from mmd3_assets.errors import Mmd3Error
from mmd3_assets.models.asking import Arrivals, Reply, Request, timed
from mmd3_assets.models.hosted.api import Api, Json
from mmd3_assets.models.hosted.chat import Attempt, Chat
from mmd3_assets.models.hosted.ledger import Ledger, Tab
from mmd3_assets.models.hosted.outcomes import Completion, Fault, read_completion
from mmd3_assets.settings.hosted import Endpoint

logger = logging.getLogger(__name__)

_PROBE_SECONDS = 5  # How long the first request goes alone, to meet a bad key or parameter once.
_RETRIES_IF_NEVER_REACHED = 2
_FEWEST_FAILURES_TO_STOP = 8
_LONGEST_SLEEP_SECONDS = 0.5
_NOTABLE_WAIT_SECONDS = 5


class Workers:
    """Daemon threads, because an executor would make Ctrl-C wait for every reply in flight."""

    def __init__(self, api: Api) -> None:
        self.in_flight = 0
        self._api = api
        self._threads = 0
        self._calls: SimpleQueue[tuple[Attempt, Json] | None] = SimpleQueue()
        self._outcomes: SimpleQueue[tuple[Attempt, Completion | Exception]] = SimpleQueue()

    def send(self, attempt: Attempt, body: Json) -> None:
        self.in_flight += 1
        self._calls.put((attempt, body))
        if self._threads < self.in_flight:
            self._threads += 1
            Thread(target=self._work, name="mmd3-hosted", daemon=True).start()

    def receive(self, timeout: float) -> list[tuple[Attempt, Completion | Fault]]:
        """Every outcome that is ready, after waiting this long at most for the first."""
        ready: list[tuple[Attempt, Completion | Fault]] = []
        with suppress(Empty):
            while True:
                attempt, outcome = self._outcomes.get(timeout=0 if ready else timeout)
                self.in_flight -= 1
                if not isinstance(outcome, Completion | Fault):
                    raise outcome
                ready.append((attempt, outcome))
        return ready

    def dismiss(self) -> None:
        for _ in range(self._threads):
            self._calls.put(None)

    def _work(self) -> None:
        while call := self._calls.get():
            attempt, body = call
            outcome: Completion | Exception
            started = time.monotonic()
            try:
                reply = self._api.post("/chat/completions", body)
                outcome = read_completion(reply, self._api.address)
            except Exception as error:
                outcome = error
            attempt.seconds = time.monotonic() - started
            self._outcomes.put((attempt, outcome))


class Pacer:
    """Spaces requests evenly, as servers enforce a minute's limit over shorter spans too."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._requests_per_minute = endpoint.requests_per_minute
        self._tokens_per_minute = endpoint.tokens_per_minute
        self.next_at = 0.0

    def sent(self, now: float, tokens: int) -> None:
        shares = ((1, self._requests_per_minute), (tokens, self._tokens_per_minute))
        self.pause_until(now + max(60 * count / limit if limit else 0 for count, limit in shares))

    def pause_until(self, moment: float) -> None:
        self.next_at = max(self.next_at, moment)


class LiveAsking:
    def __init__(
        self, api: Api, chat: Chat, pacer: Pacer, ledger: Ledger, requests: Sequence[Request]
    ) -> None:
        self._api, self._chat, self._pacer, self._ledger = api, chat, pacer, ledger
        self._tab = Tab(ledger, chat.version.name)
        self._workers = Workers(api)
        self._fresh = deque(Attempt(position, r) for position, r in enumerate(requests))
        self._again: list[tuple[float, int, Attempt]] = []  # A heap, by when each is due.
        self._probe_until = time.monotonic() + _PROBE_SECONDS
        self._completions = 0
        self._completions_when_throttled: dict[int, int] = {}
        self._failures_in_a_row = 0
        self._limit = ""  # The budget that the next request does not fit in.
        self._stop: Mmd3Error | None = None

    def arrivals(self) -> Iterator[Arrivals]:
        """Before it raises, it waits for the requests in flight, which are paid for."""
        try:
            wait = self._send_what_is_due()
            while self._workers.in_flight or self._has_work():
                outcomes = self._workers.receive(wait)
                replies = [(a.position, r) for a, o in outcomes if (r := self._settle(a, o))]
                wait = self._send_what_is_due()
                if replies:
                    yield replies
        finally:
            self._workers.dismiss()
            self._tab.close()
        if self._stop:
            raise self._stop
        if self._limit:
            raise self._ledger.reached(self._limit, len(self._fresh) + len(self._again))

    def _has_work(self) -> bool:
        return bool(self._fresh or self._again) and not self._stop and not self._limit

    def _send_what_is_due(self) -> float:
        """Returns how long it is until more may be due."""
        self._limit = ""
        while self._has_work():
            now = time.monotonic()
            due, attempt = self._next(now)
            wait = max(due, self._pacer.next_at) - now
            if attempt is None or wait > 0:
                return min(wait, _LONGEST_SLEEP_SECONDS)
            body = self._chat.prepare(attempt)
            worst_case = self._chat.worst_case(attempt)
            self._limit = self._tab.reserve(attempt.position, worst_case)
            if not self._limit:
                self._take(attempt)
                self._pacer.sent(now, worst_case.tokens)
                self._workers.send(attempt, body)
        return _LONGEST_SLEEP_SECONDS

    def _next(self, now: float) -> tuple[float, Attempt | None]:
        # A request that backs off keeps its slot, so a struggling server gets fewer.
        slots = 1 if now < self._probe_until else self._api.endpoint.concurrency
        may_start = self._fresh and self._workers.in_flight + len(self._again) < slots
        if self._again and (self._again[0][0] <= now or not may_start):
            return self._again[0][0], self._again[0][2]
        return (now, self._fresh[0]) if may_start else (float("inf"), None)

    def _take(self, attempt: Attempt) -> None:
        if self._fresh and self._fresh[0] is attempt:
            self._fresh.popleft()
        else:
            heapq.heappop(self._again)

    def _settle(self, attempt: Attempt, outcome: Completion | Fault) -> Reply | None:
        self._tab.settle(attempt.position, self._chat.charge(attempt, outcome))
        wait, retries = 0.0, self._api.endpoint.retries
        if isinstance(outcome, Completion):
            self._completions += 1
            self._failures_in_a_row = 0
        elif outcome.may_pass:
            wait = self._back_off(attempt, outcome)
            if outcome.kind == "unreachable" and not self._completions:
                retries = min(retries, _RETRIES_IF_NEVER_REACHED)
        try:
            reply = self._chat.judge(attempt, outcome, retries)
        except Mmd3Error as error:
            self._stop = self._stop or error
            return None
        if reply is None:
            heapq.heappush(self._again, (time.monotonic() + wait, attempt.position, attempt))
            return None
        self._probe_until = 0
        if isinstance(outcome, Fault) and reply.status == "failed":
            self._count_failure(outcome)
        return timed(reply, attempt.seconds)

    def _back_off(self, attempt: Attempt, fault: Fault) -> float:
        wait = fault.wait(self._api.endpoint.backoff_seconds, attempt.faults)
        if fault.retry_after:  # The server's limit is on the account, not on this request.
            now = time.monotonic()
            if fault.retry_after >= _NOTABLE_WAIT_SECONDS and self._pacer.next_at <= now:
                logger.warning("Waiting %.0f s, as asked (%s)", fault.retry_after, fault.message)
            self._pacer.pause_until(now + fault.retry_after)
        if fault.kind == "throttled":
            # While others get through, being throttled says nothing against this request.
            before = self._completions_when_throttled.get(attempt.position, self._completions)
            if self._completions > before:
                attempt.faults -= 1
            self._completions_when_throttled[attempt.position] = self._completions
        return wait

    def _count_failure(self, fault: Fault) -> None:
        if fault.kind != "too_long":
            self._failures_in_a_row += 1
        most = max(_FEWEST_FAILURES_TO_STOP, self._api.endpoint.concurrency)
        if self._failures_in_a_row >= most and self._fresh:
            self._stop = self._stop or fault.stop(self._api.address)
