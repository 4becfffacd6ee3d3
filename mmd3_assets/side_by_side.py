"""Work that mostly waits goes on in threads, while this thread does the rest."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from threading import Event

from mmd3_assets.progress import LOGGER

_GLANCE_SECONDS = 0.2  # Waits are short, as a signal that another thread took does not end one.
_STOPS: ContextVar[tuple[Event, ...]] = ContextVar("stops", default=())


@dataclass
class Errand:
    title: str
    action: Callable[[], object]
    mostly_waits: bool
    group: str = ""  # Once one of a group has failed, no further one of it starts.
    has_started: bool = False
    error: Exception | None = None


def side_by_side(errands: Sequence[Errand], threads: int) -> None:
    """Each errand keeps its outcome. Those under way when one fails are paid for, so they go on."""
    stop, under_way = Event(), list[str]()

    def attempt(errand: Errand) -> None:
        if any(other.error for other in errands if other.group == errand.group):
            return
        errand.has_started = True
        under_way.append(errand.title)
        try:
            errand.action()
        except Exception as error:
            errand.error = error
        under_way.remove(errand.title)
        if errand.error and (others := ", ".join(under_way)):
            LOGGER.info("%s has failed. Its cause follows once %s has ended.", errand.title, others)

    def attempt_aside(errand: Errand) -> None:
        try:
            attempt(errand)
        except BaseException:  # Dagster may hand Ctrl-C to the run of any thread.
            stop.set()
            raise

    aside = [errand for errand in errands if errand.mostly_waits and len(errands) > 1]
    pool = ThreadPoolExecutor(max(threads, 1), "mmd3-errand")
    token = _STOPS.set((*_STOPS.get(), stop))
    try:
        futures = [pool.submit(copy_context().run, attempt_aside, one) for one in aside]
        for errand in errands:
            if not (aside and errand.mostly_waits):
                attempt(errand)
        while wait(futures, _GLANCE_SECONDS).not_done:
            heed_stop()
        for future in futures:
            future.result()
    finally:
        stop.set()
        _STOPS.reset(token)
        pool.shutdown(cancel_futures=True)


def raise_first(errands: Sequence[Errand]) -> None:
    for errand in errands:
        if errand.error:
            raise errand.error


def heed_stop() -> None:
    """Ctrl-C reaches the main thread alone, so an errand calls this wherever it waits."""
    if any(stop.is_set() for stop in _STOPS.get()):
        raise KeyboardInterrupt


def pause(seconds: float) -> None:
    until = time.monotonic() + seconds
    while (left := until - time.monotonic()) > 0:
        heed_stop()
        time.sleep(min(left, _GLANCE_SECONDS))
