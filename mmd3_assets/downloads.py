"""The folder for downloads."""

import os
from pathlib import Path


def cache_folder() -> Path:
    """Where downloads are kept: once for each user, shared by all homes."""
    import pooch  # It is slow to import, and help does not need it.

    return Path(os.environ.get("MMD3_CACHE") or pooch.os_cache("mmd3")).expanduser()
