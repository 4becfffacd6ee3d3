"""One corpus, with a way to launch runs for it."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

import pandas as pd

from mmd3_assets.checks.finding import Finding
from mmd3_assets.console import say, warn
from mmd3_assets.corpora.catalogue import remember
from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.evaluation.launcher import Launcher
from mmd3_assets.frames import grouped
from mmd3_assets.pipeline.integrity import require_whole
from mmd3_assets.pipeline.plan import PREDICTIONS, Step, data_steps, result_step, stale_rewrites
from mmd3_assets.pipeline.stage import explain
from mmd3_assets.pipeline.stages.scores import behind_imports
from mmd3_assets.pipeline.workspace import Table, Workspace
from mmd3_assets.progress import LABEL_SUFFIX
from mmd3_assets.side_by_side import Errand


@dataclass(frozen=True)
class Session:
    work: Workspace
    launcher: Launcher
    in_suite: bool = False

    @property
    def name(self) -> str:
        return self.work.corpus.name

    def errand(self, title: str, action: Callable[[], object], *, waits: bool = False) -> Errand:
        """Beside workers, all work is waiting."""

        def labelled() -> None:
            token = LABEL_SUFFIX.set(f" on {self.work.corpus.title}" * self.in_suite)
            try:
                action()
            finally:
                LABEL_SUFFIX.reset(token)

        return Errand(title, labelled, waits or self.work.is_on_workers, group=self.name)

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
        work = self.work
        require_whole(work.settings, work.store, [work.corpus.name])
        imported = grouped(behind_imports(work), lambda cell: cell[0]).values()
        steps = (Step((PREDICTIONS,), cells) for cells in imported)
        self.launcher.complete([*steps, result_step(work.corpus)])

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


def warn_of(findings: Iterable[tuple[Table, Finding]], corpus: str = "") -> None:
    for table, finding in findings:
        if not finding.passed:
            warn(f"{' '.join([corpus, *table[1:], finding.check]).strip()}: {explain(finding)}")
