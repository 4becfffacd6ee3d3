"""The runner has an engine make the tables that are due, for a corpus or a suite."""

import uuid
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Protocol, TypeVar

from mmd3_assets.checks.finding import Finding
from mmd3_assets.console import say, warn
from mmd3_assets.corpora.catalogue import remember
from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.errors import DamagedStore, Mmd3Error, WorkError
from mmd3_assets.files.frames import grouped
from mmd3_assets.files.wording import plural
from mmd3_assets.gate.signoffs import SignOffs
from mmd3_assets.models.hosted.ledger import Ledger
from mmd3_assets.pipeline.integrity import require_whole
from mmd3_assets.pipeline.overrides import AS_STORED, PolicyOverrides, corpus_results
from mmd3_assets.pipeline.plan import (
    GRADES,
    PREDICTIONS,
    Step,
    data_steps,
    due,
    grading_steps,
    result_step,
    stale_rewrites,
)
from mmd3_assets.pipeline.stage import BaseStage, explain, require_sound
from mmd3_assets.pipeline.stages.grades import ask_anew
from mmd3_assets.pipeline.stages.imports import behind_imports
from mmd3_assets.pipeline.stages.report import report_path
from mmd3_assets.pipeline.stages.results import Gate, sign_offs
from mmd3_assets.pipeline.suites import BUILD_FAILURES, Suite, suite_results, suite_step
from mmd3_assets.pipeline.workspace import Partition, StepOptions, Table, TableGroup, Workspace
from mmd3_assets.process.interrupts import Job, raise_first, side_by_side
from mmd3_assets.process.progress import noting
from mmd3_assets.report.gate_results import GateResults
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage import Store
from mmd3_assets.storage.atomic import AnyPath

Made = TypeVar("Made")


class Engine(Protocol):
    """Dagster, which takes seconds to import, and so is not named here."""

    def show_models(self, store: Store) -> None: ...

    def is_reported(self, work: TableGroup, stage: BaseStage[Any], partition: Partition) -> bool:
        """Whether it shows the table as it is stored."""

    def launch(self, step: Step) -> None: ...

    def most_at_once(self, *, on_workers: bool) -> int:
        """How many runs may wait together for a hosted model, or for workers."""


class Runner:
    """One command's work on what it has chosen: a corpus, a suite, or neither."""

    def __init__(
        self,
        settings: Settings,
        store: Store,
        engine: Engine | None,
        chosen: Suite | Corpus | None = None,
        step_options: StepOptions | None = None,
    ) -> None:
        """Without an engine, as in a read-only home, nothing may be due."""
        self.settings = settings
        self.store = store
        self.engine = engine
        # One command id, so that all the corpora share one budget.
        self.step_options = replace(step_options or StepOptions(), command=uuid.uuid4().hex)
        self.suite = chosen if isinstance(chosen, Suite) else None
        corpora = self.suite.corpora if self.suite else []
        if isinstance(chosen, Corpus):
            corpora = [chosen]
        self.works = [
            Workspace(settings, store, corpus, step_options=self.step_options) for corpus in corpora
        ]
        self._standing: Suite | None = None  # The suite as it was last scored.
        self._failures: dict[str, Mmd3Error] = {}  # By corpus.
        self._broken: set[str] = set()  # The corpora that could not even be built.
        self._graded: set[str] = set()  # Those whose judge has been asked in this command.

    def complete(self, steps: Iterable[Step]) -> None:
        """Launch nothing for a step that is done, and stop at the first that fails."""
        if self.engine:
            self.engine.show_models(self.store)
        for step in steps:
            wanted = due(step, self._is_done)
            if wanted and self.engine:
                self.engine.launch(wanted)
            elif wanted:
                raise WorkError(
                    f"{self.settings.home} is read-only, and {step.work.title(wanted.tables[0])} "
                    "is not up to date for this mmd3 and these settings. Work on a writable copy, "
                    "with --home."
                )
            require_sound(step.work, step.tables)

    def build(
        self, work: Workspace, subsets: Collection[str] = (), *, ask_models: bool = False
    ) -> None:
        """Bring a corpus's data up to date: these subsets, and all that were built before."""
        self.complete(data_steps(work, subsets, ask_models=ask_models))
        remember(self.store, work.corpus, as_last=not self.suite)
        for name in stale_rewrites(work, {*subsets, *work.built_subsets()}):
            model = work.rewrites[name].model
            warn(f"{name} is not up to date. `mmd3 build` asks {model} to rewrite it.")

    def grade(self, work: Workspace) -> int:
        """Have the judge grade every reply that lacks its grade. Gives how many requests failed."""
        if not work.corpus.judge:
            return 0
        self._catch_up(work)
        if work.name not in self._graded:
            self._graded.add(work.name)
            ask_anew(work)
        steps = grading_steps(work)
        self.complete(steps)
        return sum(GRADES.can_retry(work, cell) for step in steps for cell in step.partitions)

    def score(self, work: Workspace) -> None:
        """Bring a corpus's results up to date with the stored answers. No judge is asked."""
        self._catch_up(work)
        steps = [
            replace(step, partitions=GRADES.stored(work, step.partitions))
            for step in grading_steps(work)
        ]
        self.complete([*steps, result_step(work)])

    def say_usage(self) -> None:
        usage = Ledger(self.store, self.step_options.command, self.settings.budget).run_usage()
        if usage.requests:
            cost = "" if usage.unpriced_tokens else f", which cost {usage.cost:,.4f}"
            requests = plural(usage.requests, "request")
            say(f"Hosted models: {requests} and {usage.tokens:,} tokens{cost}.")

    def _catch_up(self, work: Workspace) -> None:
        require_whole(self.store, [work.name])
        by_model = grouped(behind_imports(work), lambda cell: cell[0])
        self.complete(Step(work, (PREDICTIONS,), cells) for cells in by_model.values())

    def build_all(self) -> None:
        self._each_at_once(self.build)
        for work in self.works:
            if self.engine and work.name not in self._broken:
                self.store.records(BUILD_FAILURES).delete(work.name)

    def score_all(self) -> None:
        """Bring the data, the results and the report up to date with the stored answers."""
        self.build_all()
        self._each_at_once(self.score)
        if self.suite:
            for _ in self.works:  # Corpora that share items are baselines for each other.
                sound = (work for work in self.works if work.name not in self._broken)
                if all(Gate().is_fresh(work, ()) for work in sound):
                    break
                self._each_at_once(self.score)
            self._standing = self.suite.as_it_stands()
            if self.engine:
                self.complete([suite_step(self._standing, self.step_options)])

    def gate_results(self, overrides: PolicyOverrides = AS_STORED) -> GateResults:
        self.score_all()
        if self._standing:
            return suite_results(self._standing, overrides)
        return corpus_results(self.works[0], overrides)

    def each(self, action: Callable[[Workspace], Made], *, is_building: bool = False) -> list[Made]:
        """Act on each corpus. In a suite, one that fails is named and the others go on."""
        if self.suite is None:
            return list(map(action, self.works))
        made = []
        for work in self.works:
            if work.name in self._broken:
                continue
            try:
                made.append(action(work))
            except Mmd3Error as error:
                # Going on would give a verdict without a corpus that is only damaged or stale.
                if isinstance(error, DamagedStore) or self.engine is None:
                    raise
                warn(f"{work.corpus.title}: {error}")
                self._failures.setdefault(work.name, error)
                if is_building:
                    self._broken.add(work.name)
                    self.store.records(BUILD_FAILURES).put(work.name, {"message": str(error)})
        return made

    def job(
        self, work: Workspace, title: str, action: Callable[[], object], *, waits: bool = False
    ) -> Job:
        """A job for `at_once`. Beside workers, every job mostly waits."""

        def labelled() -> None:
            with noting(f" on {work.corpus.title}" if self.suite else ""):
                action()

        return Job(title, labelled, waits or work.is_on_workers, group=work.name)

    def at_once(self, jobs: Sequence[Job]) -> None:
        on_workers = any(work.is_on_workers for work in self.works)
        side_by_side(jobs, self.engine.most_at_once(on_workers=on_workers) if self.engine else 1)

    @property
    def sign_offs(self) -> SignOffs:
        return self.suite.sign_offs if self.suite else sign_offs(self.works[0])

    @property
    def report_path(self) -> AnyPath:
        return self.suite.report_path if self.suite else report_path(self.works[0])

    def require_every_corpus(self) -> None:
        """End a command with an error if its work failed on a corpus that the suite requires."""
        for member in self.suite.members if self.suite else ():
            failure = self._failures.get(member.corpus.name) if member.corpus else member.problem
            if failure and not member.advisory:
                raise WorkError(
                    f"{member.title} failed: {failure} The work on the other corpora is kept."
                )

    def _is_done(self, work: TableGroup, stage: BaseStage[Any], partition: Partition) -> bool:
        if not stage.is_fresh(work, partition):
            return False
        return self.engine is None or self.engine.is_reported(work, stage, partition)

    def _each_at_once(self, action: Callable[[Workspace], None]) -> None:
        jobs = {
            work.name: self.job(work, work.corpus.title, partial(action, work))
            for work in self.works
            if work.name not in self._broken
        }
        self.at_once(list(jobs.values()))
        self.each(lambda work: raise_first([jobs[work.name]]), is_building=True)


def require_answers(failed: int) -> None:
    if failed:
        raise WorkError(
            f"{failed} requests failed, so their cells are partial. The other answers are kept: "
            "run the same command again to ask for these alone."
        )


def introduce(corpus: Corpus) -> None:
    say(f"Corpus: {corpus.origin}")
    for paragraph in corpus.about:
        say(paragraph, "dim")
    if corpus.notice:
        say(corpus.notice, "yellow")
    if corpus.files_are_gone:
        warn(f"{corpus.origin} is gone, so the tables that were made from it are used.")


def warn_of(findings: Iterable[tuple[Table, Finding]], corpus: str = "") -> None:
    for table, finding in findings:
        if not finding.passed:
            warn(f"{' '.join([corpus, *table[1:], finding.check]).strip()}: {explain(finding)}")
