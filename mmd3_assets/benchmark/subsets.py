"""Rewrites, splits, and the tables that describe the subsets."""

from functools import partial

from mmd3_assets.benchmark.bench import Bench, Partition, Table
from mmd3_assets.benchmark.models import chat_model, open_model
from mmd3_assets.benchmark.stage import Output, Stage, preview
from mmd3_assets.checks.data import ITEM_CHECKS, SPLIT_CHECKS, check_items, check_splits
from mmd3_assets.checks.rewrites import REWRITE_CHECKS, check_rewrites
from mmd3_assets.corpus.splits import assign_splits
from mmd3_assets.corpus.summary import stats_table
from mmd3_assets.models.asking import ask
from mmd3_assets.models.sentences import embed_sentences
from mmd3_assets.progress import reporter
from mmd3_assets.rewrite.feature_rates import feature_rates, rates_by_subset
from mmd3_assets.rewrite.inputs import method_label, rewrite_inputs
from mmd3_assets.rewrite.preview import side_by_side
from mmd3_assets.rewrite.subsets import rewrite_subset


class RewrittenGames(Stage):
    """Synthetic rewrites of masked games, each paired with its source and with its edits logged.

    They are made by rules or by a model, and are no community's speech.
    """

    name = "rewritten_games"
    axis = "derived"
    after = ("masked_games",)
    checks = (*ITEM_CHECKS, *REWRITE_CHECKS)
    code = ("rewrite", "checks")

    def sources(self, bench: Bench, partition: Partition) -> list[Table]:
        return [("masked_games", bench.rewrites[partition[0]].source)]

    def inputs(self, bench: Bench, partition: Partition) -> object:
        return rewrite_inputs(bench.rewrites[partition[0]]), bench.settings.data.seed

    def make(self, bench: Bench, partition: Partition) -> Output:
        (subset,) = partition
        rewrite = bench.rewrites[subset]
        source = bench.read("masked_games", rewrite.source)
        asker = None
        if rewrite.model:
            model = open_model(bench, chat_model(bench, rewrite.model))
            asker = partial(ask, model, store=bench.store, progress=reporter(f"Rewriting {subset}"))
        seed = bench.settings.data.seed
        made = rewrite_subset(subset, rewrite, source, seed=seed, ask=asker, embed=embed_sentences)
        published = bench.corpus.layout == "published"
        return Output(
            {"rows": made.items, "edits": made.edits, "lost": made.lost},
            findings=[*check_items(made.items, published=published), *check_rewrites(made, source)],
            facts={
                "method": method_label(rewrite),
                "changed": made.edits["clip_id"].nunique(),
                "lost": len(made.lost),
                "edits": len(made.edits),
            },
            previews={"source and rewrite": preview(side_by_side(made, source))},
        )


class Splits(Stage):
    """Train, valid and test items. A game keeps its split as the corpus grows, and in rewrites."""

    name = "splits"
    axis = "subset"
    after = ("masked_games", "rewritten_games")
    checks = SPLIT_CHECKS
    code = ("corpus", "checks")

    def sources(self, bench: Bench, partition: Partition) -> list[Table]:
        (subset,) = partition
        if rewrite := bench.rewrites.get(subset):
            return [("rewritten_games", subset), ("masked_games", rewrite.source)]
        frozen_source = bench.corpus.derived.get(subset)
        return [("masked_games", name) for name in (subset, frozen_source) if name]

    def inputs(self, bench: Bench, partition: Partition) -> object:
        data = bench.settings.data
        return data.seed, data.split_by, bench.settings.gate.support.model_dump()

    def make(self, bench: Bench, partition: Partition) -> Output:
        data = bench.settings.data
        items, *origin = (
            assign_splits(bench.read(*table), data) for table in self.sources(bench, partition)
        )
        source = origin[0] if origin else None
        return Output(
            {"rows": items},
            findings=check_splits(items, data, bench.settings.gate.support, source=source),
            facts={str(split): int(n) for split, n in items["split"].value_counts().items()},
            previews={"preview": preview(items[["clip_id", "split", "target", "text"]])},
        )


class _OfAllItems(Stage):
    after = ("splits",)

    def sources(self, bench: Bench, partition: Partition) -> list[Table]:
        return [("splits", subset) for subset in bench.built_subsets()]


class SubsetStats(_OfAllItems):
    """The paper's Tables 1 and 2: the size of each subset and the length of its conversations."""

    name = "stats"
    code = ("corpus",)

    def make(self, bench: Bench, partition: Partition) -> Output:
        stats = stats_table(bench.items())
        return Output({"rows": stats}, previews={"table": preview(stats, len(stats))})


class FeatureRates(_OfAllItems):
    """How often dialect features occur, in rule-made subsets and in real speech."""

    name = "feature_rates"
    code = ("rewrite",)

    def make(self, bench: Bench, partition: Partition) -> Output:
        rates = feature_rates(bench.items())
        shown = rates_by_subset(rates)
        return Output({"rows": rates}, previews={"per 1,000 words": preview(shown, len(shown))})
