"""A file of the user's own games, read into the same tables as raw MD3."""

from functools import lru_cache
from pathlib import Path

import pandas as pd

from mmd3_assets.corpus.conversations import parse_conversation
from mmd3_assets.corpus.rows import require_filled, require_targets, require_unique
from mmd3_assets.corpus.tables import PROMPTS, UTTERANCES
from mmd3_assets.corpus.varieties import subset_names
from mmd3_assets.errors import InputError
from mmd3_assets.files.reading import Table, read_table
from mmd3_assets.frames import typed_frame

MAX_VARIETIES = 200
MAX_CONVERSATION_CHARACTERS = 200_000

_ALIASES = {
    "id": ["clip_id", "game_id", "clip_identifier"],
    "variety": ["subset", "locale", "dialect"],
    "target": ["target_word", "word"],
    "conversation": ["text", "transcript", "dialogue", "dialog", "turns", "messages"],
    "cluster": ["pair", "pair_id", "speaker_pair", "match_id"],
}


def subsets_of(path: Path) -> list[str]:
    return _games(path).rows["variety"].unique().tolist()


def read_own_games(path: Path, subset: str) -> dict[str, pd.DataFrame]:
    """Every game counts as a won word game."""
    table = _games(path)
    games = table.rows[table.rows["variety"] == subset]
    if games.empty:
        raise InputError(f"{path} no longer has a game of the variety {subset}.")
    prompts, utterances = [], []
    for game in games.itertuples():
        try:
            turns = parse_conversation(game.conversation)
        except ValueError as error:
            raise table.error(game.Index, str(error)) from error
        prompts.append((game.id, "word", "win", " ".join(game.target.split()), game.cluster))
        utterances += [(game.id, speaker, text, None) for speaker, text in turns]
    if not any(speaker for _, speaker, _, _ in utterances) and utterances:
        raise table.error(
            games.index[0],
            f"no conversation of {subset} says who speaks. Start each turn with a label, "
            'as in "Ada: It is round." and "Ben: A ball?".',
        )
    return {
        "prompts": typed_frame(prompts, PROMPTS),
        "utterances": typed_frame(utterances, UTTERANCES),
    }


def _games(path: Path) -> Table:
    try:
        stat = path.stat()
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}).") from error
    return _read(path, (stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size))


@lru_cache(maxsize=1)  # Each variety asks for the same file.
def _read(path: Path, _version: tuple[int, ...]) -> Table:
    table = read_table(
        path,
        required=["id", "variety", "target", "conversation"],
        optional=["cluster"],
        aliases=_ALIASES,
    )
    require_filled(table, ["id", "variety"])
    require_targets(table, "target")
    rows = table.rows
    too_long = rows.index[rows["conversation"].str.len() > MAX_CONVERSATION_CHARACTERS]
    if len(too_long):
        limit = f"the limit of {MAX_CONVERSATION_CHARACTERS:,} characters"
        raise table.error(too_long[0], f"the conversation is longer than {limit}.")
    if (count := rows["variety"].nunique()) > MAX_VARIETIES:
        raise InputError(
            f"{path}: variety has {count:,} different values, and the limit is {MAX_VARIETIES}. "
            "Is it the right column?"
        )
    subsets = rows["variety"].map(subset_names(rows["variety"].unique()))
    table = Table(path, rows.assign(variety=subsets, cluster=rows.get("cluster", "")))
    require_unique(table, "id", within=["variety"])
    return table
