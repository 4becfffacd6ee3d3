"""The models of a corpus that may not pass, whatever their scores."""

from collections.abc import Iterable

from mmd3_assets.files.wording import listed, shown
from mmd3_assets.gate.result import Cause, Hold
from mmd3_assets.models.hosted.model import ANSWERED_BY, from_fact
from mmd3_assets.models.providers import provider_of
from mmd3_assets.models.registry import Registry, stored_cells
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.blocks import holds_for_dropping
from mmd3_assets.pipeline.superseded import holds_on_superseded
from mmd3_assets.pipeline.workspace import Workspace
from mmd3_assets.storage import Manifest, Store
from mmd3_assets.storage.hashing import fingerprint
from mmd3_assets.storage.records import Records

_PREDICTIONS = "predictions"


def holds_on(work: Workspace) -> dict[str, Hold]:
    """The hold on each model that has one, by the model's name."""
    registered = Registry(work.store).all().values()
    unconfirmed = set(_unconfirmed(work.store, work.corpus.name).names())
    holds = dict(holds_on_superseded(work)) | holds_for_dropping(work)
    if not unconfirmed and not any(map(_may_cause_a_hold, registered)):
        return holds  # Without reading every cell's manifest.
    versions = _with_answers(work.store, work.corpus.name, registered)
    latest = {version.line: version for version in versions}
    returned = [version for version in versions if version.replaces_lost]
    for version in versions:
        names = answered_by(work.store, version) if provider_of(version).is_hosted else set()
        if returned:  # Nothing says which family the lost one was of.
            holds[version.name] = _after_a_loss(work.store, returned[0].name)
        elif len(names) > 1:
            holds[version.name] = _mixed(names)
        # A later version's answers settle what the model is now.
        elif _key(version) in unconfirmed and latest[version.line] == version:
            holds[version.name] = _UNCONFIRMED
    return holds


def answer_cells(store: Store, version: ModelVersion) -> list[Manifest]:
    """Its untuned answers, on every corpus."""
    cells = stored_cells(store, version.id)
    return [cell for cell in cells if cell.key[1] == _PREDICTIONS and cell.info["rows"]]


def answered_by(store: Store, version: ModelVersion) -> set[str]:
    """The models that a server reported for this version's answers."""
    facts = (cell.info["facts"].get(ANSWERED_BY, "") for cell in answer_cells(store, version))
    return {name for fact in facts for name in from_fact(fact)}


def doubt_line(work: Workspace, version: ModelVersion) -> None:
    """Hold the last version of this line that has answers here, until `confirm` or a later one.

    It is noted in the store, so that the hold outlasts a command that is stopped.
    """
    _doubt_last(work.store, work.corpus.name, Registry(work.store).line_of(version))


def doubt_all_but(store: Store, now: ModelVersion) -> None:
    """Hold a changed model's last answers on every corpus, unless they are new."""
    line = Registry(store).line_of(now)
    for corpus in store.tables.roots():
        if not _with_answers(store, corpus, [now]):
            _doubt_last(store, corpus, line)


def confirm(work: Workspace, version: ModelVersion) -> None:
    _unconfirmed(work.store, work.corpus.name).delete(_key(version))


_UNCONFIRMED = Hold(
    Cause.UNCONFIRMED,
    "its last evaluation did not show that it still gives these answers",
    "Evaluate it again, in full.",
)


def _may_cause_a_hold(version: ModelVersion) -> bool:
    return version.replaces_lost or provider_of(version).is_hosted


def _mixed(names: set[str]) -> Hold:
    doubt = f"its answers come from several models ({listed(sorted(map(shown, names)))})"
    remedy = "Evaluate it again. If that happens every time, use a name that means one model."
    return Hold(Cause.MIXED_MODELS, doubt, remedy)


def _after_a_loss(store: Store, name: str) -> Hold:
    doubt = f"the record of {name} was lost, and with it the order of the versions to compare"
    remedy = (
        "Put that record back from a backup. Or accept the loss with "
        f"`{store.command('models', 'remove', name)}`, after which you can add the model again."
    )
    return Hold(Cause.LOST_RECORD, doubt, remedy)


def _doubt_last(store: Store, corpus: str, line: Iterable[ModelVersion]) -> None:
    answering = _with_answers(store, corpus, line)
    if answering and provider_of(answering[-1]).can_drift(answering[-1]):
        _unconfirmed(store, corpus).put(_key(answering[-1]), {})


def _with_answers(
    store: Store, corpus: str, versions: Iterable[ModelVersion]
) -> list[ModelVersion]:
    def has_answers(version: ModelVersion) -> bool:
        place = corpus, _PREDICTIONS, version.id
        return any(cell.info["rows"] for cell in store.tables.under(place))

    return list(filter(has_answers, versions))


def _unconfirmed(store: Store, corpus: str) -> Records:
    return store.records("unconfirmed", corpus)


def _key(version: ModelVersion) -> str:
    """What a version's doubt is stored under. A name would not do, as it can change."""
    return fingerprint(version.line, version.revision)
