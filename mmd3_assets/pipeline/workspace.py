"""Where stages work: the tables of a corpus, its partitions, and the options of a step."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from mmd3_assets.corpora.corpus import Axis, Corpus, StoredTable
from mmd3_assets.corpora.varieties import variety_key
from mmd3_assets.errors import InputError, WorkError
from mmd3_assets.models.providers.provider import ModelContext
from mmd3_assets.models.registry import Registry
from mmd3_assets.settings.corpora import Rewrite
from mmd3_assets.settings.policies import GatePolicy
from mmd3_assets.settings.root import Settings
from mmd3_assets.stats.reference import corpus_reference
from mmd3_assets.storage import Manifest, Store
from mmd3_assets.storage.copies import CELL_TABLES
from mmd3_assets.tasks.metric import REFUSAL_RATE
from mmd3_assets.tasks.task import TASKS, Task
from mmd3_assets.vocabulary import EvaluatedSplit, members, pool_of, subset_order

CELL_AXES: tuple[Axis, ...] = ("cell", "tuned_cell")
_MOST_REFUSALS = 0.5  # A higher limit was surely meant as the share to answer.

Partition = tuple[str, ...]  # Empty, a subset, a problem, or a model and a problem.
Table = tuple[str, ...]  # A stage's name, then one of its partitions.


@dataclass(frozen=True)
class Partitions:
    """The keys of each axis. They follow from the settings alone, so Dagster can list them."""

    corpus: Corpus
    settings: Settings

    @cached_property
    def rewrites(self) -> dict[str, Rewrite]:
        return self.corpus.rewrites(self.settings)

    @cached_property
    def controls(self) -> dict[str, str]:
        """Each control, and the rewrite with which it is made."""
        return {name: of for name, of in self.corpus.controls.items() if of in self.rewrites}

    @cached_property
    def keys(self) -> dict[Axis, list[str]]:
        """The keys of each axis. Those of a cell are the keys of its problem."""
        subsets = sorted([*self.corpus.subsets, *self.rewrites, *self.controls], key=subset_order)
        pools = (members(pool) for pool in self.settings.tuning.pools)
        filled = sorted(pool_of(pool) for pool in pools if set(pool).issubset(subsets))
        problems = problems_of(subsets, self.corpus.tasks)
        return {
            "given": sorted(self.corpus.subsets, key=subset_order),
            "derived": list(self.rewrites),
            "subset": subsets,
            "problem": problems,
            "cell": problems,
            "tuned_cell": problems_of(dict.fromkeys([*subsets, *filled]), self.corpus.tasks),
        }


class ItemsTable(StoredTable):
    name = "splits"
    axis = "subset"


class Scope(NamedTuple):
    """The items of a subset that a model is asked."""

    split: EvaluatedSplit = "test"
    limit: int | None = None  # The first of the corpus's order.

    def covers(self, other: "Scope") -> bool:
        """Whether it is to stay where a limit asks for less."""
        if other.limit is None:
            return False
        return self.limit is None or (self.split == other.split and self.limit > other.limit)


@dataclass(frozen=True)
class StepOptions:
    """What a step asks of the models, beyond which cells. A Dagster run has these as tags."""

    scope: Scope | None = None  # None: as the cell was last asked, else the test split.
    test_on: tuple[str, ...] = ()  # The subsets that adapters answer; empty: as last time.
    together: tuple[str, ...] = ()  # Further problems to ask in the same pass over a model.
    command: str = ""  # Runs with the same value share one budget.
    from_ui: bool = False  # The sensor finishes such work if it meets a fault.
    until_settled: bool = False  # The command may come back for the next look.
    is_local: bool = False  # No worker could reach its function or its DataFrame.


@dataclass(frozen=True)
class TableGroup(ABC):
    """The tables under one name in a store: a corpus's, the suites' or the audits'."""

    settings: Settings
    store: Store
    step_options: StepOptions = field(default=StepOptions(), kw_only=True)

    @property
    @abstractmethod
    def name(self) -> str:
        """The first word of its tables' keys."""

    @property
    def is_on_workers(self) -> bool:
        return False

    def judges_input(self, stage: str) -> bool:
        return False

    def manifest(self, *table: str) -> Manifest | None:
        return self.store.tables.manifest((self.name, *table))

    def manifests(self, *prefix: str) -> list[Manifest]:
        return list(self.store.tables.under((self.name, *prefix)))

    def required(self, *table: str) -> Manifest:
        manifest = self.manifest(*table)
        if manifest is None:
            raise WorkError(
                f"{self.title(table)} has not been made yet. Materialize it first, or run "
                "`mmd3 build`."
            )
        return manifest

    def title(self, table: Table) -> str:
        stage, *partition = table
        where = f" ({', '.join(partition)})" if partition else ""
        return f"mmd3/{self.name}/{stage}{where}"


@dataclass(frozen=True)
class Workspace(TableGroup):
    """One corpus's tables."""

    corpus: Corpus
    # While a stage makes a table: all that it may read, by the stage that made it.
    handed: Mapping[str, Mapping[Partition, Manifest]] | None = None

    def __post_init__(self) -> None:
        # A metric that the corpus lacks is refused before any work.
        policy = self.settings.gate.over(self.corpus.policy)
        metric = self.corpus.metrics[policy.metric]
        if metric is REFUSAL_RATE and policy.min_score > _MOST_REFUSALS:
            raise InputError(
                f"{self.corpus.title} is judged on refusals, so the minimum score is the most that "
                f"it may refuse. For {policy.min_score:.0%} answered, give --min-score "
                f"{1 - policy.min_score:g}, or set that under [gate]."
            )

    @property
    def name(self) -> str:
        return self.corpus.name

    @property
    def model_context(self) -> ModelContext:
        return ModelContext(self.settings, self.store, self.step_options.command, self.name)

    def with_scope(self, scope: Scope | None) -> "Workspace":
        """With None, each cell is asked as it last was."""
        return replace(self, step_options=replace(self.step_options, scope=scope))

    def judges_input(self, stage: str) -> bool:
        return any(table.judges_input for table in self.corpus.stages if table.name == stage)

    @cached_property
    def partitions(self) -> Partitions:
        return Partitions(self.corpus, self.settings)

    @cached_property
    def policy(self) -> GatePolicy:
        policy = self.settings.gate.over(self.corpus.policy)
        policy = policy.spelt_as([*self.settings.rewrites, *self.subsets], variety_key)
        known = Registry(self.store).all() if policy.baseline else {}
        if policy.baseline not in known:
            for version in known.values():
                if policy.baseline in version.former_names:
                    return policy.model_copy(update={"baseline": version.name})
        return policy

    def reference(self, items: pd.DataFrame) -> str:
        """The gate's reference, as long as that is a variety of the corpus."""
        named = self.policy.reference if self.policy.reference in self.corpus.native else ""
        return corpus_reference(self.corpus, named, items).name

    @property
    def is_on_workers(self) -> bool:
        return self.settings.cluster.enabled and not self.step_options.is_local

    @property
    def rewrites(self) -> dict[str, Rewrite]:
        return self.partitions.rewrites

    @property
    def subsets(self) -> list[str]:
        return self.partitions.keys["subset"]

    def built_subsets(self) -> list[str]:
        """A rewrite that nobody asked for is not built, and later stages go without it."""
        key, tables = (self.corpus.name, ItemsTable.name), self.store.tables
        given = self.corpus.subsets
        return [s for s in self.subsets if s in given or tables.has_traces((*key, s))]

    def built_problems(self) -> list[str]:
        return problems_of(self.built_subsets(), self.corpus.tasks)

    def in_use(self, stage: type[StoredTable]) -> list[Partition]:
        """Cells of a removed model or subset stay in the store, and out of the results."""
        if self.handed is not None:
            return list(self._handed_by(stage.name))
        if stage.axis == "none":
            return [()]
        if stage.axis == "problem":
            return [(p,) for p in self.built_problems() if self.manifest(stage.name, p)]
        built = set(self.built_subsets())
        if stage.axis not in CELL_AXES:
            return [(subset,) for subset in self.partitions.keys[stage.axis] if subset in built]
        models = Registry(self.store).by_id()
        tasks = {task.name for task in self.corpus.tasks}
        cells = []
        for manifest in self.manifests(stage.name):
            model, (task, _, pool) = manifest.key[2], manifest.key[3].partition(".")
            is_current = model in models and task in tasks and built.issuperset(members(pool))
            cells += [manifest.key[2:]] if is_current and manifest.info["rows"] else []
        return cells

    def read(self, *table: str, part: str = "rows") -> pd.DataFrame:
        return self.store.tables.read(self._readable(table), part)

    def parts(self, *table: str) -> dict[str, pd.DataFrame]:
        manifest = self._readable(table)
        return {part: self.store.tables.read(manifest, part) for part in manifest.parts}

    def rows(self, stage: type[StoredTable], part: str = "rows") -> pd.DataFrame:
        """The rows of every partition that is in use, or that was handed over."""
        frames = [self.read(stage.name, *partition, part=part) for partition in self.in_use(stage)]
        return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()

    def items(self) -> pd.DataFrame:
        return self.rows(ItemsTable)

    def title(self, table: Table) -> str:
        """A table as the UI shows it, with its model's name in place of the id."""
        version = Registry(self.store).with_id(table[1]) if table[0] in CELL_TABLES else None
        return super().title((table[0], version.name, *table[2:]) if version else table)

    def _readable(self, table: Table) -> Manifest:
        return (
            self.required(*table) if self.handed is None else self._handed_by(table[0])[table[1:]]
        )

    def _handed_by(self, stage: str) -> Mapping[Partition, Manifest]:
        if self.handed is None or stage not in self.handed:
            raise LookupError(f"A stage reads {stage} without declaring it in `reads`.")
        return self.handed[stage]


def problem_key(task: Task, subset: str) -> str:
    return f"{task.name}.{subset}"


def split_problem(problem: str) -> tuple[Task, str]:
    name, _, subset = problem.partition(".")
    return TASKS[name], subset


def problems_of(subsets: Collection[str], tasks: Iterable[Task]) -> list[str]:
    """Task first, so that one task's cells are an unbroken range of partitions."""
    return [problem_key(task, subset) for task in tasks for subset in subsets]


def remember_pool(store: Store, tuned_on: str) -> None:
    """So that the UI has a partition for a pool that only a flag named."""
    if len(members(tuned_on)) > 1:
        store.records("pools").put(tuned_on, {})


def with_remembered_pools(settings: Settings, store: Store) -> Settings:
    pools = (*settings.tuning.pools, *store.records("pools").names())
    tuning = settings.tuning.model_copy(update={"pools": pools})
    return settings.model_copy(update={"tuning": tuning})
