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
from mmd3_assets.corpus.tables import GAMES, UNSPLIT_ITEMS, typed_frame
from mmd3_assets.models.sentences import Embedder


def read_raw(corpus: Corpus, subset: str) -> dict[str, pd.DataFrame]:
    """`prompts`, one row a game, and `utterances` in file order. Not for the published layout."""
    paths = source_files(corpus, subset)
    return read_own_games(paths[0], subset) if corpus.layout == "games" else read_locale(*paths)


def won_games(raw: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """`prompts` and `utterances` of the word games that were won."""
    words = raw["prompts"][raw["prompts"]["game_type"] == "word"]
    # Some clips hold the recording of the game next to them, which masking can then tell.
    targets = words.groupby("cluster")["target"]
    words = words.assign(
        previous_target=targets.shift(1, fill_value=""),
        next_target=targets.shift(-1, fill_value=""),
    )
    won = words[words["outcome"] == "win"].drop(columns=["game_type", "outcome"])
    utterances = raw["utterances"]
    wanted = set(won["clip_id"])
    utterances = utterances.loc[[clip_id in wanted for clip_id in utterances["clip_id"].tolist()]]
    return {"prompts": won.reset_index(drop=True), "utterances": utterances.reset_index(drop=True)}


def mask_games(
    won: Mapping[str, pd.DataFrame], subset: str, embed: Embedder
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The verdict on every won game, and the items of those that are kept, without a split."""
    spoken = _utterances_by_clip(won["utterances"])
    prompts = list(won["prompts"].itertuples(index=False))
    verdicts = mask_all(
        [Game(p.target, spoken[p.clip_id], (p.previous_target, p.next_target)) for p in prompts],
        embed,
    )
    games, items = [], []
    for (clip_id, target, cluster, *_), masked in zip(prompts, verdicts, strict=True):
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
