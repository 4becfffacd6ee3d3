"""The versions of installed packages."""

from functools import cache


@cache
def installed_version(package: str = "mmd3") -> str:
    """A package's version. It is cached, since each look parses the whole description."""
    from importlib import metadata  # It is slow to import, and help does not need it.

    return metadata.version(package)
