"""From a labelled corpus's files to its items, and the table that describes them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, cast

from mmd3_assets.corpora.labelled.checks import ROW_CHECKS, RowChecker
from mmd3_assets.corpora.labelled.rows import ITEMS, count_clusters
from mmd3_assets.frames import counts, numbers, table, text
from mmd3_assets.hashing import file_digest
from mmd3_assets.pipeline.stage import Export, FromFiles, Items, Output, Reads, Stage, preview
from mmd3_assets.pipeline.workspace import Partition, Workspace
from mmd3_assets.vocabulary import SPLITS

if TYPE_CHECKING:
    from mmd3_assets.corpora.labelled.corpus import LabelledCorpus

_SET_ASIDE = {**text("clip_id subset file"), **counts("row"), **text("reason")}
_SIZES = {
    **text("subset"),
    **counts("train valid test paired clusters labels set_aside"),
    **numbers("words"),
}


class LabelledRows(FromFiles):
    """Every row of the corpus's files, under mmd3's own column names."""

    name = "rows"
    exports = (Export("set_aside", "set_aside"),)

    def inputs(self, work: Workspace, partition: Partition) -> object:
        corpus = cast("LabelledCorpus", work.corpus)
        return list(map(file_digest, corpus.files())), corpus.model_dump(mode="json")

    def make(self, work: Workspace, partition: Partition) -> Output:
        rows = cast("LabelledCorpus", work.corpus).read()
        set_aside = rows[rows["set_aside"] != ""].rename(columns={"set_aside": "reason"})
        return Output(
            {"rows": rows, "set_aside": table(set_aside, _SET_ASIDE)},
            facts={"varieties": rows["subset"].nunique(), "set aside": len(set_aside)},
            previews={"preview": preview(rows[["row", "subset", "split", "target", "text"]])},
        )


class Splits(Items):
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
        corpus, rows = work.corpus, work.rows(LabelledRows)
        rows = rows[rows["set_aside"] == ""]
        checker = RowChecker(rows, corpus, work.reference(rows), work.policy.support)
        for (subset,) in batch:
            source = corpus.derived.get(subset, "")
            known = {
                "source": source,
                "method": source and "supplied",
                "task": corpus.tasks[0].name,
            }
            items = table(rows[rows["subset"] == subset].assign(**known), ITEMS)
            yield Output(
                {"rows": items},
                findings=checker.findings(subset),
                facts={split: int((items["split"] == split).sum()) for split in SPLITS},
                previews={"preview": preview(items[["clip_id", "split", "target", "text"]])},
            )


class Sizes(Stage):
    """How many items, pairs and labels each variety has."""

    name = "stats"
    reads = (Reads(Items), Reads(LabelledRows))
    exports = (Export("stats"),)

    def make(self, work: Workspace, partition: Partition) -> Output:
        items, set_aside = work.items(), work.rows(LabelledRows, "set_aside")
        items["paired"] = (items["pair_id"] != "") & items["pair_id"].duplicated(keep=False)
        sizes = (
            {
                "subset": subset,
                **{split: (own["split"] == split).sum() for split in SPLITS},
                "paired": own["paired"].sum(),
                "clusters": count_clusters(own["cluster"]),
                "labels": own["target"].nunique() if work.corpus.tasks[0].has_labels else 0,
                "set_aside": (set_aside["subset"] == subset).sum(),
                "words": work.corpus.lengths(own["text"]).mean(),
            }
            for subset, own in items.groupby("subset", sort=False)
        )
        stats = table(sizes, _SIZES)
        return Output({"rows": stats}, previews={"table": preview(stats, len(stats))})
