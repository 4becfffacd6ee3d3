"""Where downloads are kept: once for each user, shared by all homes."""

import os
from pathlib import Path

import pooch


def cache_folder() -> Path:
    return Path(os.environ.get("MMD3_CACHE") or pooch.os_cache("mmd3")).expanduser()
