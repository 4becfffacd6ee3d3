"""Versions that a watch has registered, and that wait to be evaluated."""

from dataclasses import dataclass

from mmd3_assets.benchmark.corpora import DEFAULT_CORPUS, chosen_corpus, last_corpus
from mmd3_assets.errors import InputError
from mmd3_assets.hashing import fingerprint
from mmd3_assets.models.registry import Registry
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.settings.root import Settings
from mmd3_assets.settings.watch import Watch
from mmd3_assets.storage import Store

_RECORDS = "evaluations"


@dataclass(frozen=True)
class Evaluation:
    version: ModelVersion
    watch: Watch
    corpus: str


def watch_key(watch: Watch) -> str:
    """The same for as long as the watch finds the same versions under the same protocol."""
    scope = {"subsets", "tasks", "split", "alias", "name", "family"}
    return fingerprint(watch.model_dump(mode="json", exclude=scope, exclude_defaults=True))


def order_evaluation(
    version: ModelVersion, watch: Watch, settings: Settings, store: Store
) -> ModelVersion:
    order = {"watch": watch_key(watch), "corpus": _corpus_name(settings, store)}
    registered = Registry(store).add(version)
    store.records(_RECORDS).put(registered.name, order)
    return registered


def waiting_evaluations(settings: Settings, store: Store) -> list[Evaluation]:
    """Oldest first. Removing the model or its watch withdraws one."""
    orders = store.records(_RECORDS).all()
    watches = {watch_key(watch): watch for watch in settings.watch}
    return [
        Evaluation(version, watches[orders[name]["watch"]], orders[name]["corpus"])
        for name, version in (Registry(store).all() if orders else {}).items()
        if name in orders and orders[name]["watch"] in watches
    ]


def close_evaluation(evaluation: Evaluation, store: Store) -> None:
    store.records(_RECORDS).delete(evaluation.version.name)


def _corpus_name(settings: Settings, store: Store) -> str:
    if settings.corpus:
        try:
            return chosen_corpus(settings, store).name
        except InputError as error:
            raise InputError(f"Its new version has to wait for the corpus. {error}") from None
    last = last_corpus(store)
    return last.name if last else DEFAULT_CORPUS
