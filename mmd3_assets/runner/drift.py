"""Find which version a hosted model, or a function with no revision, is now."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from mmd3_assets.console import say, warn
from mmd3_assets.errors import Mmd3Error, WorkError
from mmd3_assets.files.wording import listed, shown
from mmd3_assets.models.asking import Reply, keep_replies, stored_replies
from mmd3_assets.models.hosted.model import (
    answerer,
    answerers,
    choose_probe,
    for_probing,
    probe,
)
from mmd3_assets.models.providers import provider_of
from mmd3_assets.models.providers.hosted import endpoint_of, open_hosted
from mmd3_assets.models.registry import Registry
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.holds import answer_cells, answered_by, confirm, doubt_all_but, doubt_line
from mmd3_assets.pipeline.integrity import require_model_whole
from mmd3_assets.pipeline.plan import PREDICTIONS
from mmd3_assets.pipeline.stages.answers import asking
from mmd3_assets.pipeline.stages.predictions import Likeness
from mmd3_assets.pipeline.workspace import Scope, Workspace
from mmd3_assets.storage import Store


class Questioning(NamedTuple):
    """What a command is about to ask a model on one corpus."""

    work: Workspace
    problems: list[str]


def as_it_answers_now(version: ModelVersion, questionings: Sequence[Questioning]) -> ModelVersion:
    """This version if its stored answers still hold, and otherwise the next of its family."""
    if version.is_unpinned:
        return _function_now(version, questionings)
    if not provider_of(version).is_hosted:
        return version
    try:
        return _hosted_now(version, questionings)
    except Mmd3Error as error:
        dates = _dates(questionings[0].work.store, version)
        if dates:
            warn(
                f"{version.name} could not be asked which model it is now, so its answers "
                f"{dates} are used. {error}"
            )
        return version


def _function_now(version: ModelVersion, questionings: Sequence[Questioning]) -> ModelVersion:
    store = questionings[0].work.store
    registry = Registry(store)
    if not provider_of(version).is_at_hand(version):
        dates = _dates(store, version)
        if dates:
            warn(f"Only evaluate() can ask {version.name}, so its answers {dates} are used.")
        return version
    if store.is_read_only:
        raise WorkError(f"{store.root} is read-only, and {version.name} has to be asked again.")
    require_model_whole(store, version.id, is_replaced=True)
    for work, _ in questionings:
        doubt_line(work, version)
    before_edit = _before_edit(version, questionings)
    if before_edit and _likeness(before_edit, questionings) is Likeness.SAME:
        version = before_edit
        registry.put(version)
    elif not registry.has(version):
        doubt_all_but(store, version)
    # The successor has answers too if it was once removed.
    while (likeness := _likeness(version, questionings)) is Likeness.DIFFERENT:
        require_model_whole(store, version.id)
        earlier = version
        version = registry.successor(earlier)
        doubt_all_but(store, version)
        say(f"{earlier.name} now gives other replies, so it is a new version: {version.name}.")
    if likeness is Likeness.UNSURE:
        say(f"{version.name} needs review until all its stored replies have been given again.")
    return version


def _before_edit(version: ModelVersion, questionings: Sequence[Questioning]) -> ModelVersion | None:
    """The last version of an edited module, if all that it has answered can be compared now."""
    store = questionings[0].work.store
    line = Registry(store).line_of(version)
    if not line or not line[-1].is_unpinned or Registry(store).has(version):
        return None
    answered = {cell.key[0] for cell in answer_cells(store, line[-1])}
    if not answered or not answered <= {work.corpus.name for work, _ in questionings}:
        return None
    return line[-1].model_copy(update={"edited_to": version.module_revision})


def _likeness(version: ModelVersion, questionings: Sequence[Questioning]) -> Likeness:
    """How like its stored replies its new ones are, on the corpus where they differ most."""
    likenesses = [PREDICTIONS.ask_again(work, version, problems) for work, problems in questionings]
    return max(likenesses, key=lambda likeness: likeness.value)


def _hosted_now(version: ModelVersion, questionings: Sequence[Questioning]) -> ModelVersion:
    work, problems = questionings[0]
    registry = Registry(work.store)
    stored = _replies(work, version)
    earlier = answerers(stored.values()) | answered_by(work.store, version)
    scopes = dict.fromkeys(problems, work.step_options.scope or Scope())
    requests = asking(work, version, scopes).requests if earlier and scopes else []
    if not requests:
        return version
    if work.store.is_read_only:
        raise WorkError(f"{work.store.root} is read-only.")
    request = choose_probe(requests, stored)
    endpoint = endpoint_of(work.settings, version)
    reply = probe(open_hosted(version, work.model_context, for_probing(endpoint)), request)
    name = answerer(reply)
    now = version
    if earlier != {name}:
        now = (registry.line_of(version) or [version])[-1]
        while _all_answerers(work, now) - {name}:
            now = registry.successor(now)
        doubt_all_but(work.store, now)
        say(
            f"{version.name} was answered by {listed(sorted(map(shown, earlier)))}, and its server "
            f"now answers as {shown(name)}. That is the version {now.name}."
        )
        _hand_down(work, [version, *registry.line_of(version)], now, name)
    if now != version or request.key not in stored:
        keep_replies(open_hosted(now, work.model_context), work.store, {request.key: reply})
    for questioning in questionings:
        confirm(questioning.work, now)
    return now


def _hand_down(work: Workspace, line: list[ModelVersion], heir: ModelVersion, name: str) -> None:
    """Give the heir the replies that its model gave under earlier versions, to pay only once."""
    has = _replies(work, heir)
    replies = {
        key: reply
        for version in line
        if version.base_revision == heir.base_revision  # An alias's date asks everything anew.
        for key, reply in _replies(work, version).items()
        if answerer(reply) == name and key not in has
    }
    keep_replies(open_hosted(heir, work.model_context), work.store, replies)


def _replies(work: Workspace, version: ModelVersion) -> Mapping[str, Reply]:
    return stored_replies(open_hosted(version, work.model_context), work.store)


def _all_answerers(work: Workspace, version: ModelVersion) -> set[str]:
    return answerers(_replies(work, version).values()) | answered_by(work.store, version)


def _dates(store: Store, version: ModelVersion) -> str:
    """When its answers were given, as in "of 2027-01-04". Empty if it has none."""
    written = [cell.written_at[:10] for cell in answer_cells(store, version)]
    if not written:
        return ""
    first, last = min(version.registered_at[:10], *written), max(written)
    return f"of {first}" if first == last else f"from between {first} and {last}"
