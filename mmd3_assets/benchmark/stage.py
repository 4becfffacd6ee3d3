"""A stage makes one stored table for each of its partitions, and only when its inputs change."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, ClassVar, Literal

import pandas as pd

from mmd3_assets.benchmark.bench import Bench, Partition, Table
from mmd3_assets.checks.finding import Check, Finding
from mmd3_assets.errors import WorkError
from mmd3_assets.files.writing import markdown_table
from mmd3_assets.hashing import file_digest, fingerprint
from mmd3_assets.storage import Manifest

# What a stage is partitioned by. "given" is the subsets that come with the corpus.
Axis = Literal["none", "given", "derived", "subset", "problem", "cell", "tuned_cell"]

_KEPT_OFFENDERS = 1000
_NAMED_OFFENDERS = 5


@dataclass(frozen=True)
class Output:
    parts: Mapping[str, pd.DataFrame]  # The main one is "rows".
    findings: Sequence[Finding] = ()
    facts: Mapping[str, int | float | str] = field(default_factory=dict)
    previews: Mapping[str, str] = field(default_factory=dict)  # Markdown.
    notes: Mapping[str, Any] = field(default_factory=dict)  # For the stage itself to read back.


class Stage(ABC):
    """A subclass's docstring is its description in the Dagster UI."""

    name: ClassVar[str]
    axis: ClassVar[Axis] = "none"
    after: ClassVar[tuple[str, ...]] = ()  # The stages that it reads.
    checks: ClassVar[tuple[Check, ...]] = ()
    code: ClassVar[tuple[str, ...]] = ()  # Packages whose upgrade makes the table stale.

    @property
    def description(self) -> str:
        return " ".join(inspect.cleandoc(self.__doc__ or "").split())

    def sources(self, bench: Bench, partition: Partition) -> list[Table]:
        return [(name, *partition) for name in self.after]

    def inputs(self, bench: Bench, partition: Partition) -> object:
        """All that the table depends on besides its sources, as JSON-like values."""
        return None

    @abstractmethod
    def make(self, bench: Bench, partition: Partition) -> Output: ...

    def state(self, bench: Bench, partition: Partition) -> str:
        """A fingerprint of all that the table depends on now."""
        sources = [bench.manifest(*table) for table in self.sources(bench, partition)]
        digests = [(source.key, source.digest) if source else None for source in sources]
        return fingerprint(digests, self.inputs(bench, partition), _code_digest(type(self)))

    def is_fresh(self, bench: Bench, partition: Partition) -> bool:
        manifest = bench.manifest(self.name, *partition)
        return (
            manifest is not None
            and manifest.inputs == self.state(bench, partition)
            and bench.store.tables.is_whole(manifest)
        )

    def ensure(self, bench: Bench, partitions: Sequence[Partition]) -> None:
        for partition in partitions:
            require_sound(bench, self.sources(bench, partition))
            if not self.is_fresh(bench, partition):
                # Taken first, so that a source that changes meanwhile leaves the table stale.
                state = self.state(bench, partition)
                self.publish(bench, partition, state, self.make(bench, partition))

    def publish(self, bench: Bench, partition: Partition, state: str, output: Output) -> None:
        info = {"sources": self.sources(bench, partition), **describe(output)}
        key = (bench.corpus.name, self.name, *partition)
        bench.store.tables.write(key, output.parts, inputs=state, info=info)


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


def require_sound(bench: Bench, tables: Iterable[Table]) -> None:
    """Refuse tables that are missing, or that rest on one that fails a blocking check.

    Dagster stops only the run in which a check fails, so every later reader looks again.
    """
    waiting = [bench.required(*table) for table in tables]
    seen = {manifest.key[1:] for manifest in waiting}
    while waiting:
        manifest = waiting.pop()
        for finding in findings_of(manifest):
            if finding.blocking and not finding.passed:
                raise WorkError(
                    f"{bench.title(manifest.key[1:])} fails the check {finding.check}, so nothing "
                    f"may use it. {explain(finding)}"
                )
        sources = set(map(tuple, manifest.info["sources"])) - seen
        seen |= sources
        waiting.extend(filter(None, (bench.manifest(*table) for table in sorted(sources))))


def explain(finding: Finding) -> str:
    """The finding's sentence, with the first offenders if it does not name them itself."""
    named = finding.offenders[:_NAMED_OFFENDERS]
    if not named or named[0] in finding.message:
        return finding.message
    more = " and more" if len(finding.offenders) > len(named) else ""
    return f"{finding.message} See {', '.join(named)}{more}."


def preview(frame: pd.DataFrame, rows: int = 8) -> str:
    """The first rows as Markdown, with long texts shortened."""
    return markdown_table(frame.head(rows).map(_shortened))


def _shortened(value: object) -> object:
    return f"{value[:400]}…" if isinstance(value, str) and len(value) > 400 else value


@cache
def _code_digest(stage: type[Stage]) -> str:
    """A stage that stores models' answers names no code, so that an upgrade leaves it fresh."""
    folders = [Path(str(files(f"mmd3_assets.{package}"))) for package in stage.code]
    paths = [path for folder in folders for path in sorted(folder.rglob("*.*"))]
    paths += [Path(inspect.getfile(stage))] if stage.code else []
    return fingerprint([file_digest(p) for p in paths if p.is_file() and p.suffix != ".pyc"])
