"""Read a conversation into turns, as people type or export it. Nothing goes unreported."""

import html
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from mmd3_assets.corpora.taboo.schema import Turn
from mmd3_assets.files.wording import shown
from mmd3_assets.tasks.chats import literal_in
from mmd3_assets.tasks.taboo import GUESSER

_SPEAKER_KEYS = ("speaker", "speaker_id", "name", "role", "from", "author")
_TEXT_KEYS = ("text", "content", "utterance", "transcript", "message", "value")

_LIST = re.compile(r"""\[\s*(?:["'{\]]|[\[(]\s*["'])""")
_OPENING_QUOTE = re.compile(r"""["'“‘«]+|```\w*""")
_CLOSING_QUOTES = "\"'”’»`"
_NUMPY_GAP = re.compile(r"""(?<=['"])\s+(?=['"])""")
_IS_HTML = re.compile(r"</\w{1,10}>|<(?:p|li|div)>|<br ?/?>", re.IGNORECASE)
_BLOCK_TAG = re.compile(
    r"</?(?:p|div|li|[uo]l|br|tr|h\d|pre|blockquote|body|html)\b[^<>]{0,200}>", re.IGNORECASE
)
_INLINE_TAG = re.compile(r"</?(?:b|i|u|em|strong|span|font|td|table|code)\b[^<>]{0,200}>", re.I)
_LINE_BREAK = re.compile(r"(?:\\r)?\\n")
_TIME = r"[\[(]?\d{1,2}:\d\d(?::\d\d)?(?:[.,]\d{1,3})?(?: ?[ap]m)?[\])]?"
_LEAD_IN = re.compile(
    rf"^(?:[-–\u2014•*] |>+ ?|\d{{1,3}}[.)] )?(?:{_TIME}(?: -)? )?", re.IGNORECASE
)
_WORD = r"[^\s:\uff1a*,;!?\[\]()<>\"“|]{1,30}"
_NAME = rf"(?P<name>{_WORD}(?: {_WORD}){{0,2}})"
_ASIDE = (
    rf"(?: {_TIME}|(?P<aside> ?[(\[][^()\[\]]{{1,40}}[)\]]))?"  # A time, or such as "(laughs)".
)
_COLON = r"(?!(?<=\d):\d\d\b|://)[:\uff1a]"
# In order of preference. A conversation is read in the one style that fits most of its lines.
_STYLES = tuple(
    re.compile(style + r" ?(?P<text>.*)", re.IGNORECASE)
    for style in (
        rf"\*{{0,2}}{_NAME}\*{{0,2}}{_ASIDE} ?{_COLON}\*{{0,2}}",
        rf"[\[<(](?!mask(?:ed)?[\]>]){_NAME}[\]>)]:?",
        rf"{_NAME} ?(?: -|–|\u2014|>) ",
    )
)
_INLINE_LABEL = re.compile(rf"(?<![^\s.!?|;])([^\W\d_]\w{{0,29}}(?: (?:\d{{1,2}}|[A-Z]))?){_COLON}")
_LABEL_POSITION = re.compile(r"(?:[.!?|/;\]\"”…]|^) ?$")
_ONLY_MASK = re.compile(r"[\[<]mask[\]>]", re.IGNORECASE)
_SEPARATOR = re.compile(r" (?:\|\|?|//?)$|(?<=[.!?]) ?;$")
# Before a colon, these bring in a clue or head a game, and name nobody.
_CUE = re.compile(
    r"\b(?:hint|clue|note|tip|example|e\.g|ps|also|remember|think)s?\.?(?: \d+)?$", re.I
)
_HEADING = re.compile(r"(?:game|round|title|target|word|date|topic|transcript)\b", re.IGNORECASE)
_WORDS_IN_A_TITLE = 8


class Conversation(NamedTuple):
    turns: list[Turn]  # Speakers keep their labels, which are empty if the text has none.
    notes: list[str]  # What was left out or assumed.
    is_clear: bool = True  # Otherwise the last note names words that could be either player's.


class _LabelledLine(NamedTuple):
    speaker: str  # As it is spelt; empty if the line has no label.
    text: str
    whole: str


def parse_conversation(conversation: str) -> Conversation:
    """The turns of a conversation, with a note on all that was left out or assumed.

    Raises `ValueError` for a list that is not one of turns.
    """
    text = _unquoted(conversation.strip())
    read = _from_list(text) if _LIST.match(text) else _from_lines(_lines(text))
    spellings: dict[str, str] = {}
    turns = [
        Turn(spellings.setdefault(_speaker_key(name), name), said) for name, said in read.turns
    ]
    return read._replace(turns=turns)


def _speaker_key(speaker: str) -> str:
    return speaker.casefold().replace(" ", "").rstrip(".")


def _unquoted(text: str) -> str:
    """The text without the quotes around it, unless each line has quotes of its own."""
    opening = _OPENING_QUOTE.match(text)
    if not opening or text.rstrip(",")[-1] not in _CLOSING_QUOTES:
        return text
    inner = text[opening.end() :].rstrip(",").rstrip(_CLOSING_QUOTES).strip()
    return text if "\n" in inner and text[0] in inner.partition("\n")[0][-2:] else inner


def _lines(text: str) -> list[str]:
    if _IS_HTML.search(text):
        text = html.unescape(_INLINE_TAG.sub("", _BLOCK_TAG.sub("\n", text)))
    lines = [" ".join(line.split()) for line in _LINE_BREAK.sub("\n", text).splitlines()]
    lines = list(filter(None, lines))
    if all(_unquoted(line) != line for line in lines):
        lines = [_unquoted(line) for line in lines]
    labels = [_STYLES[0].match(_LEAD_IN.sub("", line)) for line in lines]
    known = {label["name"].casefold() for label in labels if label}
    return [piece for line in lines for piece in _split_at_labels(line, known, len(lines) == 1)]


def _split_at_labels(line: str, known: set[str], is_only_line: bool) -> Iterator[str]:
    """The turns within one line.

    In the only line, a label is a name that starts a sentence somewhere, or that recurs. Among
    several lines, it is one that starts a sentence here and a line elsewhere.
    """
    labels = list(_INLINE_LABEL.finditer(line))
    counts = Counter(label[1].casefold() for label in labels)
    leading = [
        label
        for label in labels
        if _LABEL_POSITION.search(line[max(label.start() - 2, 0) : label.start()])
    ]
    if is_only_line:
        names = {label[1].casefold() for label in leading}
        names |= {name for name, count in counts.items() if count > 1 or len(counts) == 2}
    else:
        # "Ben: think of fruit", within Ada's line, is said to Ben.
        is_cased = line.partition(":")[2].lstrip()[:1].isupper()
        labels = [
            label
            for label in leading
            if not (is_cased and line[label.end() :][:2].lstrip()[:1].islower())
        ]
        names = known
    lead_in = len(line) - len(_LEAD_IN.sub("", line))
    places = {label.start() for label in labels if label[1].casefold() in names}
    starts = sorted({0, *(place for place in places if place > lead_in)})
    for start, end in zip(starts, [*starts[1:], None], strict=True):
        yield _SEPARATOR.sub("", line[start:end].strip()) if end else line[start:]


def _from_lines(texts: list[str]) -> Conversation:
    lines = _labelled(texts)
    if not any(line.speaker for line in lines):
        return Conversation([Turn("", text) for text in texts], [])
    turns: list[Turn] = []
    notes: list[str] = []
    uses = Counter(_speaker_key(line.speaker) for line in lines if line.speaker)
    for at, line in enumerate(lines):
        if line.speaker and uses[_speaker_key(line.speaker)] == 1 and len(uses) > 2 and turns:
            following = next((later.speaker for later in lines[at + 1 :] if later.speaker), "")
            could_go_on = _could_go_on(line.speaker, turns, following)
            if could_go_on and line.text[:1].islower() and turns[0].text[:1].isupper():
                notes.append(f"{shown(line.whole)} is taken to go on the turn before.")
                turns.append(Turn(turns[-1].speaker, line.whole))
                continue
            if could_go_on:
                doubt = f"{shown(line.whole)} could be a third speaker's, or go on the turn before."
                return Conversation([], [*notes, doubt], is_clear=False)
            notes.append(f"{shown(line.speaker)} speaks once, and is taken for a further player.")
        if line.speaker:
            turns.append(Turn(line.speaker, line.text))
        elif _ONLY_MASK.fullmatch(line.whole):
            turns.append(Turn(GUESSER, line.whole))
        elif turns:
            turns.append(Turn(turns[-1].speaker, line.whole))
        elif _is_title(line.whole):
            notes.append(f"{shown(line.whole)} is taken for a title, and left out.")
        else:
            doubt = f"{shown(line.whole)} stands before the first speaker's label."
            return Conversation([], [*notes, doubt], is_clear=False)
    return Conversation(turns, notes)


def _labelled(texts: list[str]) -> list[_LabelledLine]:
    bare = [_LEAD_IN.sub("", text) for text in texts]
    readings = [[style.fullmatch(line) for line in bare] for style in _STYLES]
    usual = max(readings, key=lambda reading: sum(map(bool, reading)))
    labels = [label for label in usual if label]
    speakers = _speakers(labels)
    if len(speakers) == 1:
        return [_line_with_aside(text, label) for text, label in zip(texts, usual, strict=True)]
    spellings = {
        re.escape(label["name"]) for label in labels if _speaker_key(label["name"]) in speakers
    }
    names = "|".join(sorted(spellings))
    # A known speaker's label counts in any style, even as in "Speaker 2:10 cups".
    loose = re.compile(
        rf"(?P<name>{names})(?: ?[:;] ?| (?-i:(?=[A-Z])))(?P<text>.*)", re.IGNORECASE
    )
    lines = []
    for text, line, *matches in zip(texts, bare, usual, *readings, strict=True):
        matches.append(loose.fullmatch(line))
        label = next(
            (match for match in matches if match and _speaker_key(match["name"]) in speakers), None
        )
        lines.append(
            _LabelledLine(label["name"], label["text"], text)
            if label
            else _LabelledLine("", "", text)
        )
    return lines


def _line_with_aside(text: str, label: re.Match[str] | None) -> _LabelledLine:
    """A line whose aside is part of its speaker, as in "Sam (describer)" and "Sam (guesser)"."""
    if not label:
        return _LabelledLine("", "", text)
    aside = label.groupdict().get("aside") or ""
    return _LabelledLine(label["name"] + aside, label["text"], text)


def _speakers(labels: list[re.Match[str]]) -> set[str]:
    """The labels that name a speaker. Beside two, one may be prose, as in "One more clue:"."""
    uses = Counter(_speaker_key(label["name"]) for label in labels)
    first = next((label for label in labels if not _HEADING.match(label["name"])), None)
    if first is None:
        return set(uses)

    def is_prose(label: re.Match[str]) -> bool:
        name = label["name"]
        is_once = uses[_speaker_key(name)] == 1
        words = name.split()
        is_phrase = len(words) > len(first["name"].split()) and words[-1].islower()
        is_cue = _CUE.search(name) and _speaker_key(name) != _speaker_key(first["name"])
        return bool(is_cue or (is_once and (is_phrase or _HEADING.match(name))))

    named = {_speaker_key(label["name"]) for label in labels if not is_prose(label)}
    return named if len(named) > 1 else set(uses)


def _could_go_on(label: str, turns: list[Turn], following: str) -> bool:
    """Whether a labelled line could go on the opener's turn.

    It can between that turn and a reply, unless it is numbered or lettered as the opener is.
    """
    opener = _speaker_key(turns[0].speaker)
    is_of_a_series = _speaker_key(label)[:-1] == opener[:-1]
    return (
        _speaker_key(turns[-1].speaker) == opener != _speaker_key(following or opener)
        and not is_of_a_series
    )


def _is_title(line: str) -> bool:
    is_short = len(line.split()) <= _WORDS_IN_A_TITLE and not re.search(r"[:.!?…]", line)
    return is_short or bool(_HEADING.match(line.lstrip("#*[(=- ")))


def _from_list(text: str) -> Conversation:
    entries = _entries(text)
    if all(isinstance(entry, str) for entry in entries):
        return _from_lines(_lines("\n".join(entries)))
    turns = list(map(_json_turn, entries))
    system = [turn for turn in turns if turn.speaker.lower() == "system"]
    notes = [f"The system message {shown(turn.text)} is left out." for turn in system]
    return Conversation([turn for turn in turns if turn not in system], notes)


def _entries(text: str) -> list[Any]:
    if not re.search(r"""['"]\s*[,:]""", text):  # numpy prints no commas.
        text = _NUMPY_GAP.sub(",", text)
    entries = literal_in(text)
    if not isinstance(entries, list | tuple):
        raise ValueError("the conversation starts as a JSON list but is not JSON.")
    return list(entries)


def _json_turn(entry: Any) -> Turn:
    if isinstance(entry, dict):
        fields = {str(key).lower(): value for key, value in entry.items() if value is not None}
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
