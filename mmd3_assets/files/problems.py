"""Why a file cannot be read, and the limits on its size."""

MAX_BYTES = 2**30
MAX_ROWS = 10_000_000


class FileProblem(Exception):
    """A fault that a format reader finds. `read_table` adds the file's name."""

    def __init__(self, cause: str, row: int | None = None, missing: tuple[str, ...] = ()) -> None:
        super().__init__(cause)
        self.cause = cause
        self.row = row
        self.missing = missing  # Required columns.


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        limit = f"the limit of {MAX_BYTES // 2**20:,} MiB"
        raise FileProblem(f"it holds more than {limit}. Leave out unused columns, or split it.")


def check_rows(count: int) -> None:
    if count > MAX_ROWS:
        raise FileProblem(f"it has more than the limit of {MAX_ROWS:,} rows. Split it.")
