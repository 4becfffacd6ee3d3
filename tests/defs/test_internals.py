"""What mmd3 takes from Dagster beyond its public names. An upgrade should fail here first."""

import ast
import inspect
import re
from importlib import import_module
from pathlib import Path

import dagster as dg
import pytest

ROOT = Path(__file__).parents[2]
INTERNALS = ROOT / "mmd3_assets" / "defs" / "runtime" / "internals.py"
PRIVATE = re.compile(r"dagster\w*(\.\w+)*\._|dagster_shared")
MOVED = "Dagster {} has moved or changed {}. Mend its use, or narrow the range in pyproject.toml."
# Each with the first parameters that mmd3 passes by position, or the ones that it names.
CALLED = {
    "dagster_celery.tasks:create_task": "celery_app",
    "dagster_webserver.app:create_app_from_workspace_process_context": "workspace_process_context",
    "dagster._daemon.daemon:DagsterDaemon.run_daemon_loop": (
        "workspace_process_context daemon_uuid daemon_shutdown_event heartbeat_interval_seconds "
        "error_interval_seconds"
    ),
    "dagster._core.workspace.context:WorkspaceProcessContext.reload_code_location": "name",
    "dagster._core.storage.event_log:SqlEventLogStorage.claim_concurrency_slot": (
        "concurrency_key run_id step_key"
    ),
    "dagster._core.storage.event_log:SqlEventLogStorage.assign_pending_steps": "concurrency_keys",
    "dagster:DagsterInstance.handle_new_event": "event",
    "dagster:DagsterInstance.get_latest_planned_materialization_info": "asset_key partition",
    "kombu.transport.redis:QoS.restore_visible": "start num interval",
}


def private_imports(source):
    found = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            module = f"{node.module}:" if isinstance(node, ast.ImportFrom) else ""
            names = [module + alias.name for alias in node.names]
            found += [names] * any(PRIVATE.match(name.replace(":", ".")) for name in names)
    return found


def located(name):
    module, _, path = name.partition(":")
    try:
        found = import_module(module)
        for part in path.split("."):
            found = getattr(found, part)
    except (ImportError, AttributeError):
        pytest.fail(MOVED.format(dg.__version__, name), pytrace=False)
    return found


def test_one_file_has_all_private_imports_and_at_most_six():
    paths = [
        p for top in ("mmd3_assets", "checks", "resources") for p in (ROOT / top).rglob("*.py")
    ]
    assert [path for path in paths if private_imports(path.read_text())] == [INTERNALS]
    assert len(private_imports(INTERNALS.read_text())) <= 6


@pytest.mark.parametrize(
    "line", ["from dagster import _check", "import dagster._core", "from dagster_shared import ipc"]
)
def test_a_private_import_is_found(line):
    assert private_imports(f"def later():\n    {line}")


def test_each_private_name_is_where_it_was():
    assert all(located(name) for names in private_imports(INTERNALS.read_text()) for name in names)


@pytest.mark.parametrize(("name", "parameters"), CALLED.items())
def test_each_undocumented_call_takes_what_it_took(name, parameters):
    taken = " ".join(p for p in inspect.signature(located(name)).parameters if p != "self")
    assert taken.startswith(parameters), MOVED.format(dg.__version__, name)


def test_a_name_that_has_moved_is_named():
    with pytest.raises(pytest.fail.Exception, match="has moved or changed dagster:Gone"):
        located("dagster:Gone")
