"""A file of the user's own games, read into raw MD3's tables."""

from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import pandas as pd

from mmd3_assets.corpora.taboo.conversations import parse_conversation
from mmd3_assets.corpora.taboo.schema import PROMPTS, REMARKS, UTTERANCES, target_field
from mmd3_assets.corpora.varieties import parse_varieties
from mmd3_assets.errors import InputError, MissingColumns
from mmd3_assets.files.cells import name_key
from mmd3_assets.files.fields import Field
from mmd3_assets.files.frames import typed_frame
from mmd3_assets.files.mapper import text_rows, typed_rows
from mmd3_assets.files.reading import Table, file_version
from mmd3_assets.process.progress import LOGGER
from mmd3_assets.reviews.labels import weight_notes

_FIELDS = (
    Field(
        "id",
        ("clip_id", "game_id", "clip_identifier"),
        numbered=True,
        filled=True,
        unique=True,
        within=("variety",),
    ),
    Field(
        "variety",
        ("subset", "locale", "dialect"),
        required=True,
        filled=True,
        most_values=200,
        parser=parse_varieties,
    ),
    target_field("target", ("target_word", "word")),
    Field(
        "conversation",
        ("text", "transcript", "dialogue", "dialog", "turns", "messages"),
        required=True,
        most_characters=200_000,
    ),
    Field("cluster", ("pair", "pair_id", "speaker_pair", "match_id"), default=""),
)


def are_of_games(path: Path, encoding: str, titles: Mapping[str, str]) -> bool:
    """Whether these --column flags describe a file of games, and not a labelled one."""
    if not path.is_file() or not titles.keys() <= {field.name for field in _FIELDS}:
        return False
    if not titles.keys().isdisjoint(("target", "conversation")):
        return True
    with suppress(InputError):
        return "label" not in map(name_key, _games(path, encoding, titles).titles)
    return False


def subsets_of(path: Path, encoding: str, titles: Mapping[str, str]) -> list[str]:
    return _games(path, encoding, titles).rows["variety"].unique().tolist()


def read_own_games(
    path: Path, subset: str, encoding: str, titles: Mapping[str, str] = {}
) -> dict[str, pd.DataFrame]:
    """One variety's games as raw MD3's tables. Every game counts as a won word game."""
    table = _games(path, encoding, titles)
    games = table.rows[table.rows["variety"] == subset]
    if games.empty:
        raise InputError(f"{path} no longer has a game of the variety {subset}.")
    prompts = []
    utterances = []
    remarks = []
    for game in games.itertuples():
        try:
            turns, notes, is_clear = parse_conversation(game.conversation)
        except ValueError as error:
            raise table.error(game.Index, str(error)) from error
        prompts.append((game.id, "word", "win", " ".join(game.target.split()), game.cluster))
        utterances += [(game.id, speaker, text, None) for speaker, text in turns]
        if notes:
            reason = "" if is_clear else "unclear_turns"
            remarks.append((game.id, reason, f"Row {game.Index}: {' '.join(notes)}"))
    if not any(speaker for _, speaker, _, _ in utterances) and utterances:
        raise table.error(
            games.index[0],
            f"no conversation of {subset} says who speaks. Start each turn with a label, "
            'as in "Ada: It is round." and "Ben: A ball?".',
        )
    return {
        "rows": typed_frame(prompts, PROMPTS),
        "utterances": typed_frame(utterances, UTTERANCES),
        "remarks": typed_frame(remarks, REMARKS),
    }


def _games(path: Path, encoding: str, titles: Mapping[str, str]) -> Table:
    return _read(path, encoding, tuple(titles.items()), file_version(path))


@lru_cache(maxsize=1)  # Each variety asks for the same file.
def _read(
    path: Path, encoding: str, titles: tuple[tuple[str, str], ...], _version: tuple[int, ...]
) -> Table:
    try:
        table = text_rows(path, _FIELDS, titles=dict(titles), encoding=encoding)
    except MissingColumns as error:
        flags = [f"--column {field.name}=COLUMN" for field in _FIELDS if field.name in error.names]
        advice = f" If it holds games, name yours with {' '.join(flags)}." if flags else ""
        raise MissingColumns(f"{error}{advice}", error.names) from error
    if (
        "id" not in table.rows
        and "target" not in dict(titles)
        and "text" in map(name_key, table.titles)
    ):
        # That is more likely a labelled file.
        raise MissingColumns(f"{path}: the column id is missing.", ("id",))
    for note in weight_notes(path, table.titles):
        LOGGER.warning("%s", note)
    return typed_rows(table, _FIELDS)
