"""Ctrl-C and SIGTERM, and how they reach work that goes on in threads.

A signal is remembered, even one that Dagster or a library swallows. Work that mostly waits goes on
side by side in threads, while this thread does the rest.
"""

import logging
import signal
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import cache
from threading import Event

from mmd3_assets.process.progress import LOGGER

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_GLANCE_SECONDS = 0.2  # Waits are short, as a signal that another thread took does not end one.
_STOPS: ContextVar[tuple[Event, ...]] = ContextVar("stops", default=())


@dataclass
class Job:
    """A piece of work for `side_by_side`, and how it went."""

    title: str
    action: Callable[[], object]
    mostly_waits: bool
    group: str = ""  # Once one of a group has failed, no further one of it starts.
    has_started: bool = False
    error: Exception | None = None


@contextmanager
def listening() -> Iterator[None]:
    """Make both signals raise KeyboardInterrupt, and remember them. It is for a main function."""
    forget()
    handlers = {n: signal.signal(n, signal.default_int_handler) for n in _STOP_SIGNALS}
    # Python writes each signal's number here, whichever handler is in place at the time.
    wakeup = signal.set_wakeup_fd(_sockets()[1].fileno(), warn_on_full_buffer=False)
    if logging.lastResort:  # It prints what libraries log.
        logging.lastResort.addFilter(_is_news)
    try:
        yield
    finally:
        signal.set_wakeup_fd(wakeup)
        for number, handler in handlers.items():
            # While the process winds down after one signal, a second ends it with no traceback.
            signal.signal(number, signal.SIG_DFL if was_interrupted() else handler)


@contextmanager
def keeping_handlers() -> Iterator[None]:
    """Put back a caller's handler of SIGTERM. Dagster leaves Ctrl-C's, which may ignore it."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        with suppress(ValueError, TypeError):  # Outside the main thread, nothing was changed.
            signal.signal(signal.SIGTERM, handler)


def was_interrupted() -> bool:
    try:
        return any(number in _STOP_SIGNALS for number in _sockets()[0].recv(4096, socket.MSG_PEEK))
    except BlockingIOError:
        return False


def forget() -> None:
    with suppress(BlockingIOError):
        _sockets()[0].recv(4096)


def side_by_side(jobs: Sequence[Job], threads: int) -> None:
    """Do the jobs, with those that mostly wait in threads. Each job keeps its own error.

    Those under way when one fails are paid for, so they go on.
    """
    stop = Event()
    under_way: list[str] = []

    def attempt(job: Job) -> None:
        if any(other.error for other in jobs if other.group == job.group):
            return
        job.has_started = True
        under_way.append(job.title)
        try:
            job.action()
        except Exception as error:
            job.error = error
        under_way.remove(job.title)
        others = ", ".join(under_way)
        if job.error and others:
            LOGGER.info("%s has failed. Its cause follows once %s has ended.", job.title, others)

    def attempt_aside(job: Job) -> None:
        try:
            attempt(job)
        except BaseException:  # Dagster may hand Ctrl-C to the run of any thread.
            stop.set()
            raise

    aside = [job for job in jobs if job.mostly_waits and len(jobs) > 1]
    pool = ThreadPoolExecutor(max(threads, 1), "mmd3-job")
    token = _STOPS.set((*_STOPS.get(), stop))
    try:
        futures = [pool.submit(copy_context().run, attempt_aside, job) for job in aside]
        for job in jobs:
            if not (aside and job.mostly_waits):
                attempt(job)
        while wait(futures, _GLANCE_SECONDS).not_done:
            heed_stop()
        for future in futures:
            future.result()
    finally:
        stop.set()
        _STOPS.reset(token)
        pool.shutdown(cancel_futures=True)


def raise_first(jobs: Sequence[Job]) -> None:
    for job in jobs:
        if job.error:
            raise job.error


def heed_stop() -> None:
    """Raise KeyboardInterrupt in a job's thread after Ctrl-C. A job calls it wherever it waits."""
    if any(stop.is_set() for stop in _STOPS.get()):
        raise KeyboardInterrupt


def pause(seconds: float) -> None:
    until = time.monotonic() + seconds
    while (left := until - time.monotonic()) > 0:
        heed_stop()
        time.sleep(min(left, _GLANCE_SECONDS))


def _is_news(record: logging.LogRecord) -> bool:
    """False for the traceback that a library logs when the signal meets it in its clean-up."""
    return not (record.exc_info and was_interrupted())


@cache
def _sockets() -> tuple[socket.socket, socket.socket]:
    pair = socket.socketpair()
    for end in pair:
        end.settimeout(0)
    return pair
