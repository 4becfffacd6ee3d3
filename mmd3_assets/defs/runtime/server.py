"""What `dagster dev` starts, with the reports beside the UI. `mmd3 ui` runs it as a process."""

import json
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import dagster as dg
import uvicorn
from dagster._cli.proxy_server_manager import ProxyServerManager
from dagster._core.instance.ref import InstanceRef
from dagster._core.workspace.context import WorkspaceProcessContext
from dagster._core.workspace.load_target import ModuleTarget, WorkspaceFileTarget
from dagster._utils.log import configure_loggers
from dagster_shared.ipc import (
    get_ipc_shutdown_pipe,
    open_ipc_subprocess,
    send_ipc_shutdown_message,
)
from dagster_webserver.app import create_app_from_workspace_process_context

from mmd3_assets.corpora.catalogue import offered_corpora
from mmd3_assets.defs.runtime.instance import instance_folder
from mmd3_assets.defs.runtime.recovery import BEAT_SECONDS, repeating
from mmd3_assets.defs.runtime.report_routes import report_route
from mmd3_assets.settings.loading import load_settings
from mmd3_assets.storage import Store

_DEFINITIONS, _DAEMON = "mmd3_assets.definitions", "mmd3_assets.defs.runtime.daemon"
_LEVEL = "WARNING"
# A run prints its every event unless the instance has a level. Its own log still keeps them.
_OVERRIDES = {"python_logs": {"python_log_level": "INFO"}}


def serve(host: str, port: int, shutdown_pipe: int) -> int:
    """Until the pipe closes. Gives 1 if the daemon stopped first."""
    configure_loggers(log_level=_LEVEL)
    settings = load_settings()
    ref = InstanceRef.from_dir(str(instance_folder(settings)), overrides=_OVERRIDES)
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        threading.Thread(target=_interrupt_on, args=(shutdown_pipe,), daemon=True).start()
        instance = stack.enter_context(dg.DagsterInstance.from_ref(ref))
        workspace = stack.enter_context(_code_server(instance))
        listening, speaking = get_ipc_shutdown_pipe()
        command = [sys.executable, "-m", _DAEMON, "run", "--workspace", workspace]
        command += ["--instance-ref", dg.serialize_value(ref), "--log-level", _LEVEL]
        daemon = open_ipc_subprocess(
            [*command, "--shutdown-pipe", str(listening)], pass_fds=[listening]
        )
        stack.callback(daemon.wait)
        stack.callback(send_ipc_shutdown_message, speaking)
        context = WorkspaceProcessContext(
            instance, WorkspaceFileTarget([workspace]), dg.__version__
        )
        app = create_app_from_workspace_process_context(stack.enter_context(context))
        app.router.routes.insert(0, report_route(Store(settings.store_location)))
        stack.enter_context(repeating(lambda: _reload_if_mended(context), BEAT_SECONDS))
        config = uvicorn.Config(app, host, port, log_level="critical", timeout_graceful_shutdown=1)
        server = uvicorn.Server(config)

        def stop_with_daemon() -> None:
            daemon.wait()
            server.should_exit = True

        threading.Thread(target=stop_with_daemon, daemon=True).start()
        server.run()
        print(f"The daemon ended with status {daemon.returncode}.", file=sys.stderr)
        return 1
    return 0


def _interrupt_on(pipe: int) -> None:
    """Also when it closes without a word, or a killed command would leave its sensors spending."""
    os.read(pipe, 1)
    os.kill(os.getpid(), signal.SIGINT)


@contextmanager
def _code_server(instance: dg.DagsterInstance) -> Iterator[str]:
    """One for the UI and the daemon, so that a reload reaches both. Gives its workspace file."""
    target = ModuleTarget(_DEFINITIONS, None, str(Path.cwd()), None)
    with ProxyServerManager(instance, target, _LEVEL) as servers, TemporaryDirectory() as folder:
        path = Path(folder, "workspace.yaml")
        path.write_text(json.dumps({"load_from": servers.get_code_server_specs()}))
        yield str(path)


def _reload_if_mended(context: WorkspaceProcessContext) -> None:
    """No sensor runs in a location that failed to load, so none could ask for this."""
    if context.has_code_location_error(_DEFINITIONS):
        settings = load_settings()
        offered_corpora(settings, Store(settings.store_location))
        context.reload_code_location(_DEFINITIONS)


if __name__ == "__main__":
    sys.exit(serve(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])))
