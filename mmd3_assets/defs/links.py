"""Where the server of `mmd3 ui` has each report."""

from pathlib import Path
from urllib.parse import quote

import dagster as dg

from mmd3_assets.defs.runtime.instance import instance_folder
from mmd3_assets.settings.root import Settings

REPORTS = "/reports"


def report_link(instance: dg.DagsterInstance, settings: Settings, name: str) -> str:
    """A report's path on the server, which works through any tunnel. A host's UI has none."""
    root = Path(instance.root_directory)
    of_home = instance_folder(settings)
    # A worker has a home of its own.
    is_own = root.name == of_home.name if settings.cluster.enabled else root == of_home
    return f"{REPORTS}/{quote(name)}.html" if is_own else ""
