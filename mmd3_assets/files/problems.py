"""Why a file cannot be read, and the words that messages about files share."""

from collections.abc import Collection
from itertools import islice

MAX_BYTES = 2**30
MAX_ROWS = 10_000_000


class FileProblem(Exception):
    """Raised by the format readers; `read_table` adds the file's name."""

    def __init__(self, cause: str, row: int | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.row = row


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise FileProblem(
            f"it holds more than the limit of {MAX_BYTES // 2**20:,} MiB. "
            "Leave out unused columns, or split it."
        )


def check_rows(count: int) -> None:
    if count > MAX_ROWS:
        raise FileProblem(f"it has more than the limit of {MAX_ROWS:,} rows. Split it.")


def shown(value: str, longest: int = 60) -> str:
    """A user's value in a message: quoted, short, on one line and without control characters."""
    return repr(value if len(value) <= longest else value[:longest] + "...")


def listed(names: Collection[object], most: int = 8) -> str:
    first = ", ".join(map(str, islice(names, most)))
    return first if len(names) <= most else f"{first} and {len(names) - most:,} more"
