"""The evaluations that watches have ordered and that are not done yet, and the corpus of each.

Where the settings name no corpus or suite, a watch keeps the one that it had.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from mmd3_assets.corpora.catalogue import (
    DEFAULT_CORPUS,
    chosen_corpus,
    chosen_suite,
    declared_suite,
    known_corpora,
    last_corpus,
    suite_named,
)
from mmd3_assets.errors import InputError
from mmd3_assets.models.providers import parse_spec, provider_of
from mmd3_assets.models.registry import Registry
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.holds import answer_cells
from mmd3_assets.settings.automation import Watch
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage import Store
from mmd3_assets.storage.hashing import fingerprint

_TARGETS = "watch_targets"

EVALUATIONS = "evaluations"  # The records of what watches have ordered, by the id of the model.


class WatchTarget(NamedTuple):
    """One of the two is empty."""

    corpus: str = ""
    suite: str = ""

    def title(self, store: Store) -> str:
        if self.suite:
            return f"the suite {self.suite}"
        corpus = known_corpora(store).get(self.corpus)
        return f"the corpus {corpus.location if corpus else self.corpus}"


def is_target_named(watch: Watch, settings: Settings) -> bool:
    return bool(watch.suite or settings.suite or settings.corpus)


def target_of(watch: Watch, settings: Settings, store: Store) -> WatchTarget:
    """The one that is named; else the one that it has kept; else the one that it would take."""
    if suite := watch.suite or settings.suite:
        return WatchTarget(suite=suite)
    if settings.corpus:
        return WatchTarget(chosen_corpus(settings, store).name)
    if kept := store.records(_TARGETS).get(_key(watch)):
        return WatchTarget(**kept)
    suite, last = chosen_suite(settings, store), last_corpus(store)
    if suite:
        return WatchTarget(suite=suite)
    return WatchTarget(last.name if last else DEFAULT_CORPUS)


def keep_target(watch: Watch, settings: Settings, store: Store) -> WatchTarget:
    target, records = target_of(watch, settings, store), store.records(_TARGETS)
    if not watch.suite and records.get(_key(watch)) != target._asdict():
        records.put(_key(watch), target._asdict())
    return target


def recover_target(watch: Watch, settings: Settings, store: Store) -> None:
    """A watch that has looked before and has no record keeps the corpus of its first answers."""
    records = store.records(_TARGETS)
    if records.get(_key(watch)) is not None:
        return
    versions = (version for version in Registry(store).all().values() if _finds(watch, version))
    cells = [cell for version in versions for cell in answer_cells(store, version)]
    was_on_a_suite = chosen_suite(settings, store) and len({cell.key[0] for cell in cells}) > 1
    if cells and not was_on_a_suite:
        first = min(cells, key=lambda cell: cell.written_at)
        records.put(_key(watch), WatchTarget(first.key[0])._asdict())


def _finds(watch: Watch, version: ModelVersion) -> bool:
    provider, source, _ = parse_spec(watch.spec)
    if watch.adapter:
        return Path(version.adapter).is_relative_to(watch.adapter)
    is_inside = Path(version.source).is_relative_to(source)
    return provider is provider_of(version) and (is_inside or fnmatchcase(version.source, source))


def _key(watch: Watch) -> str:
    """By what it watches, so that an edit to its prompt or its request does not redirect it."""
    provider, source, _ = parse_spec(watch.spec)
    return fingerprint((provider.kind, source), str(watch.adapter or ""))


@dataclass(frozen=True)
class Evaluation:
    version: ModelVersion
    watch: Watch  # In a suite, with those of its subsets and tasks that the corpus has.
    corpus: str  # Empty for a suite's corpus that cannot be read now.
    suite: str = ""


def watch_key(watch: Watch) -> str:
    """The same for as long as the watch finds the same versions under the same protocol."""
    scope = {"suite", "subsets", "tasks", "split", "alias", "name", "family"}
    return fingerprint(watch.model_dump(mode="json", exclude=scope, exclude_defaults=True))


def order_evaluation(
    version: ModelVersion, watch: Watch, settings: Settings, store: Store
) -> ModelVersion:
    try:
        target = keep_target(watch, settings, store)
    except InputError as error:
        raise InputError(f"Its new version has to wait for the corpus. {error}") from None
    order: dict[str, Any] = {"watch": watch_key(watch), "corpus": target.corpus}
    if target.suite:
        declared_suite(target.suite, settings)
        order |= {"suite": target.suite, "done": []}
    registered = Registry(store).add(version)
    store.records(EVALUATIONS).put(registered.id, order)
    return registered


def waiting_evaluations(settings: Settings, store: Store) -> list[Evaluation]:
    """Oldest first. Removing the model, its watch or its suite withdraws one."""
    orders = store.records(EVALUATIONS).all()
    watches = {watch_key(watch): watch for watch in settings.watch}
    return [
        evaluation
        for model, version in (Registry(store).by_id() if orders else {}).items()
        if model in orders and (watch := watches.get(orders[model]["watch"]))
        for evaluation in _evaluations(version, watch, orders[model], settings, store)
    ]


def close_evaluation(evaluation: Evaluation, settings: Settings, store: Store) -> None:
    records = store.records(EVALUATIONS)
    model = evaluation.version.id
    order = records.get(model)
    if evaluation.suite and order:
        records.put(model, order | {"done": [*order["done"], evaluation.corpus]})
        if any(other.version.id == model for other in waiting_evaluations(settings, store)):
            return
    records.delete(model)


def _evaluations(
    version: ModelVersion, watch: Watch, order: Mapping[str, Any], settings: Settings, store: Store
) -> list[Evaluation]:
    if "suite" not in order:
        return [Evaluation(version, watch, order["corpus"])]
    try:
        suite = suite_named(order["suite"], settings, store)
    except InputError:
        return []
    names = {
        corpus.name: {*suite.work(corpus).subsets, *(task.name for task in corpus.tasks)}
        for corpus in suite.corpora
    }
    found = [Evaluation(version, watch, "", suite.name) for one in suite.members if not one.corpus]
    for corpus, own in names.items():
        elsewhere = set[str]().union(*names.values()) - own
        chosen = {
            field: tuple(name for name in getattr(watch, field) if name not in elsewhere)
            for field in ("subsets", "tasks")
        }
        if corpus not in order["done"]:
            found.append(Evaluation(version, watch.model_copy(update=chosen), corpus, suite.name))
    return found
