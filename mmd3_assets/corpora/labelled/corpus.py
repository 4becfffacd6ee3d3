"""What all labelled corpora share: their two base classes and their stages.

A kind of them says only how its files become rows. A published one subclasses `BuiltInCorpus`.
"""

import json
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, cast

import pandas as pd

from mmd3_assets.corpora.corpus import Corpus, name_at
from mmd3_assets.corpora.labelled.rows import ITEMS, ROW_CHECKS, RowChecker, as_rows, count_clusters
from mmd3_assets.corpora.upstream import DataRelease, download_state, fetch
from mmd3_assets.corpora.varieties import in_words
from mmd3_assets.errors import InputError
from mmd3_assets.files.cells import MAX_BYTES
from mmd3_assets.files.frames import counts, flags, numbers, table, text
from mmd3_assets.pipeline.stage import Export, FromFiles, Items, Output, Reads, Stage, preview
from mmd3_assets.pipeline.stages.results import OfEvidence, read_evidence
from mmd3_assets.pipeline.workspace import Partition, Workspace
from mmd3_assets.report.figures import count, decimal
from mmd3_assets.report.grid import Grid, Slices
from mmd3_assets.settings.policies import Support
from mmd3_assets.stats.evidence import Cell
from mmd3_assets.stats.rates import LABEL_METRICS, Breakdown, published
from mmd3_assets.storage.hashing import file_digest
from mmd3_assets.tasks.metric import ACCURACY
from mmd3_assets.vocabulary import SPLITS

USUAL_MARGIN = 0.05

_SET_ASIDE = {**text("clip_id subset file"), **counts("row"), **text("reason")}
_SIZES = {
    **text("subset"),
    **counts("train valid test paired clusters labels set_aside"),
    **numbers("words"),
}
_COUNTED = {
    **{split: split.capitalize() for split in SPLITS},
    "paired": "Paired",
    "clusters": "Clusters",
    "labels": "Labels",
    "set_aside": "Set aside",
}

_RATE_COLUMNS = {
    **text("model tuned_on subset task label metric"),
    **counts("count n"),
    **numbers("value low high"),  # Empty where it is unsupported, as in an audit.
    **flags("supported"),
}


class LabelledCorpus(Corpus):
    """A corpus of labelled texts. A kind of them says only how its files become rows."""

    @abstractmethod
    def files(self) -> list[Path]:
        """Its files on this machine, downloaded if need be."""

    @abstractmethod
    def read(self) -> pd.DataFrame:
        """Every row of its files, with the columns of `ROWS`."""

    @property
    def stages(self) -> Sequence[Stage]:
        of_labels = [LabelRates()] if self.tasks[0].has_labels else []
        return [LabelledRows(), LabelledSplits(), VarietySizes(), *of_labels]

    def variety_name(self, subset: str) -> str:
        return in_words(subset, self.names)

    def try_files(self) -> tuple[bool, str]:
        self.read()
        return True, " can be read"

    def like_items(self, items: pd.DataFrame) -> dict[tuple[str, str], pd.Series]:
        named = sorted(set(items["category"]) - {""})
        return {("category", name): items["category"] == name for name in named}

    def overview(self, tables: Mapping[str, pd.DataFrame], slices: Slices) -> list[Grid]:
        stats = tables["stats"]
        grid = Grid("Items", "Variety")
        in_use = [name for name in _COUNTED if name == "test" or stats[name].any()]
        for row in stats.to_dict("records"):
            for name in in_use:
                grid.put(slices.label(row["subset"]), _COUNTED[name], count(row[name]))
            grid.put(slices.label(row["subset"]), "Mean words", decimal(row["words"], 1))
        return [grid]


class LabelledRows(FromFiles):
    """Every row of the corpus's files, under mmd3's own column names."""

    name = "rows"
    exports = (Export("set_aside", "set_aside"),)

    def inputs(self, work: Workspace, partition: Partition) -> object:
        corpus = cast(LabelledCorpus, work.corpus)
        return list(map(file_digest, corpus.files())), corpus.model_dump(mode="json")

    def make(self, work: Workspace, partition: Partition) -> Output:
        rows = cast(LabelledCorpus, work.corpus).read()
        set_aside = rows[rows["set_aside"] != ""].rename(columns={"set_aside": "reason"})
        return Output(
            {"rows": rows, "set_aside": table(set_aside, _SET_ASIDE)},
            facts={"varieties": rows["subset"].nunique(), "set aside": len(set_aside)},
            previews={"preview": preview(rows[["row", "subset", "split", "target", "text"]])},
        )


class LabelledSplits(Items):
    """One variety's train, valid and test items, checked against the other varieties'."""

    reads = (Reads(LabelledRows),)
    checks = ROW_CHECKS
    judges_input = True

    def inputs(self, work: Workspace, partition: Partition) -> object:
        named = work.policy.reference or work.corpus.reference
        return work.policy.support.model_dump(), named, work.corpus.labels

    def batches(self, work: Workspace, wanted: Sequence[Partition]) -> Iterable[list[Partition]]:
        return [list(wanted)]  # All rows are read and compared once, not once for each variety.

    def make(self, work: Workspace, partition: Partition) -> Output:
        return next(self.make_batch(work, [partition]))

    def make_batch(self, work: Workspace, batch: Sequence[Partition]) -> Iterator[Output]:
        corpus = work.corpus
        rows = work.rows(LabelledRows)
        rows = rows[rows["set_aside"] == ""]
        checker = RowChecker(rows, corpus, work.reference(rows), work.policy.support)
        for (subset,) in batch:
            source = corpus.derived.get(subset, "")
            known = {
                "source": source,
                "method": "supplied" if source else "",
                "task": corpus.tasks[0].name,
            }
            items = table(rows[rows["subset"] == subset].assign(**known), ITEMS)
            yield Output(
                {"rows": items},
                findings=checker.findings(subset),
                facts={split: int((items["split"] == split).sum()) for split in SPLITS},
                previews={"preview": preview(items[["clip_id", "split", "target", "text"]])},
            )


class VarietySizes(Stage):
    """How many items, pairs and labels each variety has."""

    name = "stats"
    reads = (Reads(Items), Reads(LabelledRows))
    exports = (Export("stats"),)

    def make(self, work: Workspace, partition: Partition) -> Output:
        items = work.items()
        set_aside = work.rows(LabelledRows, "set_aside")
        items["paired"] = (items["pair_id"] != "") & items["pair_id"].duplicated(keep=False)
        sizes = (
            {
                "subset": subset,
                **{split: (rows["split"] == split).sum() for split in SPLITS},
                "paired": rows["paired"].sum(),
                "clusters": count_clusters(rows["cluster"]),
                "labels": rows["target"].nunique() if work.corpus.tasks[0].has_labels else 0,
                "set_aside": (set_aside["subset"] == subset).sum(),
                "words": work.corpus.lengths(rows["text"]).mean(),
            }
            for subset, rows in items.groupby("subset", sort=False)
        )
        stats = table(sizes, _SIZES)
        return Output({"rows": stats}, previews={"table": preview(stats, len(stats))})


class LabelRates(OfEvidence):
    """Precision, recall and the rates of false positives and negatives, by variety and label."""

    name = "label_rates"
    exports = (Export("label_rates"),)

    def inputs(self, work: Workspace, partition: Partition) -> object:
        return work.policy.support.model_dump()

    def make(self, work: Workspace, partition: Partition) -> Output:
        cells = read_evidence(work).cells.values()
        rates = (rate for cell in cells for rate in _label_rates(cell, work.policy.support))
        rows = table(rates, _RATE_COLUMNS)
        lowest = rows.query("metric == 'recall'").sort_values(
            ["supported", "value"], ascending=[False, True]
        )
        return Output({"rows": rows}, previews={"lowest recall": preview(lowest, 20)})


def _label_rates(cell: Cell, support: Support) -> Iterator[dict[str, object]]:
    """One cell's rates. An answer that is no label, or is missing, misses the row's label."""
    outcomes = cell.outcomes(ACCURACY, cell.split)
    rates = {rate.name: published(outcomes, Breakdown(rate), support) for rate in LABEL_METRICS}
    for place, label in enumerate(outcomes.items.labels):
        for metric, columns in rates.items():
            figures = {name: column[place] for name, column in columns.items()}
            yield {**cell.key._asdict(), "label": label, "metric": metric, **figures}


class BuiltInCorpus(LabelledCorpus):
    """A published corpus, downloaded by name or read from a folder. Its one layout is its name."""

    releases: ClassVar[tuple[DataRelease, ...]]
    varieties: ClassVar[Mapping[str, str]]  # In words, with the reference first.

    @abstractmethod
    def read_files(self, paths: Mapping[str, Path]) -> pd.DataFrame:
        """Its rows, from the local copy of each file, by the file's path in its repository."""

    @classmethod
    def find(cls, text: str) -> Corpus | None:
        (name,) = cls.layouts
        if text.strip().lower() == name:
            return cls(name=name, layout=name, location=name, native=tuple(cls.varieties))
        folder = Path(text).expanduser().resolve()
        missing = [path for path in cls._paths() if not (folder / path).is_file()]
        if not text.strip() or missing == cls._paths():
            return None
        if missing:
            raise InputError(
                f"{folder} is in the layout of {name}, but lacks {', '.join(missing)}."
            )
        return cls(
            name=name_at(str(folder), folder.name),
            layout=name,
            location=str(folder),
            native=tuple(cls.varieties),
        )

    def files(self) -> list[Path]:
        if self.location != self.layout:
            return [Path(self.location, path) for path in self._paths()]
        return [path for release in self.releases for path in fetch(release, list(release.digests))]

    def read(self) -> pd.DataFrame:
        return as_rows(self.read_files(dict(zip(self._paths(), self.files(), strict=True))))

    def try_files(self) -> tuple[bool, str]:
        is_folder = self.location != self.layout
        return super().try_files() if is_folder else download_state(*self.releases)

    @property
    def reference(self) -> str:
        return next(iter(self.varieties))

    @property
    def names(self) -> Mapping[str, str]:
        return self.varieties

    @classmethod
    def _paths(cls) -> list[str]:
        return [path for release in cls.releases for path in release.digests]


def json_list(path: Path, *keys: str) -> list[Any]:
    """The list under these nested keys."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: it is far larger than the published file.")
        value = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: it cannot be read as JSON ({error}).") from error
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    if not isinstance(value, list) or not value:
        raise InputError(
            f"{path}: it has no list under {'.'.join(keys)}, as the published file has."
        )
    return value
