"""mmd3: does a model understand other English varieties as well as it understands US English?

These names are the public Python interface. Every module below this one is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mmd3_assets.api.audit import audit_decisions as audit_decisions
    from mmd3_assets.api.evaluation import EvaluationResult as EvaluationResult
    from mmd3_assets.api.evaluation import evaluate as evaluate
    from mmd3_assets.api.evaluation import load_items as load_items
    from mmd3_assets.audit.result import AuditResult as AuditResult
    from mmd3_assets.defs.definitions import build_definitions as build_definitions
    from mmd3_assets.errors import InputError as InputError
    from mmd3_assets.errors import WorkError as WorkError
    from mmd3_assets.models.functions import Question as Question
    from mmd3_assets.resources.alerts import AlertsResource as AlertsResource
    from mmd3_assets.resources.gpu import GpuResource as GpuResource
    from mmd3_assets.resources.hosted import OpenAIResource as OpenAIResource
    from mmd3_assets.resources.store import StoreResource as StoreResource
    from mmd3_assets.settings.root import Settings as Settings
    from mmd3_assets.settings_file import load_settings as load_settings

# Imported on first use, so that `mmd3 --help` waits for neither pandas nor Dagster.
_MODULES = {
    "AlertsResource": "resources.alerts",
    "AuditResult": "audit.result",
    "EvaluationResult": "api.evaluation",
    "GpuResource": "resources.gpu",
    "InputError": "errors",
    "OpenAIResource": "resources.hosted",
    "Question": "models.functions",
    "Settings": "settings.root",
    "StoreResource": "resources.store",
    "WorkError": "errors",
    "audit_decisions": "api.audit",
    "build_definitions": "defs.definitions",
    "evaluate": "api.evaluation",
    "load_items": "api.evaluation",
    "load_settings": "settings_file",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
