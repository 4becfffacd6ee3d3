"""From a corpus's files to masked items: in three stages, or as the paper published them."""

from collections import defaultdict
from collections.abc import Mapping

import pandas as pd

from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.corpora.taboo.checks import GAME_CHECKS, ITEM_CHECKS, check_games, check_items
from mmd3_assets.corpora.taboo.folders import read_locale, source_files
from mmd3_assets.corpora.taboo.masking import Game, Utterance, mask_all
from mmd3_assets.corpora.taboo.matching import partly_visible
from mmd3_assets.corpora.taboo.own_games import read_own_games
from mmd3_assets.corpora.taboo.schema import (
    GAMES,
    ITEMS,
    PLAYERS,
    REMARKS,
    UNSPLIT_ITEMS,
    cluster_of,
)
from mmd3_assets.files.frames import typed_frame
from mmd3_assets.files.reading import Table, read_table
from mmd3_assets.files.wording import plural
from mmd3_assets.models.embedding import Embedder, embed_sentences
from mmd3_assets.pipeline.stage import Export, FromFiles, Output, Reads, Stage, preview
from mmd3_assets.pipeline.workspace import Partition, Workspace
from mmd3_assets.process.progress import LOGGER
from mmd3_assets.storage.hashing import file_digest
from mmd3_assets.vocabulary import SPLITS

_COLUMNS = ["clip_id", "transcript", "target_word"]
_ALIASES = {"transcript": ["text"], "target_word": ["target"]}


class _FromGameFiles(FromFiles):
    axis = "given"

    def inputs(self, work: Workspace, partition: Partition) -> object:
        digests = [file_digest(path) for path in source_files(work.corpus, *partition)]
        return digests, work.corpus.encoding, work.corpus.column_titles


class RawGames(_FromGameFiles):
    """Every game and utterance in one variety's files, in the order in which they are written."""

    name = "raw_md3"

    def make(self, work: Workspace, partition: Partition) -> Output:
        raw = read_raw(work.corpus, *partition)
        return Output(
            raw,
            facts={"games": len(raw["rows"]), "utterances": len(raw["utterances"])},
            previews={"preview": preview(raw["rows"])},
        )


class WonGames(Stage):
    """The word games that were won, with their utterances."""

    name = "won_games"
    axis = "given"
    reads = (Reads(RawGames),)

    def make(self, work: Workspace, partition: Partition) -> Output:
        raw = work.parts(RawGames.name, *partition)
        won = won_games(raw)
        return Output(
            won,
            facts={"games": len(raw["rows"]), "won word games": len(won["rows"])},
            previews={"preview": preview(won["rows"])},
        )


class MaskedGames(Stage):
    """Each won game up to the guesser's first correct answer, which is masked.

    A game that cannot be masked is set aside with a reason.
    """

    name = "masked_games"
    axis = "given"
    reads = (Reads(WonGames),)
    checks = (*ITEM_CHECKS, *GAME_CHECKS)
    exports = (Export("games", "games"),)

    def inputs(self, work: Workspace, partition: Partition) -> object:
        return work.settings.data.max_set_aside

    def make(self, work: Workspace, partition: Partition) -> Output:
        (subset,) = partition
        won = work.parts(WonGames.name, subset)
        games, items = mask_games(won, subset, embed_sentences)
        reasons = games.loc[games["status"] == "set_aside", "reason"].value_counts()
        notes = games.loc[games["note"] != "", "note"].tolist()
        if notes:
            LOGGER.warning(
                "Not every line was plainly a turn in %s of %s. %s See `mmd3 export games`.",
                plural(len(notes), "conversation"),
                subset,
                notes[0],
            )
        return Output(
            {"rows": items, "games": games, "speakers": won["speakers"]},
            findings=[*check_items(items), *check_games(games, work.settings.data)],
            facts={"kept": len(items), **{f"set aside: {r}": int(n) for r, n in reasons.items()}},
            previews={"preview": preview(items[["clip_id", "target", "text"]])},
        )


class PublishedGames(_FromGameFiles):
    """The paper's masked conversations as they were published. Their known defects only warn."""

    name = "masked_games"
    checks = ITEM_CHECKS
    exports = (Export("games", "games"),)

    def make(self, work: Workspace, partition: Partition) -> Output:
        items = read_published(work.corpus, *partition)
        return Output(
            {"rows": items, "games": typed_frame([], GAMES)},
            findings=check_items(items, published=True),
            facts={"kept": len(items)},
            previews={"preview": preview(items[["clip_id", "target", "text"]])},
        )


def read_raw(corpus: Corpus, subset: str) -> dict[str, pd.DataFrame]:
    """`rows`, one for each game, and `utterances` in file order. Not for published splits."""
    paths = source_files(corpus, subset)
    if corpus.layout == "games":
        return read_own_games(paths[0], subset, corpus.encoding, corpus.column_titles)
    return read_locale(*paths, encoding=corpus.encoding)


def won_games(raw: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """`rows` and `utterances` of the word games that were won, and all the `targets` played."""
    words = raw["rows"][raw["rows"]["game_type"] == "word"]
    won = words.loc[words["outcome"] == "win", ["clip_id", "target", "cluster"]]
    tables = {
        "rows": won,
        "utterances": raw["utterances"].merge(won[["clip_id"]], on="clip_id"),
        "targets": words[["target"]].drop_duplicates(),
        "remarks": raw.get("remarks", typed_frame([], REMARKS)),
        "speakers": raw.get("speakers", typed_frame([], PLAYERS)),
    }
    return {name: table.reset_index(drop=True) for name, table in tables.items()}


def mask_games(
    won: Mapping[str, pd.DataFrame], subset: str, embed: Embedder
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The verdict on every won game, and the items of those that are kept, without a split."""
    spoken = _utterances_by_clip(won["utterances"])
    prompts = list(won["rows"].itertuples(index=False))
    played = [Game(target, spoken[clip_id]) for clip_id, target, _ in prompts]
    verdicts = mask_all(played, embed, won["targets"]["target"])
    remarks = {row.clip_id: (row.reason, row.note) for row in won["remarks"].itertuples()}
    games = []
    items = []
    for (clip_id, target, cluster), masked in zip(prompts, verdicts, strict=True):
        reason, note = remarks.get(clip_id, ("", ""))
        status = "set_aside" if masked.reason else "kept"
        details = (
            reason or masked.reason,
            masked.describer,
            masked.answer_start_ms,
            masked.match,
            note,
        )
        games.append((clip_id, subset, target, status, *details))
        if not masked.reason:
            visible = partly_visible(masked.text, target)
            items.append(
                (clip_id, subset, target, masked.text, cluster, "", "", masked.match, visible)
            )
    return typed_frame(games, GAMES), typed_frame(items, UNSPLIT_ITEMS)


def _utterances_by_clip(utterances: pd.DataFrame) -> defaultdict[str, list[Utterance]]:
    # File order is kept: some rows carry another clip's clock.
    spoken = defaultdict(list)
    for clip_id, speaker, text, start in utterances.itertuples(index=False):
        spoken[clip_id].append(Utterance(speaker, text, None if pd.isna(start) else int(start)))
    return spoken


def read_published(corpus: Corpus, subset: str) -> pd.DataFrame:
    """One subset of the paper's frozen splits as it is, defects included."""
    source = corpus.derived.get(subset, "")
    origin = (source, "published" if source else "", "given")
    rows = []
    for split, path in zip(SPLITS, source_files(corpus, subset), strict=True):
        table = read_table(path, required=_COLUMNS, aliases=_ALIASES, encoding=corpus.encoding)
        if source:  # The rewriter failed on the longest conversations of en-MV, and left nulls.
            table = Table(path, table.rows[table.rows["transcript"] != ""])
        table.require_filled(_COLUMNS)
        for clip_id, text, target in table.rows[_COLUMNS].itertuples(index=False):
            cluster = cluster_of(clip_id)
            visible = partly_visible(text, target)
            rows.append((clip_id, subset, split, target, text, cluster, *origin, visible))
    return typed_frame(rows, ITEMS)
