"""The corpus or suite of a watch. Where the settings name none, it keeps the one that it had."""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from mmd3_assets.corpora.catalogue import DEFAULT_CORPUS, chosen_corpus, known_corpora, last_corpus
from mmd3_assets.corpora.suites import chosen_suite
from mmd3_assets.hashing import fingerprint
from mmd3_assets.models.providers import parse_spec, provider_of
from mmd3_assets.models.registry import Registry
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.holds import answer_cells
from mmd3_assets.settings.automation import Watch
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage import Store

_TARGETS = "watch_targets"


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
