"""Dagster's UI and daemons, with the reports on the same port. `mmd3 ui` runs this as a process.

They share one workspace, so a reload reaches them all. No other file can be reached through the
route to the reports.
"""

import logging
import os
import signal
import sys
import threading
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import dagster as dg
import uvicorn
from dagster_webserver.app import create_app_from_workspace_process_context
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from mmd3_assets.audit.history import AUDITS
from mmd3_assets.corpora.catalogue import offered_corpora
from mmd3_assets.defs.links import REPORTS
from mmd3_assets.defs.runtime import internals
from mmd3_assets.defs.runtime.instance import OWN_CLASS, RELOAD_REQUEST, instance_folder
from mmd3_assets.defs.runtime.recovery import BEAT_SECONDS, repeating
from mmd3_assets.migration import open_store
from mmd3_assets.pipeline.audit_folder import REPORT
from mmd3_assets.settings_file import load_settings
from mmd3_assets.storage import Store
from mmd3_assets.storage.atomic import AnyPath, children, read_whole

_HEADERS = {
    # A report holds users' text, so it gets an origin of its own and cannot reach Dagster's API.
    "Content-Security-Policy": "sandbox allow-scripts allow-modals allow-popups",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}

_DEFINITIONS = "mmd3_assets.definitions"
_LEVEL = "WARNING"
# A run prints its every event unless the instance has a level. Its own log still keeps them.
_OVERRIDES = {"python_logs": {"python_log_level": "INFO"}, **OWN_CLASS}
_HEARTBEAT_SECONDS, _ERRORS_SHOWN_SECONDS = 30, 300  # As in dagster-daemon.
_BACKFILL_SECONDS = 2


def report_route(store: Store) -> Route:
    def answer(request: Request) -> Response:
        path = _reports(store).get(request.path_params["name"])
        if path is None or not path.is_file():
            return PlainTextResponse("There is no such report. Materialize it first.", 404)
        return HTMLResponse(read_whole(path), headers=_HEADERS)

    return Route(f"{REPORTS}/{{name:path}}", answer)


def _reports(store: Store) -> dict[str, AnyPath]:
    """The reports by name. A request only picks from these, and never becomes part of a path."""
    pages = {page.name: page for page in children(store.file("reports")) if page.suffix == ".html"}
    audits = {
        f"{AUDITS}/{audit.name}.html": audit / REPORT for audit in children(store.file(AUDITS))
    }
    return pages | audits


def serve(host: str, port: int, shutdown_pipe: int) -> None:
    """Serve the UI and run the daemons until the pipe closes."""
    logging.basicConfig(level=_LEVEL, format="%(asctime)s %(name)s: %(message)s")
    logging.getLogger().handlers[0].setLevel(_LEVEL)
    settings = load_settings()
    folder = instance_folder(settings)
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        threading.Thread(target=_interrupt_on, args=(shutdown_pipe,), daemon=True).start()
        ref = internals.InstanceRef.from_dir(str(folder), overrides=_OVERRIDES)
        instance = stack.enter_context(dg.DagsterInstance.from_ref(ref))
        target = internals.ModuleTarget(_DEFINITIONS, None, str(Path.cwd()), None)
        workspace = internals.WorkspaceProcessContext(
            instance, target, dg.__version__, code_server_log_level=_LEVEL
        )
        app = create_app_from_workspace_process_context(stack.enter_context(workspace))
        app.router.routes.insert(0, report_route(open_store(settings.store_location)))
        stack.enter_context(_daemons(workspace))
        stack.enter_context(repeating(lambda: _reload_if_mended(workspace), BEAT_SECONDS))
        stack.enter_context(repeating(lambda: _reload_if_asked(workspace, folder), 1))
        uvicorn.run(app, host=host, port=port, log_level="critical", timeout_graceful_shutdown=1)


class _ShortWaitEvent(threading.Event):
    """Cuts short the 30 seconds between two layers of a backfill, which no setting changes."""

    def wait(self, timeout: float | None = None) -> bool:
        return super().wait(min(timeout or 0, _BACKFILL_SECONDS))


@contextmanager
def _daemons(workspace: internals.WorkspaceProcessContext) -> Iterator[None]:
    name = str(uuid.uuid4())
    with ExitStack() as stack:
        for daemon in internals.create_daemons_from_instance(workspace.instance):
            stop = _ShortWaitEvent() if daemon.daemon_type() == "BACKFILL" else threading.Event()
            arguments = (workspace, name, stop, _HEARTBEAT_SECONDS, _ERRORS_SHOWN_SECONDS)
            threading.Thread(target=daemon.run_daemon_loop, args=arguments, daemon=True).start()
            stack.callback(stop.set)
        yield


def _interrupt_on(pipe: int) -> None:
    """Stop when the command ends in any way, or a killed one would leave its sensors spending."""
    os.read(pipe, 1)
    os.kill(os.getpid(), signal.SIGINT)


def _reload_if_asked(workspace: internals.WorkspaceProcessContext, folder: Path) -> None:
    if (folder / RELOAD_REQUEST).exists():
        workspace.reload_code_location(_DEFINITIONS)
        (folder / RELOAD_REQUEST).unlink()


def _reload_if_mended(workspace: internals.WorkspaceProcessContext) -> None:
    """Reload a location that failed to load or has died. No sensor runs there to ask for that."""
    try:
        location: Any = workspace.create_request_context().get_code_location(_DEFINITIONS)
        location.client.ping("")
    except dg.DagsterError:
        settings = load_settings()
        offered_corpora(settings, open_store(settings.store_location))
        workspace.reload_code_location(_DEFINITIONS)


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
