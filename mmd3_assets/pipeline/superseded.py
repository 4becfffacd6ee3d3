"""Versions that a model without answers has replaced, so that they must not pass in its place."""

from collections.abc import Iterator

from mmd3_assets.gate.result import Cause, Hold
from mmd3_assets.models.registry import Registry
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.models import is_as_declared
from mmd3_assets.pipeline.workspace import Workspace
from mmd3_assets.storage.records import Records

_FAILED = Hold(
    Cause.UNCONFIRMED,
    "the evaluation of a later version failed, and these answers are not that version's",
    "Evaluate the version that you mean to ship.",
)
_REDECLARED = Hold(
    Cause.UNCONFIRMED,
    "its [[models]] table has changed since it gave these answers",
    "Evaluate it again.",
)


def note_failure(work: Workspace, version: ModelVersion) -> None:
    """Hold the last version of this one's family, until that or a later one has answered."""
    family = [other for other in _answering(work) if other.family == version.family]
    if family and family[-1].registered_at <= version.registered_at:
        _superseded(work).put(family[-1].id, {})


def note_success(work: Workspace, version: ModelVersion) -> None:
    noted = _superseded(work).names()
    for other in Registry(work.store).all().values() if noted else ():
        if other.family == version.family and other.id in noted:
            _superseded(work).delete(other.id)


def holds_on_superseded(work: Workspace) -> Iterator[tuple[str, Hold]]:
    """Each with the name of the version that it holds."""
    noted = _superseded(work).names()
    declared = [entry for entry in work.settings.models if entry.name]
    versions = _answering(work) if noted or declared else []
    for latest in {version.family: version for version in versions}.values():
        if latest.id in noted:
            yield latest.name, _FAILED
    for entry in declared:
        named = [v for v in versions if v.name in (entry.name, f"{entry.name}-{v.identity[:6]}")]
        if named and not any(is_as_declared(version, entry) for version in named):
            yield named[-1].name, _REDECLARED


def _answering(work: Workspace) -> list[ModelVersion]:
    versions = Registry(work.store).all().values()
    return [version for version in versions if work.manifests("predictions", version.id)]


def _superseded(work: Workspace) -> Records:
    return work.store.records("superseded", work.name)
