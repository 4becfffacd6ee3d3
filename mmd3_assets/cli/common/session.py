"""What every benchmark command starts with: a home, a corpus and a way to launch runs."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import dagster as dg
import pandas as pd

from mmd3_assets.automation.commands import command_at_work
from mmd3_assets.checks.finding import Finding
from mmd3_assets.cli.common.console import say, showing_progress, warn
from mmd3_assets.corpora.catalogue import remember
from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.defs.alerts import send_alerts
from mmd3_assets.defs.partitions import sync_model_partitions
from mmd3_assets.defs.runtime.instance import open_instance
from mmd3_assets.defs.runtime.launcher import Launcher
from mmd3_assets.errors import InputError
from mmd3_assets.models.registry import Registry
from mmd3_assets.pipeline.plan import data_steps, result_step, stale_rewrites
from mmd3_assets.pipeline.stage import explain
from mmd3_assets.pipeline.workspace import Table, Workspace
from mmd3_assets.settings.loading import load_settings
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage import Store


@dataclass(frozen=True)
class Session:
    work: Workspace
    launcher: Launcher
    in_suite: bool = False

    def build(self, subsets: Collection[str] = (), *, ask_models: bool = False) -> None:
        """Bring the data up to date: these subsets, and all that were built before."""
        work = self.work
        self.launcher.complete(data_steps(work, subsets, ask_models=ask_models))
        remember(work.store, work.corpus, as_last=not self.in_suite)
        for name in stale_rewrites(work, {*subsets, *work.built_subsets()}):
            model = work.rewrites[name].model
            warn(f"{name} is not up to date. `mmd3 build` asks {model} to rewrite it.")

    def score(self) -> None:
        """Bring the results up to date with the stored answers."""
        self.launcher.complete([result_step(self.work.corpus)])

    def scored_answers(self) -> pd.DataFrame:
        self.build()
        self.score()
        return self.work.read("scores")


def introduce(corpus: Corpus) -> None:
    say(f"Corpus: {corpus.origin}")
    for paragraph in corpus.about:
        say(paragraph, "dim")
    if corpus.notice:
        say(corpus.notice, "yellow")
    if corpus.files_are_gone:
        warn(f"{corpus.origin} is gone, so the tables that were made from it are used.")


@contextmanager
def at_work(settings: Settings, store: Store) -> Iterator[dg.DagsterInstance]:
    with (
        open_instance(settings) as instance,
        _alerting(instance, settings, store),
        showing_progress(),
    ):
        yield instance


@contextmanager
def changing_models(home: Path | None) -> Iterator[tuple[Settings, Store, Registry]]:
    """The UI's partitions then follow the registry."""
    settings, store = open_home(home)
    yield settings, store, Registry(store)
    with open_instance(settings) as instance:
        sync_model_partitions(instance, store)


def warn_of(findings: Iterable[tuple[Table, Finding]], corpus: str = "") -> None:
    for table, finding in findings:
        if not finding.passed:
            warn(f"{' '.join([corpus, *table[1:], finding.check]).strip()}: {explain(finding)}")


@contextmanager
def _alerting(instance: dg.DagsterInstance, settings: Settings, store: Store) -> Iterator[None]:
    """Keep the sensors from racing the command, and send its alerts without a daemon."""
    try:
        with command_at_work(settings.home):
            yield
    except Exception:  # Not after Ctrl-C, which should not wait for a channel.
        with suppress(Exception):  # A full disk fails both, and is reported once.
            _send(instance, settings, store)
        raise
    try:
        _send(instance, settings, store)
    except Exception as error:  # The command's own outcome must stand.
        warn(f"Alerts wait for the next command or the daemon ({type(error).__name__}).")


def _send(instance: dg.DagsterInstance, settings: Settings, store: Store) -> None:
    delivery = send_alerts(instance, settings, store)
    if delivery.sent:
        say(f"Alerts sent: {delivery.sent}.")
    for warning in delivery.warnings:
        warn(warning)


def open_home(home: Path | None, corpus: str | None = None) -> tuple[Settings, Store]:
    """The store is opened before all else, so that a newer format is refused untouched."""
    settings = load_settings(home=home, corpus=corpus)
    try:
        return settings, Store(settings.store_location)
    except (NotADirectoryError, FileExistsError, PermissionError) as error:
        raise InputError(
            f"{settings.store or settings.home} cannot hold mmd3's state ({error.strerror}). "
            "Choose another folder."
        ) from error
