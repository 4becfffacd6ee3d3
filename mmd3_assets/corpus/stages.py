"""From a corpus's files to masked items, in three steps whose tables can each be stored."""

from collections import defaultdict
from collections.abc import Mapping

import pandas as pd

from mmd3_assets.corpus.masking import Game, mask_all
from mmd3_assets.corpus.matching import partly_visible
from mmd3_assets.corpus.own_games import read_own_games
from mmd3_assets.corpus.raw import read_locale
from mmd3_assets.corpus.roles import Utterance
from mmd3_assets.corpus.sources import Corpus, source_files
from mmd3_assets.corpus.tables import GAMES, UNSPLIT_ITEMS
from mmd3_assets.frames import typed_frame
from mmd3_assets.models.sentences import Embedder


def read_raw(corpus: Corpus, subset: str) -> dict[str, pd.DataFrame]:
    """`prompts`, one row a game, and `utterances` in file order. Not for the published layout."""
    paths = source_files(corpus, subset)
    return read_own_games(paths[0], subset) if corpus.layout == "games" else read_locale(*paths)


def won_games(raw: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """`prompts` and `utterances` of the word games that were won, and all the `targets` played."""
    words = raw["prompts"][raw["prompts"]["game_type"] == "word"]
    won = words.loc[words["outcome"] == "win", ["clip_id", "target", "cluster"]]
    tables = {
        "prompts": won,
        "utterances": raw["utterances"].merge(won[["clip_id"]], on="clip_id"),
        "targets": words[["target"]].drop_duplicates(),
    }
    return {name: table.reset_index(drop=True) for name, table in tables.items()}


def mask_games(
    won: Mapping[str, pd.DataFrame], subset: str, embed: Embedder
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The verdict on every won game, and the items of those that are kept, without a split."""
    spoken = _utterances_by_clip(won["utterances"])
    prompts = list(won["prompts"].itertuples(index=False))
    played = [Game(target, spoken[clip_id]) for clip_id, target, _ in prompts]
    verdicts = mask_all(played, embed, won["targets"]["target"])
    games, items = [], []
    for (clip_id, target, cluster), masked in zip(prompts, verdicts, strict=True):
        status = "set_aside" if masked.reason else "kept"
        found = (masked.reason, masked.describer, masked.answer_start_ms, masked.match)
        games.append((clip_id, subset, target, status, *found))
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
