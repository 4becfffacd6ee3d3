"""Threads that wait on the network, and decide nothing."""

from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Thread

from mmd3_assets.models.hosted.api import Api, Json
from mmd3_assets.models.hosted.chat import Attempt
from mmd3_assets.models.hosted.completion import Completion, read_completion
from mmd3_assets.models.hosted.faults import Fault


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
            try:
                reply = self._api.post("/chat/completions", body)
                outcome = read_completion(reply, self._api.address)
            except Exception as error:
                outcome = error
            self._outcomes.put((attempt, outcome))
