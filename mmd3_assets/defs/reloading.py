"""Ask `dagster dev` to load the definitions again, as the button in its UI does."""

import threading
from contextlib import suppress

import dagster as dg
from dagster._core.errors import DagsterUserCodeUnreachableError
from dagster._core.remote_origin import GrpcServerCodeLocationOrigin

_SECONDS_TO_RELOAD = 180
_ASKED = threading.Lock()  # Never released: a reload replaces this process.


def ask_for_reload(context: dg.SensorEvaluationContext) -> None:
    """In the background, since the server that is replaced is the one that runs this tick."""
    origin = context.code_location_origin
    if isinstance(origin, GrpcServerCodeLocationOrigin) and _ASKED.acquire(blocking=False):
        threading.Thread(target=_ask, args=(origin,), daemon=True).start()


def _ask(origin: GrpcServerCodeLocationOrigin) -> None:
    with suppress(DagsterUserCodeUnreachableError):
        origin.create_client().reload_code(timeout=_SECONDS_TO_RELOAD)
