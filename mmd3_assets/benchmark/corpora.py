"""The corpora that a home knows, and the one that it used last."""

from contextlib import suppress
from pathlib import Path

from mmd3_assets.corpus.sources import Corpus, resolve_corpus
from mmd3_assets.errors import InputError
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage import Store
from mmd3_assets.vocabulary import NAMED_CORPORA

DEFAULT_CORPUS = "sample"


def chosen_corpus(settings: Settings, store: Store) -> Corpus:
    if settings.corpus:
        return resolve_corpus(settings.corpus)
    last = last_corpus(store)
    return current(last) if last else resolve_corpus(DEFAULT_CORPUS)


def last_corpus(store: Store) -> Corpus | None:
    last = store.records("home").get("corpus")
    return known_corpora(store).get(last["name"]) if last else None


def current(corpus: Corpus) -> Corpus:
    """The corpus as its files are now: a locale may have been added."""
    return corpus if files_are_gone(corpus) else resolve_corpus(corpus.location)


def files_are_gone(corpus: Corpus) -> bool:
    """Its stored tables then stand in for it, so that results stay readable."""
    return corpus.location not in NAMED_CORPORA and not Path(corpus.location).exists()


def known_corpora(store: Store) -> dict[str, Corpus]:
    records = store.records("corpora").all()
    return {name: Corpus.model_validate(record) for name, record in records.items()}


def remember(store: Store, corpus: Corpus, *, as_last: bool = True) -> None:
    record = corpus.model_dump(mode="json")
    if store.records("corpora").get(corpus.name) != record:
        store.records("corpora").put(corpus.name, record)
    if as_last and store.records("home").get("corpus") != {"name": corpus.name}:
        store.records("home").put("corpus", {"name": corpus.name})


def offered_corpora(settings: Settings, store: Store) -> list[Corpus]:
    """The chosen corpus and those used before. One broken folder must not take down the rest."""
    corpora = known_corpora(store)
    for name, corpus in corpora.items():
        with suppress(InputError):
            corpora[name] = current(corpus)
    try:
        chosen = chosen_corpus(settings, store)
    except InputError:
        if not corpora:
            raise
        return list(corpora.values())
    return list({**corpora, chosen.name: chosen}.values())
