"""Remember a Ctrl-C or SIGTERM, even one that Dagster or a library swallows."""

import logging
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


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


def _is_news(record: logging.LogRecord) -> bool:
    """False for the traceback that a library logs when the signal meets it in its clean-up."""
    return not (record.exc_info and was_interrupted())


@cache
def _sockets() -> tuple[socket.socket, socket.socket]:
    pair = socket.socketpair()
    for end in pair:
        end.settimeout(0)
    return pair
