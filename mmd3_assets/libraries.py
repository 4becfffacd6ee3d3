"""No telemetry, and none of the libraries' chatter."""

import os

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
