"""What all labelled corpora share, and the stages from their files to their items."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import cast

import pandas as pd

from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.corpora.labelled.checks import ROW_CHECKS, RowChecker
from mmd3_assets.corpora.labelled.label_rates import LabelRates
from mmd3_assets.corpora.labelled.rows import ITEMS, count_clusters
from mmd3_assets.corpora.varieties import in_words
from mmd3_assets.frames import counts, numbers, table, text
from mmd3_assets.hashing import file_digest
from mmd3_assets.pipeline.stage import Export, FromFiles, Items, Output, Reads, Stage, preview
from mmd3_assets.pipeline.workspace import Partition, Workspace
from mmd3_assets.report.benchmark.grid import Grid, Slices
from mmd3_assets.report.common.figures import count, decimal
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
