"""The kinds of corpus, the corpora and suites that a home knows, and the one that it used last."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import PurePath

from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.corpora.labelled.additions import (
    AS_REMEMBERED,
    Additions,
    refuse_unused_rewrites,
    with_additions,
)
from mmd3_assets.corpora.labelled.built_in import built_in_kinds
from mmd3_assets.corpora.labelled.corpus import LabelledCorpus
from mmd3_assets.corpora.labelled.own import OwnCorpus, is_file
from mmd3_assets.corpora.taboo.corpus import TabooCorpus
from mmd3_assets.errors import InputError, MissingColumns, Mmd3Error
from mmd3_assets.pipeline.suites import Member, Suite
from mmd3_assets.settings.corpora import BUILT_IN_SUITES, LabelledFile, SuiteSettings
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage import Store
from mmd3_assets.vocabulary import NAMED_CORPORA

# The first that finds a corpus has it.
KINDS: list[type[Corpus]] = [*built_in_kinds(), TabooCorpus, OwnCorpus]
DEFAULT_CORPUS = "sample"


def resolve_corpus(text: str, encoding: str = "") -> Corpus:
    """The corpus that the text alone means. `corpus_named` also knows the declared ones."""
    misfits: list[MissingColumns] = []
    for kind in KINDS:
        try:
            corpus = kind.find_encoded(text, encoding)
            if corpus:
                return corpus
        except MissingColumns as error:
            misfits.insert(0, error)
        except (OSError, RuntimeError) as error:
            raise InputError(f"The corpus {text} cannot be read: {error}.") from error
    if misfits:  # The file was most likely meant as the kind of which it lacks least.
        raise min(misfits, key=lambda error: len(error.names))
    raise InputError(
        f"There is no corpus {text!r}. Give {', '.join(NAMED_CORPORA)}, a folder in the layout of "
        "one of those, a labelled file, a file of games, or the NAME of a [corpora.NAME]."
    )


def corpus_named(
    text: str,
    settings: Settings,
    known: Mapping[str, Corpus],
    columns: Mapping[str, str] = {},
    encoding: str = "",
    additions: Additions = AS_REMEMBERED,
) -> Corpus:
    """The corpus that `--corpus` means. What other flags leave open is as the home remembers it."""
    corpus = _of_its_files(text, settings, known, columns, encoding, additions.task)
    return with_additions(corpus, known.get(corpus.name), settings, additions)


def _of_its_files(
    text: str,
    settings: Settings,
    known: Mapping[str, Corpus],
    columns: Mapping[str, str],
    encoding: str,
    task: str,
) -> Corpus:
    here = [corpus for corpus in known.values() if corpus.location == text]
    earlier = next((corpus for corpus in here if isinstance(corpus, OwnCorpus)), None)
    declared = settings.corpora.get(text)
    if declared:
        if columns or encoding or (task == "respond" and declared.task != task):
            key = "columns" if columns else "encoding" if encoding else "task"
            raise InputError(f"{text} is declared in the settings. Set its {key} there.")
        return _declared(text, declared, earlier, known)
    if encoding and text.strip().lower() in NAMED_CORPORA:
        raise InputError(
            f"--encoding is for your own files, and {text} is built in. Give --corpus."
        )
    if here and not encoding:
        encoding = here[0].encoding
    if earlier and task in ("", earlier.task):
        task = earlier.declared.task
    titles = columns or (here[0].column_titles if here else {})
    games = None if task == "respond" else TabooCorpus.with_columns(text, titles, encoding)
    if games:
        return games
    is_new_file = not earlier and text not in NAMED_CORPORA and is_file(text)
    if columns or (task and is_new_file):
        return OwnCorpus.with_columns(text, columns, encoding, earlier, task)
    if earlier and text not in NAMED_CORPORA:  # The sample moves with the installation.
        remembered = earlier.declared.model_copy(update={"encoding": encoding, "task": task})
        return OwnCorpus.declared_as(text, remembered, earlier)
    return resolve_corpus(text, encoding)


def _declared(
    name: str, declared: LabelledFile, earlier: OwnCorpus | None, known: Mapping[str, Corpus]
) -> OwnCorpus:
    """A new declaration that names no columns keeps those that flags gave for its file."""
    columns = {}
    if earlier and earlier.declared.file == declared.file:
        columns = earlier.inherited_columns
    elif not earlier:
        for corpus in known.values():
            if isinstance(corpus, OwnCorpus) and corpus.location == declared.file:
                columns = corpus.declared.columns
    if "columns" in declared.model_fields_set or not columns:
        return OwnCorpus.declared_as(name, declared, earlier)
    corpus = OwnCorpus.declared_as(name, declared.model_copy(update={"columns": columns}), earlier)
    return corpus.model_copy(update={"inherited_columns": columns})


def chosen_corpus(
    settings: Settings,
    store: Store,
    columns: Mapping[str, str] = {},
    encoding: str = "",
    additions: Additions = AS_REMEMBERED,
) -> Corpus:
    last = None if settings.corpus else last_corpus(store)
    if last and not (columns or encoding or additions.are_given or additions.task):
        return current(last, settings)
    default = last.location if last else DEFAULT_CORPUS
    text = settings.corpus or default
    return corpus_named(text, settings, known_corpora(store), columns, encoding, additions)


def take_up(
    corpus: Corpus, settings: Settings, store: Store, additions: Additions, *, is_described: bool
) -> Corpus | None:
    """Check a chosen corpus, and keep what flags have said of it. Gives its earlier record."""
    known = known_corpora(store)
    earlier = known.pop(corpus.name, None)
    if not additions.draws_sheet:
        refuse_unused_rewrites(corpus, settings, known.values())
    if additions.pairs and isinstance(corpus, LabelledCorpus) and not corpus.files_are_gone:
        corpus.rows()  # A sheet that is refused must not take the place of those in use.
    if is_described or additions.task:  # Now, since a worker finds it in the store.
        remember(store, corpus, as_last=False)
    return earlier


def last_corpus(store: Store) -> Corpus | None:
    last = store.records("home").get("corpus")
    return known_corpora(store).get(last["name"]) if last else None


def current(corpus: Corpus, settings: Settings) -> Corpus:
    """The corpus as its files are now: a locale may have been added."""
    if corpus.files_are_gone and corpus.location not in settings.corpora:
        return corpus
    return corpus_named(corpus.location, settings, {corpus.name: corpus})


def known_corpora(store: Store) -> dict[str, Corpus]:
    """The home's corpora, by name. One of a kind that this mmd3 lacks is left out, and kept."""
    return {
        name: kind.model_validate(record)
        for name, record in store.records("corpora").all().items()
        for kind in KINDS
        if record["layout"] in kind.layouts
    }


def remember(store: Store, corpus: Corpus, *, as_last: bool = True) -> None:
    if store.is_read_only:
        return
    record = corpus.model_copy(update=corpus.as_remembered).model_dump(mode="json")
    if store.records("corpora").get(corpus.name) != record:
        store.records("corpora").put(corpus.name, record)
    if as_last:
        if store.records("home").get("corpus") != {"name": corpus.name}:
            store.records("home").put("corpus", {"name": corpus.name})
        store.records("home").delete("suite")


def offered_corpora(settings: Settings, store: Store) -> list[Corpus]:
    """The chosen corpus, the declared ones and those used before.

    One broken file must not take down the rest.
    """
    corpora = known_corpora(store)
    for name, corpus in corpora.items():
        with suppress(Mmd3Error):
            corpora[name] = current(corpus, settings)
    for text in settings.corpora:
        with suppress(Mmd3Error):
            declared = corpus_named(text, settings, corpora)
            corpora[declared.name] = declared
            # This pins a file on the hub, and keeps a corpus in the graph if its file breaks.
            remember(store, declared, as_last=False)
    try:
        chosen = chosen_corpus(settings, store)
    except Mmd3Error:
        if not corpora:
            raise
        return list(corpora.values())
    return list({**corpora, chosen.name: chosen}.values())


def declared_suite(name: str, settings: Settings) -> SuiteSettings:
    known = {**BUILT_IN_SUITES, **settings.suites}
    if name not in known:
        raise InputError(
            f"There is no suite {name!r}. Give --suite with one of {', '.join(known)}, declare it "
            f"as [suites.NAME] in mmd3.toml, or give --corpus."
        )
    return known[name]


def suite_named(name: str, settings: Settings, store: Store) -> Suite:
    """The suite with its corpora. One that cannot be read stays a member, with the reason."""
    declared = declared_suite(name, settings)
    known = known_corpora(store)
    members: list[Member] = []
    for text in declared.corpora:
        is_advisory = text in declared.advisory
        try:
            corpus = corpus_named(text, settings, known)
            metric = settings.gate.over(corpus.policy).metric
            corpus.metrics[metric]  # One that lacks it cannot be judged.
        except Mmd3Error as error:
            members.append(Member(PurePath(text).name, is_advisory, None, str(error)))
            continue
        if any(member.corpus and member.corpus.name == corpus.name for member in members):
            raise InputError(f"The suite {name} names {corpus.title} twice.")
        remember(store, corpus, as_last=False)
        members.append(Member(corpus.title, is_advisory, corpus))
    return Suite(name, members, settings, store)


def chosen_suite(settings: Settings, store: Store | None) -> str:
    """The one that the settings name, else the last one used, unless a corpus was used since."""
    if settings.suite or settings.corpus or store is None:
        return settings.suite
    return (store.records("home").get("suite") or {}).get("name", "")


def remember_suite(suite: Suite) -> None:
    if suite.store.is_read_only:
        return
    suite.store.records("suites").put(suite.name, {})
    suite.store.records("home").put("suite", {"name": suite.name})


def offered_suites(settings: Settings, store: Store) -> list[Suite]:
    """The declared ones, and the built-in ones that are in use. Their corpora become known."""
    used = {settings.suite, *(w.suite for w in settings.watch), *store.records("suites").names()}
    names = dict.fromkeys([*settings.suites, *(name for name in BUILT_IN_SUITES if name in used)])
    return [suite_named(name, settings, store) for name in names]
