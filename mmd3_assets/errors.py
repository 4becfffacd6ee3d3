"""The two ways in which mmd3 stops, each with one message for the user."""

import errno


class Mmd3Error(Exception):
    """A failure whose message is complete, so no traceback is shown."""

    exit_code = 1


class InputError(Mmd3Error):
    """Bad input or settings. The message names the file, the row and the cause."""

    exit_code = 2


class MissingColumns(InputError):
    """A file lacks these required columns. It may yet be a table of another kind."""

    def __init__(self, message: str, names: tuple[str, ...]) -> None:
        super().__init__(message)
        self.names = names


class WorkError(Mmd3Error):
    """The work stopped. What had finished is kept, and the message says how to resume."""


class DamagedStore(WorkError):
    """Stored data is lost or damaged, so no verdict is given, not even on a part of a suite."""


def is_disk_fault(error: OSError) -> bool:
    """Whether the disk is full or failing, as against a path that was badly chosen."""
    return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)


def storage_error(error: OSError) -> WorkError:
    where = f"{error.filename}: " if error.filename else ""
    return WorkError(
        f"{where}{error.strerror or error}. What had finished is kept: "
        "put that right and run the same command again."
    )
