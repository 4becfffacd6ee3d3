"""What a command starts with: a home's settings and store, and a runner for its corpus."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path

from mmd3_assets.automation.commands import command_at_work
from mmd3_assets.console import say, showing_progress, warn
from mmd3_assets.corpora.catalogue import (
    chosen_corpus,
    chosen_suite,
    remember,
    remember_suite,
    suite_named,
    take_up,
)
from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.corpora.labelled.additions import AS_REMEMBERED, Additions
from mmd3_assets.corpora.labelled.corpus import LabelledCorpus
from mmd3_assets.corpora.labelled.own import OwnCorpus
from mmd3_assets.errors import InputError
from mmd3_assets.files.wording import listed
from mmd3_assets.home.lazy_engine import LazyEngine, open_engine
from mmd3_assets.migration import open_store
from mmd3_assets.models.registry import Registry
from mmd3_assets.pipeline.options import columns_of
from mmd3_assets.pipeline.suites import Suite
from mmd3_assets.pipeline.workspace import StepOptions
from mmd3_assets.runner.runner import Runner, introduce
from mmd3_assets.settings.root import Settings
from mmd3_assets.settings_file import load_settings, repair_command
from mmd3_assets.storage import Store


def open_home(home: Path | None, corpus: str | None = None) -> tuple[Settings, Store]:
    """The settings and the store. It comes first, so that a newer format is refused untouched."""
    settings = load_settings(home=home, corpus=corpus)
    try:
        store = open_store(settings.store_location, repair=repair_command(settings))
    except (NotADirectoryError, FileExistsError, PermissionError) as error:
        raise InputError(
            f"{settings.store or settings.home} cannot hold mmd3's state ({error.strerror}). "
            "Choose another folder."
        ) from error
    # Without these, a command would fall back in silence to another corpus.
    lost = chain(*map(store.damaged_records, ("home", "corpora")))
    store.refuse(
        lost, f"Or set it aside with `{store.repair}`, and name the corpus or suite again."
    )
    return settings, store


@contextmanager
def open_runner(
    home: Path | None,
    corpus: str | None,
    suite: str = "",
    columns: Sequence[str] | None = None,
    step_options: StepOptions | None = None,
    *,
    encoding: str = "",
    additions: Additions = AS_REMEMBERED,
) -> Iterator[Runner]:
    is_described = bool(columns or encoding or additions.are_given)
    refuse_both(corpus or is_described, suite)
    settings, store = open_home(home, corpus)
    chosen: Suite | Corpus
    earlier = None
    if not (suite or is_described):
        suite = chosen_suite(settings, store)
    if suite:
        chosen = suite_named(suite, settings, store)
        _introduce_suite(chosen)
    else:
        chosen = chosen_corpus(settings, store, columns_of(columns), encoding, additions)
        earlier = take_up(chosen, settings, store, additions, is_described=is_described)
        introduce(chosen)
        _introduce_additions(chosen, earlier)
    with at_work(settings, store) as engine:
        try:
            yield Runner(settings, store, engine, chosen, step_options)
        finally:
            # Rewrites or pairs that were only priced must not change a verdict.
            if earlier and additions.judging.is_dry_run and additions.are_subsets:
                remember(store, earlier, as_last=False)


@contextmanager
def at_work(settings: Settings, store: Store) -> Iterator[LazyEngine | None]:
    """The engine for one command. A read-only home has none, and can still be read."""
    if store.is_read_only or (settings.home.exists() and not os.access(settings.home, os.W_OK)):
        with showing_progress():
            yield None
        return
    with (
        open_engine(settings, store) as engine,
        _alerting(engine, settings),
        showing_progress(),
    ):
        yield engine


@contextmanager
def changing_models(home: Path | None) -> Iterator[tuple[Settings, Store, Registry]]:
    """Open the home's registry, and afterwards make the UI's partitions follow it."""
    settings, store = open_home(home)
    yield settings, store, Registry(store)
    with open_engine(settings, store) as engine:
        engine.show_models(store)


def refuse_both(corpus: object, suite: str) -> None:
    if corpus and suite:
        raise InputError(
            "--suite names its own corpora. Leave out --corpus, --column, --encoding, --rewrite, "
            "--pairs, --judge and --criterion."
        )


@contextmanager
def _alerting(engine: LazyEngine, settings: Settings) -> Iterator[None]:
    """Keep the sensors from racing the command, and send its alerts without a daemon."""
    try:
        with command_at_work(settings.home):
            yield
    except Exception:  # Not after Ctrl-C, which should not wait for a channel.
        with suppress(Exception):  # A full disk fails both, and is reported once.
            _send(engine)
        raise
    try:
        _send(engine)
    except Exception as error:  # The command's own outcome must stand.
        warn(f"Alerts wait for the next command or the daemon ({type(error).__name__}).")


def _send(engine: LazyEngine) -> None:
    delivery = engine.send_alerts()
    if delivery.sent:
        say(f"Alerts sent: {delivery.sent}.")
    for warning in delivery.warnings:
        warn(warning)


def _introduce_additions(corpus: Corpus, earlier: Corpus | None) -> None:
    if not isinstance(corpus, LabelledCorpus):
        return
    if corpus.asked_rewrites:
        say(f"Synthetic rewrites, which nobody wrote: {listed(corpus.asked_rewrites)}")
    if corpus.sheets:
        say(f"Pairs: {listed(corpus.sheets)}")
    if corpus.judge:
        version = corpus.judge.version
        where = f" at {version.address}" if version.address else ""
        say(f"Judge: {version.name}{where}. {corpus.judge.criterion}".strip())
    if isinstance(earlier, LabelledCorpus):
        now = {*corpus.asked_rewrites, *corpus.sheets}
        dropped = [name for name in (*earlier.asked_rewrites, *earlier.sheets) if name not in now]
        if dropped:
            warn(f"No longer used: {listed(dropped)}. To keep one, name it beside the others.")
    if isinstance(earlier, OwnCorpus) and isinstance(corpus, OwnCorpus):
        unmapped = sorted(earlier.declared.columns.keys() - corpus.declared.columns.keys())
        if unmapped:
            warn(f"No column is named any more for {listed(unmapped)}. Name all of them at once.")


def _introduce_suite(suite: Suite) -> None:
    titles = (
        f"{member.title} (advisory)" if member.advisory else member.title
        for member in suite.members
    )
    say(f"Suite: {suite.name}, of {', '.join(titles)}")
    for member in suite.members:
        if member.corpus is None:
            warn(f"{member.title}: {member.problem}")
        elif member.corpus.files_are_gone:
            warn(f"{member.corpus.origin} is gone, so the tables that were made from it are used.")
    remember_suite(suite)
