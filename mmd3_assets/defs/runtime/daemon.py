"""Dagster's daemon, with a shorter wait between two layers of a backfill."""

from dagster._daemon import controller
from dagster._daemon.cli import main

if __name__ == "__main__":
    # No setting has it, and at 30 seconds "Materialize all" would spend minutes in waiting.
    controller.DEFAULT_DAEMON_INTERVAL_SECONDS = 2
    main()
