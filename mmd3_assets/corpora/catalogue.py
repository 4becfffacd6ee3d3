"""The kinds of corpus, the corpora that a home knows, and the one that it used last."""

from contextlib import suppress

from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.corpora.taboo.corpus import TabooCorpus
from mmd3_assets.errors import InputError
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage import Store

KINDS: list[type[Corpus]] = [TabooCorpus]  # The first that finds a corpus has it.
DEFAULT_CORPUS = "sample"
_CHOICES = "sample, md3, published, a folder in either of those two layouts, or a file of games"


def resolve_corpus(text: str) -> Corpus:
    try:
        found = next(filter(None, (kind.find(text) for kind in KINDS)), None)
    except (OSError, RuntimeError) as error:
        raise InputError(f"The corpus {text} cannot be read: {error}.") from error
    if found is None:
        raise InputError(f"There is no corpus {text!r}. Give {_CHOICES}.")
    return found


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
    return corpus if corpus.files_are_gone else resolve_corpus(corpus.location)


def known_corpora(store: Store) -> dict[str, Corpus]:
    """One of a kind that this mmd3 lacks stays in the store, and is not offered."""
    return {
        name: kind.model_validate(record)
        for name, record in store.records("corpora").all().items()
        for kind in KINDS
        if record["layout"] in kind.layouts
    }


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
