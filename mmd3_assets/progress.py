"""Long work reports its progress as log records, which a terminal or Dagster can show."""

import logging
import re
from collections.abc import Callable
from contextvars import ContextVar
from typing import NamedTuple

LOGGER = logging.getLogger("mmd3_assets")
# Tells one model's bars apart while it answers several corpora at once.
LABEL_SUFFIX: ContextVar[str] = ContextVar("label suffix", default="")


class Progress(NamedTuple):
    label: str
    done: int
    total: int


def reporter(label: str) -> Callable[[int, int], None]:
    label += "" if label.endswith(suffix := LABEL_SUFFIX.get()) else suffix

    def report(done: int, total: int) -> None:
        LOGGER.info(
            "%s: %d of %d", label, done, total, extra={"progress": Progress(label, done, total)}
        )

    return report


def relay(level: int, message: str) -> None:
    """Log what another process has logged, of which only the text was kept."""
    if found := re.fullmatch(r"(.+): (\d+) of (\d+)", message):
        reporter(found[1])(int(found[2]), int(found[3]))
    else:
        LOGGER.log(level, "%s", message)


def progress_of(record: logging.LogRecord) -> Progress | None:
    return getattr(record, "progress", None)
