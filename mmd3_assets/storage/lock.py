"""A lock on a whole store, which a killed holder does not keep.

In a folder it is the system's file lock. Object storage has none, so there it is a row of numbered
leases, of which the last one counts. Only one process can create the next, and it may try once
the last is released or has not been renewed for a while. No clocks are compared between hosts.
"""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from filelock import FileLock
from upath import UPath

from mmd3_assets.storage.atomic import AnyPath, children, content_of, write_atomically

_LEASE_SECONDS = 30.0
_RENEWALS_IN_A_LEASE = 10
_POLL_SECONDS = 0.5
_RELEASED = b"released"


def only_one_process(root: AnyPath, purpose: str = "") -> AbstractContextManager[object]:
    """The store's lock, or a further one that only the holders of that `purpose` wait for."""
    ending = f"-{purpose}" if purpose else ""
    if isinstance(root, Path):
        return FileLock(root / f".lock{ending}")
    return _leased(root / f"leases{ending}")


@contextmanager
def _leased(folder: UPath) -> Iterator[None]:
    lease = _next_lease(folder)
    finished = threading.Event()
    renewing = threading.Thread(target=_renew, args=(lease, finished), daemon=True)
    renewing.start()
    try:
        yield
    finally:
        finished.set()
        renewing.join()
        with suppress(OSError):  # Then it runs out.
            write_atomically(lease, _RELEASED)


def _next_lease(folder: UPath) -> UPath:
    number = len(children(folder))
    while True:
        if number:
            _wait_for_end(folder / str(number - 1))
        lease = folder / str(number)
        if _create(lease):
            return lease
        number += 1


def _wait_for_end(lease: UPath) -> None:
    content = content_of(lease)
    renewed_at = time.monotonic()
    while content != _RELEASED and time.monotonic() - renewed_at < _LEASE_SECONDS:
        time.sleep(_POLL_SECONDS)
        latest = content_of(lease)
        if latest != content:
            content = latest
            renewed_at = time.monotonic()


def _create(lease: UPath) -> bool:
    """False if another process was first."""
    try:
        lease.fs.pipe_file(lease.path, uuid.uuid4().bytes, mode="create")
    except OSError:
        # Servers differ in how they refuse, and S3 may do so before the other's write has ended.
        time.sleep(_POLL_SECONDS)
        if content_of(lease) is None:
            raise
        return False
    return True


def _renew(lease: UPath, finished: threading.Event) -> None:
    while not finished.wait(_LEASE_SECONDS / _RENEWALS_IN_A_LEASE):
        with suppress(Exception):  # The network may be back for the next renewal.
            write_atomically(lease, uuid.uuid4().bytes)
