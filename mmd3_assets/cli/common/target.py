"""What a command works on: one corpus, or each corpus of a suite."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

import dagster as dg

from mmd3_assets.cli.common.choices import trial_of
from mmd3_assets.cli.common.console import say, warn
from mmd3_assets.cli.common.options import PolicyFlags, columns_of, refuse_both
from mmd3_assets.cli.common.session import Session, at_work, introduce, open_home
from mmd3_assets.corpora.catalogue import chosen_corpus, remember
from mmd3_assets.corpora.suites import chosen_suite, remember_suite, suite_named
from mmd3_assets.defs.runtime.launcher import Launcher, complete_suite
from mmd3_assets.errors import Mmd3Error, WorkError
from mmd3_assets.gate.signoffs import SignOffs
from mmd3_assets.pipeline.stages.report import report_path
from mmd3_assets.pipeline.stages.results import sign_offs
from mmd3_assets.pipeline.suites import BUILD_FAILURES, Suite, suite_release
from mmd3_assets.pipeline.trials import corpus_release
from mmd3_assets.pipeline.workspace import Order, Workspace
from mmd3_assets.report.release.data import Release
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage import Store
from mmd3_assets.storage.atomic import AnyPath

Made = TypeVar("Made")
NO_FLAGS = PolicyFlags()


@dataclass
class Target:
    settings: Settings
    store: Store
    instance: dg.DagsterInstance
    sessions: list[Session]
    suite: Suite | None = None
    _standing: Suite | None = None  # The suite as it was last scored.
    _failures: dict[str, Mmd3Error] = field(default_factory=dict)  # By corpus.
    _broken: set[str] = field(default_factory=set)  # Those that could not even be built.

    def each(self, action: Callable[[Session], Made], *, is_building: bool = False) -> list[Made]:
        """In a suite, a corpus that fails is named and the others go on."""
        if self.suite is None:
            return list(map(action, self.sessions))
        made = []
        for session in self.sessions:
            corpus = session.work.corpus
            try:
                made += [] if corpus.name in self._broken else [action(session)]
            except Mmd3Error as error:
                warn(f"{corpus.title}: {error}")
                self._failures.setdefault(corpus.name, error)
                if is_building:
                    self._broken.add(corpus.name)
                    self.store.records(BUILD_FAILURES).put(corpus.name, {"message": str(error)})
        return made

    def build(self) -> None:
        self.each(Session.build, is_building=True)
        for name in {session.work.corpus.name for session in self.sessions} - self._broken:
            self.store.records(BUILD_FAILURES).delete(name)

    def score(self) -> None:
        """Bring the data, the results and the report up to date with the stored answers."""
        self.build()
        self.each(Session.score, is_building=True)
        if self.suite:
            self._standing = self.suite.as_it_stands()
            complete_suite(self.instance, self._standing)

    def release(self, flags: PolicyFlags = NO_FLAGS) -> Release:
        trial = trial_of(self.store, flags)
        self.score()
        if self._standing:
            return suite_release(self._standing, trial)
        return corpus_release(self.sessions[0].work, trial)

    @property
    def sign_offs(self) -> SignOffs:
        return self.suite.sign_offs if self.suite else sign_offs(self.sessions[0].work)

    @property
    def report_path(self) -> AnyPath:
        return self.suite.report_path if self.suite else report_path(self.sessions[0].work)

    def require_whole(self) -> None:
        """At the end of a command whose work is not done while a required corpus lacks it."""
        for member in self.suite.members if self.suite else ():
            failure = self._failures.get(member.corpus.name) if member.corpus else member.problem
            if failure and not member.advisory:
                raise WorkError(
                    f"{member.title} failed: {failure} The work on the other corpora is kept."
                )


@contextmanager
def open_target(
    home: Path | None,
    corpus: str | None,
    suite: str = "",
    columns: Sequence[str] | None = None,
    order: Order | None = None,
) -> Iterator[Target]:
    refuse_both(corpus or columns, suite)
    settings, store = open_home(home, corpus)
    order = replace(order or Order(), command=uuid.uuid4().hex)  # One budget for all corpora.
    name = suite or ("" if columns else chosen_suite(settings, store))
    chosen = suite_named(name, settings, store) if name else None
    corpora = chosen.corpora if chosen else [chosen_corpus(settings, store, columns_of(columns))]
    works = [Workspace(settings, store, one, order) for one in corpora]
    if chosen:
        _introduce_suite(chosen)
    else:
        if columns:  # Now, since a worker in another process finds the mapping in the store.
            remember(store, corpora[0], as_last=False)
        introduce(corpora[0])
    with at_work(settings, store) as instance:
        sessions = [Session(work, Launcher(work, instance), bool(chosen)) for work in works]
        yield Target(settings, store, instance, sessions, chosen)


def _introduce_suite(suite: Suite) -> None:
    titles = (one.title + " (advisory)" * one.advisory for one in suite.members)
    say(f"Suite: {suite.name}, of {', '.join(titles)}")
    for member in suite.members:
        if member.corpus is None:
            warn(f"{member.title}: {member.problem}")
        elif member.corpus.files_are_gone:
            warn(f"{member.corpus.origin} is gone, so the tables that were made from it are used.")
    remember_suite(suite)
