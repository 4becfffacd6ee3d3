"""What mmd3 runs among: installed packages, their telemetry, and the folder for downloads."""

import os
from functools import cache
from pathlib import Path

_QUIET = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_VERBOSITY": "error",
    "TRANSFORMERS_VERBOSITY": "error",
    "DAGSTER_DISABLE_TELEMETRY": "1",
}


def quieten_libraries() -> None:
    """Turn off telemetry and chatter, before the libraries are imported. The user's values win."""
    for variable, value in _QUIET.items():
        os.environ.setdefault(variable, value)


@cache
def installed_version(package: str = "mmd3") -> str:
    """A package's version. It is cached, since each look parses the whole description."""
    from importlib import metadata  # It is slow to import, and help does not need it.

    return metadata.version(package)


def cache_folder() -> Path:
    """Where downloads are kept: once for each user, shared by all homes."""
    import pooch  # It is slow to import, and help does not need it.

    return Path(os.environ.get("MMD3_CACHE") or pooch.os_cache("mmd3")).expanduser()
