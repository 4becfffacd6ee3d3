"""Long work reports its progress as log records, which a terminal or Dagster can show."""

import logging
from collections.abc import Callable
from typing import NamedTuple

LOGGER = logging.getLogger("mmd3_assets")


class Progress(NamedTuple):
    label: str
    done: int
    total: int


def reporter(label: str) -> Callable[[int, int], None]:
    def report(done: int, total: int) -> None:
        LOGGER.info(
            "%s: %d of %d", label, done, total, extra={"progress": Progress(label, done, total)}
        )

    return report


def progress_of(record: logging.LogRecord) -> Progress | None:
    return getattr(record, "progress", None)
