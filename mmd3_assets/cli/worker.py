"""`mmd3 worker`."""

from enum import StrEnum
from typing import Annotated

import typer

from mmd3_assets.cli import options
from mmd3_assets.errors import InputError


class Queue(StrEnum):
    GPU = "gpu"
    API = "api"
    DEFAULT = "default"


def worker(
    queues: Annotated[
        list[Queue] | None,
        typer.Option(
            "--queue",
            help="gpu: local models. api: hosted models. default: all other steps. "
            "Repeatable. Default: all three.",
        ),
    ] = None,
    home: options.Home = None,
) -> None:
    """Run a cluster's steps on this machine, one at a time, until Ctrl-C."""
    from mmd3_assets.console import say, showing_progress
    from mmd3_assets.defs.runtime.instance import open_instance
    from mmd3_assets.home.opening import open_home

    settings, _ = open_home(home)
    if not settings.cluster.enabled:
        raise InputError("A worker needs a cluster. In mmd3.toml, set [cluster] enabled = true.")
    names = [queue.value for queue in dict.fromkeys(queues or Queue)]
    with open_instance(settings) as instance, showing_progress():
        # The extra is now known to be there.
        from mmd3_assets.defs.worker import serve

        say(f"Taking steps from: {', '.join(names)}. Ctrl-C stops the worker.")
        serve(settings, instance, names)
    say("The worker has stopped.")
