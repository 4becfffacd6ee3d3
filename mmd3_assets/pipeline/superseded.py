"""Versions that a model without answers has replaced, so that they must not pass in its place."""

from collections.abc import Iterator

from mmd3_assets.errors import InputError
from mmd3_assets.gate.result import Cause, Hold
from mmd3_assets.models.providers import parse_spec, provider_of
from mmd3_assets.models.registry import Registry, is_unnamed
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.models import declared_entry, is_as_declared
from mmd3_assets.pipeline.workspace import Workspace
from mmd3_assets.settings.models import ModelEntry
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage.records import Records

_FAILED = Hold(
    Cause.UNCONFIRMED,
    "the evaluation of a later version failed, and these answers are not that version's",
    "Evaluate the version that you mean to ship.",
)
_REDECLARED = Hold(
    Cause.UNCONFIRMED,
    "its [[models]] table, or the folder that it names, has changed since it gave these answers",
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
    versions = _answering(work) if noted or work.settings.models else []
    for latest in {version.family: version for version in versions}.values():
        if latest.id in noted:
            yield latest.name, _FAILED
    for entry in work.settings.models:
        its = [version for version in versions if _is_from(version, entry, work.settings)]
        if its and not any(_still_stands(v, entry, work.settings) for v in reversed(its)):
            yield its[-1].name, _REDECLARED


def _is_from(version: ModelVersion, entry: ModelEntry, settings: Settings) -> bool:
    if entry.name:
        return version.name in (entry.name, f"{entry.name}-{version.identity[:6]}")
    provider, source, _ = parse_spec(entry.spec)
    is_same_spec = version.spec == f"{provider.kind}:{source}"
    return is_same_spec and is_unnamed(version) and declared_entry(entry.spec, settings) is entry


def _still_stands(version: ModelVersion, entry: ModelEntry, settings: Settings) -> bool:
    return is_as_declared(version, entry) and not _has_other_weights(version, settings)


def _has_other_weights(version: ModelVersion, settings: Settings) -> bool:
    provider = provider_of(version)
    if not provider.loads_folders:  # An edit of a function need not change its replies.
        return False
    try:
        return version.model_copy(update=provider.changes_on_disk(version, settings)) != version
    except InputError:  # Its weights were cleared away, and no others have come.
        return False


def _answering(work: Workspace) -> list[ModelVersion]:
    versions = Registry(work.store).all().values()
    return [version for version in versions if work.manifests("predictions", version.id)]


def _superseded(work: Workspace) -> Records:
    return work.store.records("superseded", work.name)
