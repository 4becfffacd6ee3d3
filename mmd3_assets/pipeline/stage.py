"""A stage makes one stored table for each of its partitions, and only when its inputs change."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from importlib.resources import files
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar, cast

import pandas as pd

from mmd3_assets.checks.finding import Check, Finding
from mmd3_assets.corpora.corpus import Axis, Corpus, StoredTable
from mmd3_assets.errors import DamagedStore, InputError, WorkError
from mmd3_assets.files.frames import Columns, table
from mmd3_assets.files.markup import markdown_table
from mmd3_assets.pipeline.workspace import (
    ItemsTable,
    Partition,
    Partitions,
    Table,
    TableGroup,
    Workspace,
)
from mmd3_assets.storage import Manifest
from mmd3_assets.storage.hashing import file_digest, fingerprint

_KEPT_OFFENDERS = 1000
_NAMED_OFFENDERS = 5

Group = TypeVar("Group", bound=TableGroup)


@dataclass(frozen=True)
class Output:
    parts: Mapping[str, pd.DataFrame]  # The main one is "rows".
    findings: Sequence[Finding] = ()
    facts: Mapping[str, int | float | str] = field(default_factory=dict)
    previews: Mapping[str, str] = field(default_factory=dict)  # Markdown.
    notes: Mapping[str, Any] = field(default_factory=dict)  # For the stage itself to read back.


@dataclass(frozen=True)
class Reads:
    """One table that a stage reads. Order, lineage, mappings and fingerprints follow from these.

    Without `keys` it is the same partition if both have one axis, else every partition in use.
    """

    stage: type[StoredTable]
    keys: Callable[[Partitions, str], Iterable[str]] | None = None  # Those that a key may read.
    # Whether the partition being made reads this one now.
    only: Callable[[Workspace, Partition, Partition], object] | None = None
    even_if_failing: bool = False  # For a reader that shows the checks, and uses no rows.
    outdates: bool = True  # Otherwise what was made stays fresh when this table changes.

    def partitions(self, work: Workspace, axis: Axis, partition: Partition) -> list[Partition]:
        candidates: list[Partition]
        if self.keys:
            candidates = [
                (key,) for key in self.keys(work.partitions, partition[-1] if partition else "")
            ]
        else:
            candidates = [partition] if self.stage.axis == axis else work.in_use(self.stage)
        return [
            read for read in candidates if self.only is None or self.only(work, partition, read)
        ]


class Export(NamedTuple):
    """A table of `mmd3 export`."""

    name: str
    part: str = "rows"
    columns: Columns | None = None  # For a stage that may have no partition.


class BaseStage(StoredTable, ABC, Generic[Group]):
    """Makes a stored table of a corpus, a suite or an audit, unless that is fresh.

    A subclass's docstring is its description in the Dagster UI.
    """

    reads: tuple[Reads, ...] = ()
    checks: ClassVar[tuple[Check, ...]] = ()

    @property
    def title(self) -> str:
        """What a message says is being made."""
        return self.name

    @property
    def description(self) -> str:
        return " ".join(inspect.cleandoc(self.__doc__ or "").split())

    def inputs(self, work: Group, partition: Partition) -> object:
        """All that the table depends on besides what it reads, as JSON-like values."""
        return None

    @abstractmethod
    def make(self, work: Group, partition: Partition) -> Output: ...

    def state(self, work: Group, partition: Partition) -> str:
        """A fingerprint of all that the table depends on now. Its manifest keeps the last one."""
        return fingerprint(self.inputs(work, partition), code_digest())

    def is_fresh(self, work: Group, partition: Partition) -> bool:
        manifest = work.manifest(self.name, *partition)
        return (
            manifest is not None
            and manifest.inputs == self.state(work, partition)
            and work.store.tables.is_whole(manifest)
        )

    def ensure(self, work: Group, partitions: Sequence[Partition]) -> None:
        for partition in partitions:
            if not self.is_fresh(work, partition):
                # Taken first, so that an input that changes meanwhile leaves the table stale.
                state = self.state(work, partition)
                self.write(work, partition, self.make(work, partition), state)

    def write(
        self,
        work: Group,
        partition: Partition,
        output: Output,
        state: str,
        sources: Sequence[Table] = (),
    ) -> None:
        info = {"sources": sources, **describe(output)}
        key = (work.name, self.name, *partition)
        work.store.tables.write(key, output.parts, inputs=state, info=info)


class Stage(BaseStage[Workspace]):
    """A stage of a corpus. In `make`, `work` opens only the tables that `reads` declares."""

    exports: ClassVar[tuple[Export, ...]] = ()
    outlives_upgrades: ClassVar[bool] = False  # For answers, whose model may be gone by then.

    def __init__(self, *further: Reads) -> None:
        self.reads = (*self.reads, *further)

    def batches(self, work: Workspace, wanted: Sequence[Partition]) -> Iterable[list[Partition]]:
        """The partitions that `make_batch` gets together."""
        return ([partition] for partition in wanted)

    def make_batch(self, work: Workspace, batch: Sequence[Partition]) -> Iterable[Output]:
        return (self.make(work, partition) for partition in batch)

    def exported(self, work: Workspace, export: Export) -> pd.DataFrame:
        rows = work.rows(type(self), export.part)
        return table(rows, export.columns) if export.columns else rows

    def sources(self, work: Workspace, partition: Partition, *, sound: bool = False) -> list[Table]:
        """The tables that a partition reads; with `sound`, those that must pass their checks."""
        return [
            (reads.stage.name, *read)
            for reads in self.reads
            if not (sound and reads.even_if_failing)
            for read in reads.partitions(work, self.axis, partition)
        ]

    def state(self, work: Workspace, partition: Partition) -> str:
        """A fingerprint of all that the table depends on now."""
        sources = [
            work.manifest(reads.stage.name, *read)
            for reads in self.reads
            if reads.outdates
            for read in reads.partitions(work, self.axis, partition)
        ]
        digests = [(source.key, source.digest) if source else None for source in sources]
        code = fingerprint([]) if self.outlives_upgrades else code_of(work.corpus)
        return fingerprint(digests, self.inputs(work, partition), code)

    def ensure(self, work: Workspace, partitions: Sequence[Partition]) -> None:
        for batch in self.batches(work, partitions):
            sources = {partition: self.sources(work, partition, sound=True) for partition in batch}
            require_sound(work, chain(*sources.values()))
            # Taken first, so that a source that changes meanwhile leaves the table stale.
            states = {
                partition: self.state(work, partition)
                for partition in batch
                if not self.is_fresh(work, partition)
            }
            if not states:
                continue
            outputs = self.make_batch(replace(work, handed=self.handed(work, states)), list(states))
            for (partition, state), output in zip(states.items(), outputs, strict=True):
                self.write(work, partition, output, state, sources[partition])

    def handed(
        self, work: Workspace, batch: Iterable[Partition]
    ) -> dict[str, dict[Partition, Manifest]]:
        """All that these partitions may read, by the stage that made it."""
        handed: dict[str, dict[Partition, Manifest]] = {
            reads.stage.name: {} for reads in self.reads
        }
        for name, *read in chain(*(self.sources(work, partition) for partition in batch)):
            handed[name][tuple(read)] = work.required(name, *read)
        return handed


class FromFiles(Stage):
    """A corpus's first stage. Its table stands in for files that are gone."""

    def is_fresh(self, work: Workspace, partition: Partition) -> bool:
        if not work.corpus.files_are_gone:
            return super().is_fresh(work, partition)
        manifest = work.manifest(self.name, *partition)
        return manifest is not None and work.store.tables.is_whole(manifest)

    def ensure(self, work: Workspace, partitions: Sequence[Partition]) -> None:
        for partition in partitions if work.corpus.files_are_gone else ():
            damage = work.store.tables.examine((work.corpus.name, self.name, *partition))
            if damage:
                raise DamagedStore(
                    f"{damage} Put {work.corpus.origin} back, to have it made again."
                )
        super().ensure(work, partitions)


class Items(ItemsTable, Stage):
    """The last step in preparing a corpus, and all that later stages know of its content.

    Its rows have clip_id, subset, split, target, text, cluster, and a rewrite's source and method.
    They may have pair_id, category, choices (a JSON list) and the one task that they are for.
    """

    exports = (Export("items"),)

    def exported(self, work: Workspace, export: Export) -> pd.DataFrame:
        rows = super().exported(work, export)
        optional = ("task", "pair_id", "category", "choices") if export.name == "items" else ()
        return rows.assign(**{name: "" for name in optional if name not in rows})


def own_stages(corpus: Corpus) -> Sequence[Stage]:
    """The stages that a corpus declares. Below this layer they are known only as tables."""
    return cast(Sequence[Stage], corpus.stages)


def code_of(corpus: Corpus) -> str:
    """A digest of mmd3's code, with that of the corpus and its stages, tasks and metrics."""
    makers = (corpus, *corpus.stages, *corpus.tasks, *corpus.metrics.values())
    return code_digest(*map(type, makers))


def describe(output: Output) -> dict[str, Any]:
    """What a manifest keeps, so that a fresh table can be reported without being read."""
    rows = output.parts["rows"]
    return {
        "rows": len(rows),
        "columns": {str(name): str(dtype) for name, dtype in rows.dtypes.items()},
        "findings": [
            {**asdict(finding), "offenders": finding.offenders[:_KEPT_OFFENDERS]}
            for finding in output.findings
        ],
        "facts": dict(output.facts),
        "previews": dict(output.previews),
        "notes": dict(output.notes),
    }


def findings_of(manifest: Manifest) -> list[Finding]:
    return [Finding(**fields) for fields in manifest.info["findings"]]


def require_sound(work: TableGroup, tables: Iterable[Table]) -> None:
    """Refuse tables that are missing, or that rest on one that fails a blocking check.

    Dagster stops only the run in which a check fails, so every later reader looks again.
    """
    waiting = [work.required(*table) for table in tables]
    seen = {manifest.key[1:] for manifest in waiting}
    while waiting:
        manifest = waiting.pop()
        for finding in findings_of(manifest):
            if finding.blocking and not finding.passed:
                error = InputError if work.judges_input(manifest.key[1]) else WorkError
                raise error(
                    f"{work.title(manifest.key[1:])} fails the check {finding.check}, so nothing "
                    f"may use it. {explain(finding)}"
                )
        sources = set(map(tuple, manifest.info["sources"])) - seen
        seen |= sources
        waiting.extend(filter(None, (work.manifest(*table) for table in sorted(sources))))


def explain(finding: Finding) -> str:
    """The finding's sentence, with the first offenders if it does not name them itself."""
    named = finding.offenders[:_NAMED_OFFENDERS]
    if not named or named[0] in finding.message:
        return finding.message
    more = " and more" if len(finding.offenders) > len(named) else ""
    return f"{finding.message} See {', '.join(named)}{more}."


def preview(frame: pd.DataFrame, rows: int = 8) -> str:
    """The first rows as Markdown, with long texts shortened. Put the worst first."""
    shown = markdown_table(frame.head(rows).map(_shortened))
    if len(frame) <= rows:
        return shown
    return (
        f"The first {rows} of {len(frame):,} rows. {len(frame) - rows:,} are left out.\n\n{shown}"
    )


def _shortened(value: object) -> object:
    return f"{value[:400]}…" if isinstance(value, str) and len(value) > 400 else value


@cache
def code_digest(*makers: type) -> str:
    """All of mmd3, since a list of the parts that a stage uses would drift from the truth."""
    folders = (Path(str(files(package))) for package in ("mmd3_assets", "mmd3_assets.checks"))
    paths = {path for folder in folders for path in folder.rglob("*.*") if path.suffix != ".pyc"}
    paths.update(Path(inspect.getfile(maker)) for maker in makers)
    return fingerprint(sorted({file_digest(path) for path in paths if path.is_file()}))
