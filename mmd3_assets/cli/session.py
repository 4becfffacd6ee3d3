"""What every benchmark command starts with: a home, a corpus and a way to launch runs."""

import uuid
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from mmd3_assets.benchmark.bench import Bench, Order, Table
from mmd3_assets.benchmark.corpora import chosen_corpus, files_are_gone, remember
from mmd3_assets.benchmark.graph import REWRITES
from mmd3_assets.benchmark.plan import data_steps, result_step
from mmd3_assets.benchmark.stage import explain
from mmd3_assets.checks.finding import Finding
from mmd3_assets.cli.alerting import alerting
from mmd3_assets.cli.console import say, showing_progress, warn
from mmd3_assets.cli.home import open_home
from mmd3_assets.defs.instance import open_instance
from mmd3_assets.defs.launch import Launcher
from mmd3_assets.vocabulary import SAMPLE_NOTICE


@dataclass(frozen=True)
class Session:
    bench: Bench
    launcher: Launcher

    def build(self, subsets: Collection[str] = (), *, ask_models: bool = False) -> None:
        """Bring the data up to date: these subsets, and all that were built before."""
        bench = self.bench
        self.launcher.complete(data_steps(bench, subsets, ask_models=ask_models))
        remember(bench.store, bench.corpus)
        for name in {*subsets, *bench.built_subsets()}.intersection(bench.rewrites):
            if (model := bench.rewrites[name].model) and not REWRITES.is_fresh(bench, (name,)):
                warn(f"{name} is not up to date. `mmd3 build` asks {model} to rewrite it.")

    def score(self) -> None:
        """Bring the results up to date with the stored answers."""
        self.launcher.complete([result_step()])


@contextmanager
def open_session(
    home: Path | None, corpus: str | None, order: Order | None = None
) -> Iterator[Session]:
    settings, store = open_home(home, corpus)
    order = replace(order or Order(), command=uuid.uuid4().hex)
    bench = Bench(settings, store, chosen_corpus(settings, store), order)
    say(f"Corpus: {bench.corpus.location}")
    if bench.corpus.demonstration:
        say(SAMPLE_NOTICE, "yellow")
    if files_are_gone(bench.corpus):
        warn(f"{bench.corpus.location} is gone, so the tables that were made from it are used.")
    with (
        open_instance(settings) as instance,
        alerting(instance, settings, store),
        showing_progress(),
    ):
        yield Session(bench, Launcher(bench, instance))


def warn_of(findings: Iterable[tuple[Table, Finding]]) -> None:
    for table, finding in findings:
        if not finding.passed:
            warn(f"{' '.join([*table[1:], finding.check])}: {explain(finding)}")
