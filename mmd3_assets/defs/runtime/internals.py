"""All that mmd3 imports from Dagster's private modules. No other file may.

tests/defs/test_internals.py says which of these an upgrade has moved.
"""

from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData as CheckTarget,
)
from dagster._core.instance.ref import InstanceRef
from dagster._core.storage import event_log, runs, schedules
from dagster._core.workspace.context import WorkspaceProcessContext
from dagster._core.workspace.load_target import ModuleTarget
from dagster._daemon.controller import create_daemons_from_instance

__all__ = [
    "SCHEMAS",
    "CheckTarget",
    "InstanceRef",
    "ModuleTarget",
    "WorkspaceProcessContext",
    "create_daemons_from_instance",
]

SCHEMAS = (
    runs.RunStorageSqlMetadata,
    event_log.SqlEventLogStorageMetadata,
    schedules.ScheduleStorageSqlMetadata,
)
