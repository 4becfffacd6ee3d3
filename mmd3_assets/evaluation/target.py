"""What is worked on: one corpus, or each corpus of a suite."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self, TypeVar

from mmd3_assets.console import warn
from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.errors import DamagedStore, Mmd3Error, WorkError
from mmd3_assets.evaluation.launcher import Engine, Launcher
from mmd3_assets.evaluation.session import Session
from mmd3_assets.gate.signoffs import SignOffs
from mmd3_assets.pipeline.stages.report import report_path
from mmd3_assets.pipeline.stages.results import sign_offs
from mmd3_assets.pipeline.suites import BUILD_FAILURES, Suite, suite_release
from mmd3_assets.pipeline.trials import AS_STORED, Trial, corpus_release
from mmd3_assets.pipeline.workspace import Order, Workspace
from mmd3_assets.report.release.data import Release
from mmd3_assets.settings.root import Settings
from mmd3_assets.side_by_side import Errand, raise_first, side_by_side
from mmd3_assets.storage import Store
from mmd3_assets.storage.atomic import AnyPath

Made = TypeVar("Made")


@dataclass
class Target:
    settings: Settings
    store: Store
    engine: Engine | None  # None in a read-only home.
    order: Order
    sessions: list[Session]
    suite: Suite | None = None
    _standing: Suite | None = None  # The suite as it was last scored.
    _failures: dict[str, Mmd3Error] = field(default_factory=dict)  # By corpus.
    _broken: set[str] = field(default_factory=set)  # Those that could not even be built.

    @classmethod
    def of(
        cls,
        chosen: Suite | Corpus,
        settings: Settings,
        store: Store,
        engine: Engine | None,
        order: Order,
    ) -> Self:
        suite, corpora = (chosen, chosen.corpora) if isinstance(chosen, Suite) else (None, [chosen])
        order = replace(order, command=uuid.uuid4().hex)  # One budget for all corpora.
        works = [Workspace(settings, store, one, order) for one in corpora]
        sessions = [Session(work, Launcher(work, engine), bool(suite)) for work in works]
        return cls(settings, store, engine, order, sessions, suite)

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
                # Going on would give a verdict without a corpus that is only damaged or stale.
                if isinstance(error, DamagedStore) or self.engine is None:
                    raise
                warn(f"{corpus.title}: {error}")
                self._failures.setdefault(corpus.name, error)
                if is_building:
                    self._broken.add(corpus.name)
                    self.store.records(BUILD_FAILURES).put(corpus.name, {"message": str(error)})
        return made

    def at_once(self, errands: Sequence[Errand]) -> None:
        on_workers = any(session.work.is_on_workers for session in self.sessions)
        side_by_side(errands, self.engine.most_at_once(on_workers=on_workers) if self.engine else 1)

    def _each_at_once(self, action: Callable[[Session], None]) -> None:
        sound = {one.name: one for one in self.sessions if one.name not in self._broken}
        errands = {
            name: one.errand(one.work.corpus.title, partial(action, one))
            for name, one in sound.items()
        }
        self.at_once(list(errands.values()))
        self.each(lambda session: raise_first([errands[session.name]]), is_building=True)

    def build(self) -> None:
        self._each_at_once(Session.build)
        for name in {session.work.corpus.name for session in self.sessions} - self._broken:
            if self.engine:
                self.store.records(BUILD_FAILURES).delete(name)

    def score(self) -> None:
        """Bring the data, the results and the report up to date with the stored answers."""
        self.build()
        self._each_at_once(Session.score)
        if self.suite:
            self._standing = self.suite.as_it_stands()
            if self.engine:
                self.engine.complete_suite(self._standing, self.order)

    def release(self, trial: Trial = AS_STORED) -> Release:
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
