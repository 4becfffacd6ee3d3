"""Remember a Ctrl-C or SIGTERM, even one that Dagster or a library swallows."""

import signal
import socket
from contextlib import suppress
from functools import cache

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def listen() -> None:
    """Make both signals raise KeyboardInterrupt. Only a program's main function calls this."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    # Python writes each signal's number here, whichever handler is in place at the time.
    signal.set_wakeup_fd(_sockets()[1].fileno(), warn_on_full_buffer=False)


def was_interrupted() -> bool:
    try:
        return any(number in STOP_SIGNALS for number in _sockets()[0].recv(4096, socket.MSG_PEEK))
    except BlockingIOError:
        return False


def forget() -> None:
    with suppress(BlockingIOError):
        _sockets()[0].recv(4096)


@cache
def _sockets() -> tuple[socket.socket, socket.socket]:
    pair = socket.socketpair()
    for end in pair:
        end.settimeout(0)
    return pair
