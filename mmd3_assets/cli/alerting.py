"""Alerts on the command line."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import dagster as dg

from mmd3_assets.automation.commands import command_at_work
from mmd3_assets.cli.console import say, warn
from mmd3_assets.defs.alerting import send_alerts
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage import Store


@contextmanager
def alerting(instance: dg.DagsterInstance, settings: Settings, store: Store) -> Iterator[None]:
    """Keep the sensors from racing the command, and send its alerts without a daemon."""
    try:
        with command_at_work(settings.home):
            yield
    except Exception:  # Not after Ctrl-C, which should not wait for a channel.
        with suppress(Exception):  # A full disk fails both, and is reported once.
            _send(instance, settings, store)
        raise
    try:
        _send(instance, settings, store)
    except Exception as error:  # The command's own outcome must stand.
        warn(f"Alerts wait for the next command or the daemon ({type(error).__name__}).")


def _send(instance: dg.DagsterInstance, settings: Settings, store: Store) -> None:
    delivery = send_alerts(instance, settings, store)
    if delivery.sent:
        say(f"Alerts sent: {delivery.sent}.")
    for warning in delivery.warnings:
        warn(warning)
