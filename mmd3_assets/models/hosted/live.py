"""Ask many requests at once. Each thread sees one request through to its reply."""

import logging
import random
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextvars import copy_context
from queue import Empty, SimpleQueue
from threading import Condition, Event, Lock, Thread

from mmd3_assets.models.asking import Arrivals, Reply, Request, timed
from mmd3_assets.models.hosted.api import Api, Json
from mmd3_assets.models.hosted.chat import Chat, ChatAttempt
from mmd3_assets.models.hosted.completions import Completion, read_completion
from mmd3_assets.models.hosted.faults import ApiFault
from mmd3_assets.models.hosted.ledger import Ledger, Reservations
from mmd3_assets.models.hosted.pacing import Pacer
from mmd3_assets.models.hosted.retries import retrying
from mmd3_assets.process.interrupts import heed_stop

logger = logging.getLogger(__name__)

_PROBE_SECONDS = 5  # How long the first request goes alone, to meet a bad key or parameter once.
_TRIES_IF_NEVER_REACHED = 3
_FEWEST_FAILURES_TO_STOP = 8
_LONGEST_SLEEP_SECONDS = 0.5
_NOTABLE_WAIT_SECONDS = 5


class _Stopped(Exception):
    """The work has ended, so this request is not sent."""


class LiveAsking:
    def __init__(
        self, api: Api, chat: Chat, pacer: Pacer, ledger: Ledger, requests: Sequence[Request]
    ) -> None:
        self._api = api
        self._chat = chat
        self._pacer = pacer
        self._ledger = ledger
        self._reservations = Reservations(ledger, chat.version.name)
        self._fresh = deque(ChatAttempt(position, r) for position, r in enumerate(requests))
        self._unanswered = len(requests)
        self._completions = self._failures_in_a_row = 0
        self._limit = ""  # The budget that the next request does not fit in.
        self._error: Exception | None = None
        self._is_abandoned = False
        self._state = Condition()  # Guards all of the above, and is not held during a call.
        self._turn = Lock()  # So that one thread at a time waits for the rate limit or the budget.
        self._probed = Event()
        self._stopping = Event()
        # None says that a thread has ended.
        self._replies: SimpleQueue[tuple[int, Reply] | None] = SimpleQueue()

    def arrivals(self) -> Iterator[Arrivals]:
        """Replies as they come. An error waits for the requests in flight, which are paid for."""
        working = min(self._api.endpoint.concurrency, len(self._fresh))
        try:
            # Daemons, because an executor would make Ctrl-C wait for every reply in flight.
            for number in range(working):
                work = (self._work, number)  # In this context, which says whose log it is.
                Thread(
                    target=copy_context().run, args=work, name="mmd3-hosted", daemon=True
                ).start()
            while working:
                heed_stop()
                ready = self._receive()
                working -= ready.count(None)
                replies = list(filter(None, ready))
                if replies:
                    yield replies
        finally:
            with self._state:
                self._is_abandoned = True
                self._stop()
                self._reservations.close()
        if self._error:
            raise self._error
        if self._limit:
            raise self._ledger.reached(self._limit, self._unanswered)

    def _receive(self) -> list[tuple[int, Reply] | None]:
        try:  # The wait is short, as a signal that another thread took does not end it.
            first = self._replies.get(timeout=_LONGEST_SLEEP_SECONDS)
        except Empty:
            return []
        return [first, *(self._replies.get() for _ in range(self._replies.qsize()))]

    def _work(self, number: int) -> None:
        """Answer request after request.

        One that backs off keeps its thread, so a struggling server gets fewer.
        """
        try:
            self._probed.wait(_PROBE_SECONDS if number else 0)
            while attempt := self._take():
                reply = None
                while reply is None:
                    reply = self._judge(attempt, self._call_patiently(attempt))
                self._replies.put((attempt.position, timed(reply, attempt.seconds)))
                self._probed.set()
        except Exception as error:
            self._stop(None if isinstance(error, _Stopped) else error)
        finally:
            self._replies.put(None)

    def _take(self) -> ChatAttempt | None:
        with self._state:
            return self._fresh.popleft() if self._fresh else None

    def _call_patiently(self, attempt: ChatAttempt) -> Completion | ApiFault:
        endpoint = self._api.endpoint
        retrier = retrying(endpoint, self._stopping.wait, gives_up=self._is_never_reached)
        while True:
            completions = self._completions
            try:
                return retrier(self._call, attempt)
            except ApiFault as fault:
                # While others get through, being throttled says nothing against this request.
                is_throttled = fault.kind == "throttled" and fault.may_pass
                if not (is_throttled and endpoint.retries and self._completions > completions):
                    return fault

    def _is_never_reached(self, fault: ApiFault, tries: int) -> bool:
        is_unreached = fault.kind == "unreachable" and not self._completions
        return is_unreached and tries >= _TRIES_IF_NEVER_REACHED

    def _call(self, attempt: ChatAttempt) -> Completion:
        body = self._wait_for_turn(attempt)
        started = time.monotonic()
        try:
            outcome = read_completion(self._api.post("/chat/completions", body), self._api.address)
        except ApiFault as fault:
            outcome = fault
        attempt.seconds = time.monotonic() - started
        self._settle(attempt, outcome)
        if isinstance(outcome, ApiFault):
            raise outcome
        return outcome

    def _wait_for_turn(self, attempt: ChatAttempt) -> Json:
        """The call's body, once the rate limit and the budget let it go."""
        with self._turn, self._state:
            while not self._stopping.is_set():
                wait = self._pacer.next_at - time.monotonic()
                if wait > 0:
                    self._state.wait(wait)
                    continue
                body = self._chat.prepare(attempt)
                tokens = self._chat.worst_case(attempt).tokens
                if not self._pacer.take_turn(time.monotonic(), tokens):
                    continue
                worst_case = self._chat.worst_case(attempt, company=self._reservations.in_flight)
                limit = self._reservations.reserve(attempt.position, worst_case)
                if not limit:
                    return body
                if self._reservations.in_flight:
                    self._state.wait()  # Their replies will free some of the budget.
                elif self._reservations.may_be_freed(worst_case):
                    # At random, or two that wait would keep refusing each other.
                    self._state.wait(random.uniform(0.1, 1) * _LONGEST_SLEEP_SECONDS)
                else:
                    self._limit = limit
                    self._stop()
        raise _Stopped

    def _settle(self, attempt: ChatAttempt, outcome: Completion | ApiFault) -> None:
        with self._state:
            if self._is_abandoned:
                raise _Stopped
            self._reservations.settle(attempt.position, self._chat.charge(attempt, outcome))
            self._state.notify()
            if isinstance(outcome, Completion):
                self._completions += 1
                self._failures_in_a_row = 0
            elif outcome.may_pass and outcome.retry_after:
                asked = outcome.retry_after
                now = time.monotonic()
                if asked >= _NOTABLE_WAIT_SECONDS and self._pacer.next_at <= now:
                    logger.warning("Waiting %.0f s, as asked (%s)", asked, outcome.message)
                self._pacer.hold_back(now, asked)

    def _judge(self, attempt: ChatAttempt, outcome: Completion | ApiFault) -> Reply | None:
        with self._state:
            reply = self._chat.judge(attempt, outcome)
            if not reply:
                return None
            self._unanswered -= 1
            if isinstance(outcome, ApiFault) and reply.status == "failed":
                if outcome.kind not in ("too_long", "too_large"):
                    self._failures_in_a_row += 1
                most = max(_FEWEST_FAILURES_TO_STOP, self._api.endpoint.concurrency)
                if self._failures_in_a_row >= most and self._fresh:
                    self._stop(outcome.stop(self._api.address))
            return reply

    def _stop(self, error: Exception | None = None) -> None:
        with self._state:
            self._error = self._error or error
            self._stopping.set()
            self._probed.set()
            self._state.notify()
