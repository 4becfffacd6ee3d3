"""The evaluations that watches have ordered and that are not done yet, and the corpus of each.

Where the settings name no corpus or suite, a watch keeps the one that it had.
"""

from collections.abc import Mapping
from contextlib import suppress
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

_TARGETS = "watch_targets"  # The records of the corpus or suite that each watch keeps.
_EVALUATIONS = "evaluations"  # The records of what watches have ordered, by the id of the model.
_SETTLED = "settled_evaluations"  # The same for those that were done, and may have stopped early.


class WatchTarget(NamedTuple):
    """The corpus or the suite on which a watch's models are evaluated. The other is empty."""

    corpus: str = ""
    suite: str = ""

    def title(self, store: Store) -> str:
        if self.suite:
            return f"the suite {self.suite}"
        corpus = known_corpora(store).get(self.corpus)
        return f"the corpus {corpus.location if corpus else self.corpus}"


@dataclass(frozen=True)
class Evaluation:
    version: ModelVersion
    watch: Watch  # In a suite, with those of its subsets and tasks that the corpus has.
    corpus: str  # Empty for a suite's corpus that cannot be read now.
    suite: str = ""


def is_target_named(watch: Watch, settings: Settings) -> bool:
    return bool(watch.suite or settings.suite or settings.corpus)


def target_of(watch: Watch, settings: Settings, store: Store) -> WatchTarget:
    """The target that is named; else the one that the watch has kept, or would now take."""
    suite = watch.suite or settings.suite
    if suite:
        return WatchTarget(suite=suite)
    if settings.corpus:
        return WatchTarget(chosen_corpus(settings, store).name)
    kept = store.records(_TARGETS).get(_target_key(watch))
    if kept:
        return WatchTarget(**kept)
    suite = chosen_suite(settings, store)
    if suite:
        return WatchTarget(suite=suite)
    last = last_corpus(store)
    return WatchTarget(last.name if last else DEFAULT_CORPUS)


def suites_in_use(settings: Settings, store: Store) -> set[str]:
    """Those on which new models are evaluated, by the last command or by a watch."""
    last = store.records("home").get("suite") or {}
    names = {settings.suite, last.get("name", "")}
    for watch in settings.watch:
        with suppress(InputError):  # A misspelt watch has an alert of its own.
            names.add(target_of(watch, settings, store).suite)
    return names - {""}


def keep_target(watch: Watch, settings: Settings, store: Store) -> WatchTarget:
    target = target_of(watch, settings, store)
    records = store.records(_TARGETS)
    if not watch.suite and records.get(_target_key(watch)) != target._asdict():
        records.put(_target_key(watch), target._asdict())
    return target


def recover_target(watch: Watch, settings: Settings, store: Store) -> None:
    """A watch that has looked before and has no record keeps the corpus of its first answers."""
    records = store.records(_TARGETS)
    if records.get(_target_key(watch)) is not None:
        return
    versions = (version for version in Registry(store).all().values() if _finds(watch, version))
    cells = [cell for version in versions for cell in answer_cells(store, version)]
    was_on_a_suite = chosen_suite(settings, store) and len({cell.key[0] for cell in cells}) > 1
    if cells and not was_on_a_suite:
        first = min(cells, key=lambda cell: cell.written_at)
        records.put(_target_key(watch), WatchTarget(first.key[0])._asdict())


def watch_key(watch: Watch) -> str:
    """A key that holds as long as the watch finds the same versions under the same protocol."""
    scope = {"suite", "subsets", "tasks", "split", "until_settled", "alias", "name", "family"}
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
    store.records(_EVALUATIONS).put(registered.id, order)
    return registered


def waiting_evaluations(settings: Settings, store: Store) -> list[Evaluation]:
    """Those not done yet, oldest first. Removing its model, watch or suite withdraws one."""
    return _recorded(_EVALUATIONS, settings, store)


def settled_evaluations(settings: Settings, store: Store) -> list[Evaluation]:
    """Those that may have stopped early, whose verdict a new corpus or policy can open again."""
    return [done for done in _recorded(_SETTLED, settings, store) if done.watch.until_settled]


def _recorded(kind: str, settings: Settings, store: Store) -> list[Evaluation]:
    orders = store.records(kind).all()
    watches = {watch_key(watch): watch for watch in settings.watch}
    return [
        evaluation
        for model_id, version in (Registry(store).by_id() if orders else {}).items()
        if model_id in orders and (watch := watches.get(orders[model_id]["watch"]))
        for evaluation in _evaluations(version, watch, orders[model_id], settings, store)
    ]


def close_evaluation(evaluation: Evaluation, settings: Settings, store: Store) -> None:
    records = store.records(_EVALUATIONS)
    model_id = evaluation.version.id
    order = records.get(model_id)
    if evaluation.suite and order:
        records.put(model_id, order | {"done": [*order["done"], evaluation.corpus]})
        if any(other.version.id == model_id for other in waiting_evaluations(settings, store)):
            return
    if order and evaluation.watch.until_settled:
        store.records(_SETTLED).put(model_id, order | {"done": []})
    records.delete(model_id)


def _finds(watch: Watch, version: ModelVersion) -> bool:
    provider, source, _ = parse_spec(watch.spec)
    if watch.adapter:
        return Path(version.adapter).is_relative_to(watch.adapter)
    is_inside = Path(version.source).is_relative_to(source)
    return provider is provider_of(version) and (is_inside or fnmatchcase(version.source, source))


def _target_key(watch: Watch) -> str:
    """A key of what is watched, so that an edit to the prompt or request keeps the target."""
    provider, source, _ = parse_spec(watch.spec)
    return fingerprint((provider.kind, source), str(watch.adapter or ""))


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
    unreadable = [member for member in suite.members if not member.corpus]
    evaluations = [Evaluation(version, watch, "", suite.name) for _ in unreadable]
    for corpus, here in names.items():
        elsewhere = set[str]().union(*names.values()) - here
        chosen = {
            field: tuple(name for name in getattr(watch, field) if name not in elsewhere)
            for field in ("subsets", "tasks")
        }
        if corpus not in order["done"]:
            narrowed = watch.model_copy(update=chosen)
            evaluations.append(Evaluation(version, narrowed, corpus, suite.name))
    return evaluations
