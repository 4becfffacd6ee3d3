"""Long work reports its progress as log records, which a terminal or Dagster can show."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

LOGGER = logging.getLogger("mmd3_assets")
_SUFFIX: ContextVar[str] = ContextVar("label suffix", default="")


class Progress(NamedTuple):
    label: str
    done: int
    total: int


@contextmanager
def noting(place: str, remark: str = "") -> Iterator[None]:
    """Add to the label of each bar: the corpus, where there are several, and how things stand."""
    token = _SUFFIX.set(f"{place} ({remark})" if remark else place)
    try:
        yield
    finally:
        _SUFFIX.reset(token)


def reporter(label: str) -> Callable[[int, int], None]:
    suffix = _SUFFIX.get()
    if not label.endswith(suffix):
        label += suffix

    def report(done: int, total: int) -> None:
        LOGGER.info(
            "%s: %d of %d", label, done, total, extra={"progress": Progress(label, done, total)}
        )

    return report


def relay(level: int, message: str) -> None:
    """Log what another process has logged, of which only the text was kept."""
    progress = re.fullmatch(r"(.+): (\d+) of (\d+)", message)
    if progress:
        label, done, total = progress.groups()
        reporter(label)(int(done), int(total))
    else:
        LOGGER.log(level, "%s", message)


def progress_of(record: logging.LogRecord) -> Progress | None:
    return getattr(record, "progress", None)
