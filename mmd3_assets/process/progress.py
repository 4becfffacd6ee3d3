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
    suffix = LABEL_SUFFIX.get()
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
