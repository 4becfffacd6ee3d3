"""A command at work says so, since between two of its runs the instance looks idle."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout


@contextmanager
def command_at_work(home: Path) -> Iterator[None]:
    """Hold a lock file in the home. The system releases it however the process ends."""
    path = home / "commands" / f"{uuid.uuid4().hex}.lock"
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(path):
            yield
    finally:
        path.unlink(missing_ok=True)


def is_command_at_work(home: Path) -> bool:
    for path in (home / "commands").glob("*.lock"):
        try:
            with FileLock(path, timeout=0):
                continue
        except Timeout:
            return True
    return False
