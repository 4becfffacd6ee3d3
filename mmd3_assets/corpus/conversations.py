"""Turns out of a conversation as people type or export it."""

import json
import re
from collections import Counter
from typing import Any

from mmd3_assets.corpus.turns import Turn
from mmd3_assets.vocabulary import GUESSER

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
