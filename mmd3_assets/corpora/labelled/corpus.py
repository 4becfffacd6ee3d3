"""What all labelled corpora share: their base class and their stages."""

import hashlib
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import cast

import pandas as pd

from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.corpora.labelled.rewriting import rewrite_rows
from mmd3_assets.corpora.labelled.rows import ITEMS, ROW_CHECKS, RowChecker, count_clusters
from mmd3_assets.corpora.labelled.sheets import read_sheets, with_pairs
from mmd3_assets.corpora.varieties import in_words, variety_key
from mmd3_assets.errors import InputError
from mmd3_assets.files.figures import count, decimal
from mmd3_assets.files.frames import counts, flags, numbers, table, text
from mmd3_assets.files.wording import listed
from mmd3_assets.models.embedding import embed_sentences
from mmd3_assets.pipeline.stage import (
    Export,
    FromFiles,
    Items,
    Output,
    Reads,
    Stage,
    code_of,
    preview,
)
from mmd3_assets.pipeline.stages.results import OfEvidence, read_evidence
from mmd3_assets.pipeline.workspace import Partition, Partitions, Workspace
from mmd3_assets.report.grid import Grid, Slices
from mmd3_assets.rewrites.checks import REWRITE_CHECKS, check_rewrites
from mmd3_assets.rewrites.stage import RewritingStage
from mmd3_assets.settings.corpora import BUILT_IN_REWRITES, Rewrite
from mmd3_assets.settings.policies import Support
from mmd3_assets.settings.root import Settings
from mmd3_assets.stats.evidence import SKIPPED, SKIPPED_COLUMNS, Cell
from mmd3_assets.stats.rates import LABEL_METRICS, Breakdown, published
from mmd3_assets.stats.subsets import pair_keys
from mmd3_assets.storage.hashing import file_digest, fingerprint
from mmd3_assets.tasks.chats import frame_of, shown_chats
from mmd3_assets.tasks.metric import ACCURACY
from mmd3_assets.vocabulary import SPLITS

USUAL_MARGIN = 0.05

_BUT_SHEETS = "but sheets"  # A digest of the rows as the corpus's own files give them.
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

    sheets: tuple[str, ...] = ()
    # What flags last named, which holds until they name others. The settings may add to it.
    flagged_sheets: tuple[str, ...] = ()
    flagged_rewrites: tuple[str, ...] | None = None

    @abstractmethod
    def files(self) -> list[Path]:
        """Its files on this machine, downloaded if need be."""

    @abstractmethod
    def read(self) -> pd.DataFrame:
        """Every row of its files, with the columns of `ROWS`."""

    @property
    def usual_source(self) -> str:
        """The subset that is rewritten, unless the settings name another."""
        return self.reference or self.file_subsets[0]

    @property
    def file_subsets(self) -> tuple[str, ...]:
        """The native subsets of its own files."""
        return tuple(subset for subset in self.native if subset not in self.sheet_subsets)

    def rows(self) -> pd.DataFrame:
        """Those of its files and of its sheets."""
        return self.with_sheets(self.read())

    def with_sheets(self, rows: pd.DataFrame) -> pd.DataFrame:
        if not self.sheets:
            return rows
        return with_pairs(rows, read_sheets(self.sheets), self.usual_source)

    def rewrites(self, settings: Settings) -> dict[str, Rewrite]:
        named = settings.gate.spelt_as(self.file_subsets, variety_key).reference
        usual = named if named in self.file_subsets else self.usual_source
        spelt = {variety_key(subset): subset for subset in self.file_subsets} | {"": usual}
        tables = {**BUILT_IN_REWRITES, **settings.rewrites}
        rewrites = {}
        for name in filter(tables.__contains__, self.asked_rewrites):
            source = spelt.get(tables[name].source and variety_key(tables[name].source))
            if source and tables[name].enabled:
                rewrites[name] = tables[name].model_copy(update={"source": source})
        return rewrites

    def provenance(self, settings: Settings) -> dict[str, str]:
        names = [Path(sheet).name for sheet in self.sheets]
        return {"Sheets of pairs": listed(names)} if names else {}

    @property
    def stages(self) -> Sequence[Stage]:
        of_labels = [LabelRates()] if self.tasks[0].has_labels else []
        return [LabelledRows(), RewrittenRows(), LabelledSplits(), VarietySizes(), *of_labels]

    def variety_name(self, subset: str) -> str:
        return in_words(subset, self.names)

    def try_files(self) -> tuple[bool, str]:
        self.rows()
        return True, " can be read"

    def lengths(self, texts: pd.Series) -> pd.Series:
        return super().lengths(shown_chats(texts))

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
        files = [*corpus.files(), *filter(Path.exists, map(Path, corpus.sheets))]
        later = {"asked_rewrites", "flagged_rewrites", "judge"}
        declared = corpus.model_dump(mode="json", exclude=later)
        return list(map(file_digest, files)), declared

    def make(self, work: Workspace, partition: Partition) -> Output:
        corpus = cast(LabelledCorpus, work.corpus)
        of_files = corpus.read()
        rows = corpus.with_sheets(of_files)
        set_aside = rows[rows["set_aside"] != ""].rename(columns={"set_aside": "reason"})
        return Output(
            {"rows": rows, "set_aside": table(set_aside, _SET_ASIDE)},
            facts={"varieties": rows["subset"].nunique(), "set aside": len(set_aside)},
            previews={"preview": preview(rows[["row", "subset", "split", "target", "text"]])},
            notes={_BUT_SHEETS: hashlib.sha256(of_files.to_parquet(index=False)).hexdigest()},
        )


def _checker(work: Workspace, rows: pd.DataFrame, reference: str) -> RowChecker:
    return RowChecker(rows, work.corpus, reference, work.policy.support)


class RewrittenRows(RewritingStage):
    """Synthetic rewrites of a variety's rows, with their edits and their control of typing slips.

    They are made by rules or by a model, and are no community's writing.
    """

    name = "rewritten_rows"
    reads = (Reads(LabelledRows),)
    checks = REWRITE_CHECKS

    def state(self, work: Workspace, partition: Partition) -> str:
        """Without the sheets, so that filling one in does not have everything rewritten."""
        rows = work.manifest(LabelledRows.name)
        content = rows.info["notes"].get(_BUT_SHEETS, rows.digest) if rows else None
        return fingerprint(content, self.inputs(work, partition), code_of(work.corpus))

    def make(self, work: Workspace, partition: Partition) -> Output:
        (subset,) = partition
        rewrite = work.rewrites[subset]
        rows = work.rows(LabelledRows).query("set_aside == ''")
        # Now, so that no rewriting is paid for that the check of the splits would then refuse.
        for finding in _checker(work, rows, work.reference(rows)).findings(rewrite.source):
            if finding.blocking and not finding.passed:
                raise InputError(
                    f"{rewrite.source} fails the check {finding.check}. {finding.message}"
                )
        source = rows[rows["subset"] == rewrite.source].drop(columns="pair_id")
        made, control = rewrite_rows(
            subset,
            rewrite,
            source,
            sorted(set(source["target"])) if work.corpus.tasks[0].has_labels else (),
            seed=work.settings.data.seed,
            ask=self.asker(work, subset),
            embed=embed_sentences,
        )
        if made.items.empty:
            reasons = listed(made.lost["reason"].unique().tolist())
            raise InputError(f"No rewrite of {subset} can be used ({reasons}).")
        findings = check_rewrites(made, source, frame_of)
        return self.output(work, subset, made, source, findings, control=control.items)


def _made_by(known: Partitions, subset: str) -> set[str]:
    return known.rewrites.keys() & {known.controls.get(subset, subset)}


class LabelledSplits(Items):
    """One variety's train, valid and test items, checked against the other varieties'."""

    reads = (Reads(LabelledRows), Reads(RewrittenRows, _made_by))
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
        every_row = work.rows(LabelledRows)
        is_set_aside = every_row["set_aside"] != ""
        rows = every_row[~is_set_aside]
        checker = _checker(work, rows, work.reference(rows))
        for (subset,) in batch:
            parts = {}
            if subset in corpus.subsets:
                source = corpus.derived.get(subset, "")
                method = "supplied" if source else ""
                chosen = rows[rows["subset"] == subset].assign(source=source, method=method)
                findings = checker.findings(subset)
            else:
                (rewrite,) = _made_by(work.partitions, subset)
                part = "rows" if subset == rewrite else "control"
                source = work.rewrites[rewrite].source
                originals = rows[rows["subset"] == source]
                pair_ids = originals[["clip_id", "pair_id"]].drop_duplicates("clip_id")
                chosen = work.read(RewrittenRows.name, rewrite, part=part).merge(pair_ids)
                both = pd.concat([originals, chosen], ignore_index=True)
                findings = _checker(work, both, source).findings(subset)
            if subset in corpus.sheet_subsets:
                skipped = every_row[is_set_aside & (every_row["subset"] == subset)]
                parts[SKIPPED] = table(skipped, SKIPPED_COLUMNS)
            items = table(chosen.assign(task=corpus.tasks[0].name), ITEMS)
            yield Output(
                {"rows": items, **parts},
                findings=findings,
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
        items["paired"] = pair_keys(items).duplicated(keep=False)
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
