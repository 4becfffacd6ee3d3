"""A file of the user's own games, as people type or export them, read into raw MD3's tables."""

import json
import re
from collections import Counter
from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

from mmd3_assets.corpora.taboo.tables import (
    PROMPTS,
    UTTERANCES,
    require_targets,
    require_unique,
)
from mmd3_assets.corpora.taboo.turns import Turn
from mmd3_assets.corpora.varieties import subset_names
from mmd3_assets.errors import InputError
from mmd3_assets.files.reading import Table, file_version, read_table
from mmd3_assets.frames import typed_frame
from mmd3_assets.tasks.taboo import GUESSER

MAX_VARIETIES = 200
MAX_CONVERSATION_CHARACTERS = 200_000

_ALIASES = {
    "id": ["clip_id", "game_id", "clip_identifier"],
    "variety": ["subset", "locale", "dialect"],
    "target": ["target_word", "word"],
    "conversation": ["text", "transcript", "dialogue", "dialog", "turns", "messages"],
    "cluster": ["pair", "pair_id", "speaker_pair", "match_id"],
}
_SPEAKER_KEYS = ("speaker", "speaker_id", "name", "role", "from", "author")
_TEXT_KEYS = ("text", "content", "utterance", "transcript", "message", "value")

_JSON_LIST = re.compile(r'\[\s*(?:["{\]]|\[\s*")')
_LINE_BREAK = re.compile(r"(?:\\r)?\\n|<br ?/?>")
_TIME = r"[\[(]?\d{1,2}:\d\d(?::\d\d)?(?:[.,]\d{1,3})?(?: ?[ap]m)?[\])]?"
_LEAD_IN = re.compile(rf"^(?:[-–\u2014•>*] |\d{{1,3}}[.)] )?(?:{_TIME}(?: -)? )?", re.IGNORECASE)
_WORD = r"[^\s:\uff1a*,;!?\[\]<>\"|]{1,30}"
_NAME = rf"(?P<name>{_WORD}(?: {_WORD}){{0,2}})"
# In order of preference. A conversation is read in the one style that fits most of its lines.
_STYLES = tuple(
    re.compile(style + r" ?(?P<text>.*)", re.IGNORECASE)
    for style in (
        rf"\*{{0,2}}{_NAME}\*{{0,2}}(?: {_TIME})? ?[:\uff1a](?!\d\d\b|//)\*{{0,2}}",
        rf"[\[<(](?!mask(?:ed)?[\]>]){_NAME}[\]>)]:?",
        rf"{_NAME} ?(?: -|–|\u2014|>) ",
    )
)
_INLINE_LABEL = re.compile(r"(?<!\S)([^\W\d_]\w{0,29}(?: (?:\d{1,2}|[A-Z]))?):(?= )")
_LABEL_POSITION = re.compile(r"(?:[.!?|/;\]\"”…]|^) ?$")
_ONLY_MASK = re.compile(r"[\[<]mask[\]>]", re.IGNORECASE)
_SEPARATOR = re.compile(r" (?:\|\|?|//?)$")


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
    return _read(path, file_version(path))


@lru_cache(maxsize=1)  # Each variety asks for the same file.
def _read(path: Path, _version: tuple[int, ...]) -> Table:
    table = read_table(
        path,
        required=["id", "variety", "target", "conversation"],
        optional=["cluster"],
        aliases=_ALIASES,
    )
    table.require_filled(["id", "variety"])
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


def parse_conversation(conversation: str) -> list[Turn]:
    """Speakers keep their labels, which are empty if the text has none.

    Raises `ValueError` for a JSON list that is not one of turns.
    """
    if _JSON_LIST.match(conversation):
        turns = _from_json(conversation)
    else:
        turns = _from_lines(_lines(conversation))
    spellings: dict[str, str] = {}
    return [
        Turn(spellings.setdefault(speaker.casefold().replace(" ", ""), speaker), text)
        for speaker, text in turns
    ]


def _lines(conversation: str) -> list[str]:
    lines = _LINE_BREAK.sub("\n", conversation).splitlines()
    lines = [" ".join(line.split()) for line in lines if line.strip()]
    return _split_at_labels(lines[0]) if len(lines) == 1 else lines


def _split_at_labels(line: str) -> list[str]:
    """Within one line, a label is a name that starts a sentence somewhere, or that recurs."""
    found = list(_INLINE_LABEL.finditer(line))
    counts = Counter(label[1].casefold() for label in found)
    names = {
        label[1].casefold()
        for label in found
        if counts[label[1].casefold()] > 1
        or len(counts) == 2
        or _LABEL_POSITION.search(line[max(label.start() - 2, 0) : label.start()])
    }
    starts = sorted({0, *(label.start() for label in found if label[1].casefold() in names)})
    pieces = (line[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True))
    return [_SEPARATOR.sub("", piece.strip()) for piece in pieces]


def _from_lines(lines: list[str]) -> list[Turn]:
    bare = [_LEAD_IN.sub("", line) for line in lines]
    readings = ([style.fullmatch(line) for line in bare] for style in _STYLES)
    labelled = max(readings, key=lambda reading: sum(map(bool, reading)))
    if not any(labelled):
        return [Turn("", line) for line in lines]
    turns: list[Turn] = []
    for line, label in zip(lines, labelled, strict=True):
        if label:
            turns.append(Turn(label["name"], label["text"]))
        elif _ONLY_MASK.fullmatch(line):
            turns.append(Turn(GUESSER, line))
        elif turns:  # A turn goes on. What stands before the first label is a title.
            turns.append(Turn(turns[-1].speaker, line))
    return turns


def _from_json(conversation: str) -> list[Turn]:
    try:
        entries = json.loads(conversation, strict=False)
    except (ValueError, RecursionError) as error:
        raise ValueError("the conversation starts as a JSON list but is not JSON.") from error
    if all(isinstance(entry, str) for entry in entries):
        return _from_lines(_lines("\n".join(entries)))
    turns = map(_json_turn, entries)
    return [turn for turn in turns if turn.speaker != "system"]


def _json_turn(entry: Any) -> Turn:
    if isinstance(entry, dict):
        fields = {key.lower(): value for key, value in entry.items() if value is not None}
        entry = [
            next((fields[key] for key in keys if key in fields), None)
            for keys in (_SPEAKER_KEYS, _TEXT_KEYS)
        ]
    match entry:
        case [str() | int() as speaker, str() | int() as text]:
            return Turn(str(speaker).strip(), str(text))
    raise ValueError(
        'each turn in the conversation\'s list must look like {"speaker": "A", "text": "..."}.'
    )
