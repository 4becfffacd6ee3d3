"""The stages after masking: rewrites, splits, and the tables that describe the subsets.

A game keeps its split however the corpus grows.
"""

import math
import re
from statistics import fmean

import pandas as pd

from mmd3_assets.checks.items import check_splits, split_checks
from mmd3_assets.corpora.taboo.checks import ITEM_CHECKS, check_items
from mmd3_assets.corpora.taboo.feature_rates import feature_rates, rates_by_subset
from mmd3_assets.corpora.taboo.games import MaskedGames
from mmd3_assets.corpora.taboo.rewriting import rewrite_subset, speakers_of
from mmd3_assets.corpora.taboo.schema import ITEMS, TERMS, parse_turns
from mmd3_assets.errors import InputError
from mmd3_assets.files.frames import counts, numbers, text, typed_frame
from mmd3_assets.models.embedding import embed_sentences
from mmd3_assets.pipeline.stage import Export, Items, Output, Reads, Stage, preview
from mmd3_assets.pipeline.stages.training_sets import SPEAKERS
from mmd3_assets.pipeline.workspace import Partition, Partitions, Workspace
from mmd3_assets.rewrites.checks import REWRITE_CHECKS, check_rewrites
from mmd3_assets.rewrites.stage import RewritingStage
from mmd3_assets.settings.policies import DataSettings
from mmd3_assets.storage.hashing import seeded_fraction
from mmd3_assets.vocabulary import SPLITS, subset_order

_STATS_COLUMNS = {
    **text("subset"),
    **counts("train valid test"),
    **numbers("turns words"),
    **counts("single multiple"),
    **numbers("words_without_labels"),
}

TRAIN_SHARE = 0.15
VALID_SHARE = 0.10

# Chosen on split sizes alone: with it, seed 0 is near the shares on MD3, by game and by pair.
_SALT = 984
_GOLDEN_STEP = (math.sqrt(5) - 1) / 2
_SERIAL_NUMBER = re.compile(r"[0-9]{1,2}\Z")


class RewrittenGames(RewritingStage):
    """Synthetic rewrites of masked games, each paired with its source and with its edits logged.

    They are made by rules or by a model, and are no community's speech.
    """

    name = "rewritten_games"
    reads = (Reads(MaskedGames, lambda known, subset: [known.rewrites[subset].source]),)
    checks = (*ITEM_CHECKS, *REWRITE_CHECKS)

    def make(self, work: Workspace, partition: Partition) -> Output:
        (subset,) = partition
        source = work.rows(MaskedGames)
        made = rewrite_subset(
            subset,
            work.rewrites[subset],
            source,
            seed=work.settings.data.seed,
            ask=self.asker(work, subset),
            embed=embed_sentences,
        )
        findings = [
            *check_items(made.items, published=work.corpus.layout == "published"),
            *check_rewrites(made, source, speakers_of),
        ]
        return self.output(work, subset, made, source, findings)


def _given_and_source(known: Partitions, subset: str) -> list[str]:
    if subset in known.rewrites:
        return [known.rewrites[subset].source]
    return [name for name in (subset, known.corpus.derived.get(subset)) if name]


class GameSplits(Items):
    """Train, valid and test items. A game keeps its split as the corpus grows, and in rewrites."""

    reads = (
        Reads(RewrittenGames, lambda known, subset: known.rewrites.keys() & {subset}),
        Reads(MaskedGames, _given_and_source),
    )
    checks = split_checks(TERMS)

    def inputs(self, work: Workspace, partition: Partition) -> object:
        data = work.settings.data
        return data.seed, data.split_by, work.policy.support.model_dump()

    def make(self, work: Workspace, partition: Partition) -> Output:
        data = work.settings.data
        games = [work.parts(*table) for table in self.sources(work, partition)]
        items, *origin = (assign_splits(parts["rows"], data) for parts in games)
        speakers = {SPEAKERS: games[0][SPEAKERS]} if SPEAKERS in games[0] else {}
        source = origin[0] if origin else None
        return Output(
            {"rows": items, **speakers},
            findings=check_splits(items, data, work.policy.support, TERMS, source=source),
            facts={str(split): int(n) for split, n in items["split"].value_counts().items()},
            previews={"preview": preview(items[["clip_id", "split", "target", "text"]])},
        )


class SubsetStats(Stage):
    """The paper's Tables 1 and 2: the size of each subset and the length of its conversations."""

    name = "stats"
    reads = (Reads(Items),)
    exports = (Export("stats"),)

    def make(self, work: Workspace, partition: Partition) -> Output:
        stats = stats_table(work.items())
        return Output({"rows": stats}, previews={"table": preview(stats, len(stats))})


class FeatureRates(Stage):
    """How often dialect features occur, in rule-made subsets and in real speech."""

    name = "feature_rates"
    reads = (Reads(Items),)
    exports = (Export("feature_rates"),)

    def make(self, work: Workspace, partition: Partition) -> Output:
        rates = feature_rates(work.items())
        shown = rates_by_subset(rates)
        return Output({"rows": rates}, previews={"per 1,000 words": preview(shown, len(shown))})


def stats_table(items: pd.DataFrame) -> pd.DataFrame:
    """One row for each subset. Turns and words are means for a conversation."""
    subsets = sorted(items["subset"].unique(), key=subset_order)
    return typed_frame(
        (_stats_row(name, items[items["subset"] == name]) for name in subsets), _STATS_COLUMNS
    )


def _stats_row(subset: str, items: pd.DataFrame) -> tuple[object, ...]:
    conversations = [parse_turns(text) for text in items["text"]]
    labels = fmean(sum(len(turn.speaker.split()) for turn in turns) for turns in conversations)
    # Split on single spaces, labels included, as the paper counts.
    words = fmean(len(text.replace("\n", " ").split(" ")) for text in items["text"])
    single = sum(len(target.split()) == 1 for target in items["target"])
    return (
        subset,
        *((items["split"] == split).sum() for split in SPLITS),
        fmean(map(len, conversations)),
        words,
        single,
        len(items) - single,
        words - labels,
    )


def assign_splits(items: pd.DataFrame, settings: DataSettings) -> pd.DataFrame:
    """The items with their `split`. It depends on the seed and the clip id or cluster alone.

    Items that come with a split, as the published ones do, keep it unless pairs are asked for.
    """
    if settings.split_by == "game" and "split" in items:
        return items[list(ITEMS)]
    keys = _clusters(items) if settings.split_by == "pair" else items["clip_id"]
    splits = [split_of(key, settings.seed) for key in keys]
    return items.assign(split=pd.Series(splits, index=items.index, dtype="str"))[list(ITEMS)]


def split_of(key: str, seed: int) -> str:
    # Independent draws would miss the shares by several points at MD3's size. Ids that differ
    # only in a final number instead take golden-ratio steps, which spread evenly over [0, 1).
    serial = _SERIAL_NUMBER.search(key)
    stem = key[: serial.start()] if serial else key
    step = int(serial[0]) if serial else 0
    position = (seeded_fraction(seed, "split", _SALT, stem) + step * _GOLDEN_STEP) % 1
    if position < TRAIN_SHARE:
        return "train"
    return "valid" if position < TRAIN_SHARE + VALID_SHARE else "test"


def _clusters(items: pd.DataFrame) -> pd.Series:
    unknown = items[items["cluster"] == ""]
    if len(unknown):
        raise InputError(
            f'split_by = "pair" needs the cluster of every game, and {len(unknown)} of '
            f"{unknown['subset'].iloc[0]} have none (the first is {unknown['clip_id'].iloc[0]}). "
            'Fill the cluster column, or use split_by = "game".'
        )
    return items["cluster"]
