"""The evaluations that watches have ordered, and that are not done yet."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mmd3_assets.automation.watch_targets import keep_target
from mmd3_assets.corpora.suites import declared_suite, suite_named
from mmd3_assets.errors import InputError
from mmd3_assets.hashing import fingerprint
from mmd3_assets.models.registry import Registry
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.settings.automation import Watch
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage import Store

EVALUATIONS = "evaluations"  # The records of what watches have ordered, by the id of the model.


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
