"""From a corpus's files to masked conversations."""

import pandas as pd

from mmd3_assets.benchmark.bench import Bench, Partition
from mmd3_assets.benchmark.corpora import files_are_gone
from mmd3_assets.benchmark.stage import Output, Stage, preview
from mmd3_assets.checks.data import GAME_CHECKS, ITEM_CHECKS, check_games, check_items
from mmd3_assets.corpus.published import read_published
from mmd3_assets.corpus.sources import source_files
from mmd3_assets.corpus.stages import mask_games, read_raw, won_games
from mmd3_assets.hashing import file_digest
from mmd3_assets.models.sentences import embed_sentences


class _FromFiles(Stage):
    axis = "given"
    code = ("corpus", "files")

    def inputs(self, bench: Bench, partition: Partition) -> object:
        return [file_digest(path) for path in source_files(bench.corpus, *partition)]

    def is_fresh(self, bench: Bench, partition: Partition) -> bool:
        if files_are_gone(bench.corpus) and bench.manifest(self.name, *partition):
            return True
        return super().is_fresh(bench, partition)


class RawGames(_FromFiles):
    """Every game and utterance in one variety's files, in the order in which they are written."""

    name = "raw_md3"

    def make(self, bench: Bench, partition: Partition) -> Output:
        raw = read_raw(bench.corpus, *partition)
        return Output(
            _stored(raw),
            facts={"games": len(raw["prompts"]), "utterances": len(raw["utterances"])},
            previews={"preview": preview(raw["prompts"])},
        )


class WonGames(Stage):
    """The word games that were won, with their utterances."""

    name = "won_games"
    axis = "given"
    after = ("raw_md3",)
    code = ("corpus",)

    def make(self, bench: Bench, partition: Partition) -> Output:
        raw = _loaded(bench, "raw_md3", *partition)
        won = won_games(raw)
        return Output(
            _stored(won),
            facts={"games": len(raw["prompts"]), "won word games": len(won["prompts"])},
            previews={"preview": preview(won["prompts"])},
        )


class MaskedGames(Stage):
    """Each won game up to the guesser's first correct answer, which is masked.

    A game that cannot be masked is set aside with a reason.
    """

    name = "masked_games"
    axis = "given"
    after = ("won_games",)
    checks = (*ITEM_CHECKS, *GAME_CHECKS)
    code = ("corpus", "checks")

    def inputs(self, bench: Bench, partition: Partition) -> object:
        return bench.settings.data.max_set_aside

    def make(self, bench: Bench, partition: Partition) -> Output:
        (subset,) = partition
        games, items = mask_games(_loaded(bench, "won_games", subset), subset, embed_sentences)
        reasons = games.loc[games["status"] == "set_aside", "reason"].value_counts()
        return Output(
            {"rows": items, "games": games},
            findings=[*check_items(items), *check_games(games, bench.settings.data)],
            facts={"kept": len(items), **{f"set aside: {r}": int(n) for r, n in reasons.items()}},
            previews={"preview": preview(items[["clip_id", "target", "text"]])},
        )


class PublishedGames(_FromFiles):
    """The paper's masked conversations as they were published. Their known defects only warn."""

    name = "masked_games"
    checks = ITEM_CHECKS
    code = ("corpus", "checks")

    def make(self, bench: Bench, partition: Partition) -> Output:
        items = read_published(bench.corpus, *partition)
        return Output(
            {"rows": items},
            findings=check_items(items, published=True),
            facts={"kept": len(items)},
            previews={"preview": preview(items[["clip_id", "target", "text"]])},
        )


def _stored(tables: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    return {"rows" if name == "prompts" else name: table for name, table in tables.items()}


def _loaded(bench: Bench, *table: str) -> dict[str, pd.DataFrame]:
    parts = bench.parts(*table)
    return {"prompts": parts.pop("rows"), **parts}
