"""Text goes only to a hosted model that a command, the settings or an earlier run named for it."""

from collections.abc import Iterable

from mmd3_assets.models.providers import parse_spec, provider_of
from mmd3_assets.models.registry import Registry
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.holds import answer_cells
from mmd3_assets.pipeline.workspace import Workspace
from mmd3_assets.storage.hashing import fingerprint
from mmd3_assets.storage.records import Records

NOT_NAMED = (
    "It is a hosted model that nobody has named for this corpus, so it was sent nothing. Name it "
    "in the UI's form, or with --model."
)


def note_recipients(work: Workspace, versions: Iterable[ModelVersion]) -> None:
    """Before they are asked, so that a run that stops early has named them too."""
    for version in versions:
        is_new = provider_of(version).is_hosted and _named(work).get(_key(version)) is None
        if is_new and not work.store.is_read_only:
            _named(work).put(_key(version), {"spec": version.spec, "address": version.address})


def may_receive(work: Workspace, version: ModelVersion) -> bool:
    if not provider_of(version).is_hosted or _named(work).get(_key(version)) is not None:
        return True
    wanted = provider_of(version), version.source, version.protocol.request.endpoint
    if any((*parse_spec(m.spec)[:2], m.request.endpoint) == wanted for m in work.settings.models):
        return True
    # Whatever has answered this corpus has been sent it already.
    alike = (v for v in Registry(work.store).all().values() if _key(v) == _key(version))
    cells = (cell for other in alike for cell in answer_cells(work.store, other))
    return any(cell.key[0] == work.corpus.name for cell in cells)


def _named(work: Workspace) -> Records:
    return work.store.records("recipients", work.corpus.name)


def _key(version: ModelVersion) -> str:
    return fingerprint(version.spec, version.address)
