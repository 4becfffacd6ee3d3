"""One line of `mmd3 doctor`."""

from typing import Literal, NamedTuple

from mmd3_assets.errors import Mmd3Error


class Sign(NamedTuple):
    """One line that `mmd3 doctor` prints."""

    status: Literal["ok", "note", "fix"]
    text: str


def fault(error: Exception) -> Sign:
    """The line for an error. Another library's message is left out: it may quote a password."""
    if isinstance(error, Mmd3Error):
        return Sign("fix", str(error))
    cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) else ""
    return Sign("fix", f"It cannot be examined ({cause or type(error).__name__}).")
