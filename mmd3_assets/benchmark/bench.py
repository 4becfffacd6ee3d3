"""One corpus in one store, with the settings and the scope of the work at hand."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from mmd3_assets.corpus.sources import Corpus
from mmd3_assets.errors import WorkError
from mmd3_assets.settings.rewrite import Rewrite
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage import Manifest, Store
from mmd3_assets.vocabulary import TASKS, EvaluatedSplit, Task, subset_order

Partition = tuple[str, ...]  # Empty, a subset, a problem, or a model and a problem.
Table = tuple[str, ...]  # A stage's name, then one of its partitions.


class Scope(NamedTuple):
    """The items of a subset that a model is asked."""

    split: EvaluatedSplit = "test"
    limit: int | None = None


@dataclass(frozen=True)
class Order:
    """What a command wants of the models, beyond which cells."""

    scope: Scope | None = None  # None: as the cell was last asked, else the test split.
    test_on: tuple[str, ...] = ()  # The subsets that adapters answer; empty: as last time.
    together: tuple[str, ...] = ()  # Further problems to ask in the same pass over a model.
    command: str = ""  # Runs with the same value share one budget.


@dataclass(frozen=True)
class Bench:
    settings: Settings
    store: Store
    corpus: Corpus
    order: Order = Order()

    @cached_property
    def rewrites(self) -> dict[str, Rewrite]:
        return rewrites_of(self.corpus, self.settings)

    @cached_property
    def subsets(self) -> list[str]:
        return subsets_of(self.corpus, self.settings)

    def built_subsets(self) -> list[str]:
        """A rewrite that nobody asked for is not built, and later stages go without it."""
        return [s for s in self.subsets if s not in self.rewrites or self.manifest("splits", s)]

    def manifest(self, *table: str) -> Manifest | None:
        return self.store.tables.manifest((self.corpus.name, *table))

    def manifests(self, *prefix: str) -> list[Manifest]:
        return list(self.store.tables.under((self.corpus.name, *prefix)))

    def required(self, *table: str) -> Manifest:
        if manifest := self.manifest(*table):
            return manifest
        raise WorkError(
            f"{self.title(table)} has not been made yet. Materialize it first, or run `mmd3 build`."
        )

    def read(self, *table: str, part: str = "rows") -> pd.DataFrame:
        return self.store.tables.read(self.required(*table), part)

    def parts(self, *table: str) -> dict[str, pd.DataFrame]:
        manifest = self.required(*table)
        return {part: self.store.tables.read(manifest, part) for part in manifest.parts}

    def items(self) -> pd.DataFrame:
        return pd.concat([self.read("splits", s) for s in self.built_subsets()], ignore_index=True)

    def title(self, table: Table) -> str:
        stage, *partition = table
        where = f" ({', '.join(partition)})" if partition else ""
        return f"mmd3/{self.corpus.name}/{stage}{where}"


def rewrites_of(corpus: Corpus, settings: Settings) -> dict[str, Rewrite]:
    """The derived subsets that apply. A subset that comes with the corpus is never replaced."""
    return {
        name: rewrite
        for name, rewrite in sorted(settings.rewrites.items(), key=lambda e: subset_order(e[0]))
        if rewrite.enabled and rewrite.source in corpus.native and name not in corpus.subsets
    }


def subsets_of(corpus: Corpus, settings: Settings) -> list[str]:
    return sorted([*corpus.subsets, *rewrites_of(corpus, settings)], key=subset_order)


def problem_key(task: Task, subset: str) -> str:
    return f"{task}.{subset}"


def split_problem(problem: str) -> tuple[Task, str]:
    name, _, subset = problem.partition(".")
    return TASKS[TASKS.index(name)], subset


def problems_of(subsets: list[str], tasks: tuple[Task, ...] = TASKS) -> list[str]:
    """Task first, so that one task's cells are an unbroken range of partitions."""
    return [problem_key(task, subset) for task in tasks for subset in subsets]
