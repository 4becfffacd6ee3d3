"""`mmd3 ui`."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from typing import Annotated

import psutil
import typer

from mmd3_assets.cli import options
from mmd3_assets.console import say, warn
from mmd3_assets.errors import InputError, WorkError

_HOST = "127.0.0.1"  # The Dagster UI has no log-in.
_SECONDS_TO_STOP = 10


def ui(
    port: Annotated[int, typer.Option(min=1, max=65535, help="On 127.0.0.1.")] = 3000,
    corpus: options.Corpus = None,
    suite: options.Suite = "",
    home: options.Home = None,
    columns: options.Columns = None,
    encoding: options.Encoding = "",
) -> None:
    """Start the Dagster UI, with its sensors, schedules and reports."""
    if sys.platform == "win32":  # Its processes are stopped through inherited pipes and signals.
        raise InputError(
            "`mmd3 ui` does not run on Windows. Use it under WSL, or on Linux or macOS."
        )
    from mmd3_assets.automation.alerts import remember_ui
    from mmd3_assets.corpora.catalogue import (
        chosen_corpus,
        chosen_suite,
        remember,
        remember_suite,
        suite_named,
    )
    from mmd3_assets.defs.form_fields import FORM_JOB
    from mmd3_assets.defs.partitions import sync_model_partitions
    from mmd3_assets.defs.runtime.instance import instance_folder, open_instance
    from mmd3_assets.defs.runtime.recovery import BEAT_SECONDS, recover, repeating
    from mmd3_assets.home.opening import open_home, refuse_both
    from mmd3_assets.pipeline.models import offer_models
    from mmd3_assets.pipeline.options import columns_of
    from mmd3_assets.settings_file import VARIABLES

    refuse_both(corpus or columns or encoding, suite)
    settings, store = open_home(home, corpus)
    _require_free(port)
    if not (suite or columns or encoding):
        suite = chosen_suite(settings, store)
    if suite:
        remember_suite(suite_named(suite, settings, store))
        say(f"Suite: {suite}")
    else:
        chosen = chosen_corpus(settings, store, columns_of(columns), encoding)
        say(f"Corpus: {chosen.origin}")
        remember(store, chosen)
    for error in offer_models(settings, store)[1]:
        warn(f"The UI starts without one of its models. {error}")
    address = f"http://{_HOST}:{port}"
    remember_ui(settings, address)
    command = [sys.executable, "-m", "mmd3_assets.defs.server", _HOST, str(port)]
    with open_instance(settings) as instance:
        sync_model_partitions(instance, store)
        # Copied only now, as opening a cluster's instance adds its database's URL.
        environment = {
            **os.environ,
            "DAGSTER_HOME": str(instance_folder(settings)),
            VARIABLES["home"]: str(settings.home),
        }
        say(f"The Dagster UI is starting at {address}. Ctrl-C stops it.")
        say(f"To evaluate a model there, open Jobs > {FORM_JOB} > Launchpad.")
        # A killed command's run would otherwise show as running until the next command.
        with repeating(lambda: recover(instance), BEAT_SECONDS):
            _supervise(command, environment)


def _require_free(port: int) -> None:
    try:
        socket.create_server((_HOST, port)).close()
    except OSError as error:
        raise InputError(
            f"Port {port} cannot be used ({error.strerror}). Give another --port."
        ) from error


def _supervise(command: list[str], environment: dict[str, str]) -> None:
    """Run the server until Ctrl-C. It also stops when this process ends, which closes its pipe."""
    listening, speaking = os.pipe()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    server = subprocess.Popen(
        [*command, str(listening)],
        env=environment,
        pass_fds=[listening],
        start_new_session=True,
    )
    os.close(listening)
    try:
        server.wait()
    except KeyboardInterrupt:
        say("Stopping the UI.")
        _stop(psutil.Process(server.pid), speaking)
        return
    raise WorkError(
        f"Dagster stopped by itself with status {server.returncode}; see above for why."
    )


def _stop(server: psutil.Process, pipe: int) -> None:
    family = [server, *server.children(recursive=True)]
    with suppress(OSError, KeyboardInterrupt):
        os.close(pipe)
        psutil.wait_procs(family, timeout=_SECONDS_TO_STOP)
    for process in family:
        with suppress(psutil.NoSuchProcess):
            process.kill()
