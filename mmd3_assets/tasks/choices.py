"""Read which of a list of labels or options a reply gives."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from string import ascii_uppercase

from mmd3_assets.models.reasoning import strip_reasoning
from mmd3_assets.tasks.answers import lines_of, marked_answer, normalise
from mmd3_assets.tasks.quantities import as_number

_LETTER = re.compile(r"(?:option |choice )?[(\[]?([A-Z])(?:[.:)\]]+(?:\s+(.*))?| - (.*))?", re.I)
_NEGATIONS = frozenset(
    {"not", "no", "non", "never", "neither", "nor", "than", "cannot", "cant", "dont", "doesnt"}
    | {"isnt", "wasnt", "arent", "wouldnt"}
)
_NEGATION_REACH = 3  # Words.
_CLAUSE_END = re.compile(r"[,;!?\n]|\.\s")
# These turn up in sentences that mean nothing by them, so they count only as a whole clause.
_EVERYDAY = re.compile(r".|yes|no|other|none")
_LONGEST_SEARCHED = 4000


@lru_cache(maxsize=32)
def spoken(labels: tuple[str, ...]) -> tuple[str, ...]:
    """`book_flight` as "book flight", which a model reads and writes more readily."""
    plain = tuple(" ".join(label.replace("_", " ").split()) for label in labels)
    keys = set(map(loose_key, plain))
    return plain if len(keys) == len(labels) and "" not in keys else labels


def letters_of(options: tuple[str, ...]) -> str:
    """Empty where a letter could be taken for an option itself."""
    is_clear = not any(len(option) == 1 and option.isalpha() for option in options)
    return ascii_uppercase[: len(options)] if is_clear and len(options) <= 26 else ""


def loose_key(text: str) -> str:
    """Ignores case and punctuation, but keeps -1, 1 and 0.1 apart."""
    number = as_number(text)
    return normalise(text.replace("_", " ")) if number is None else f"#{number}"


def read_choice(raw: str, choices: tuple[str, ...], letters: str = "") -> str | None:
    """One of the choices as it is spelt there; else what was said. None if it was cut off."""
    text = strip_reasoning(raw)
    if text is None or text in choices:
        return text
    marked = marked_answer(text)
    said = marked or next(iter(lines_of(text)), "")
    if said in choices:
        return said
    by_key = _by_key(choices)
    if (found := by_key.get(loose_key(said))) is not None:
        return found
    if (lettered := _LETTER.fullmatch(said)) and (letter := lettered[1].upper()) in letters:
        meant, rest = choices[letters.index(letter)], lettered[2] or lettered[3] or ""
        quoted = by_key.get(loose_key(rest))
        hedges = re.match(r"(?:or|and)\b", rest, re.I) or set(_mentions(rest, by_key)) - {meant}
        return meant if quoted == meant or not (quoted or hedges) else said
    mentioned = set(_mentions(marked or text, by_key))
    return mentioned.pop() if len(mentioned) == 1 else said


@lru_cache(maxsize=32)
def _by_key(choices: tuple[str, ...]) -> dict[str, str]:
    """Choices that differ only in case or punctuation must be given exactly."""
    keys = {choice: loose_key(choice) for choice in choices}
    uses = Counter(keys.values())
    return {key: choice for choice, key in keys.items() if key and uses[key] == 1}


def _mentions(text: str, by_key: dict[str, str]) -> Iterator[str]:
    """The choices that a sentence names and does not deny. The longest at each place counts."""
    if len(text) > _LONGEST_SEARCHED:
        return
    longest = max((key.count(" ") + 1 for key in by_key), default=0)
    for clause in _CLAUSE_END.split(text):
        words, at = normalise(clause.replace("_", " ")).split(), 0
        while at < len(words):
            phrases = (" ".join(words[at : at + size]) for size in range(longest, 0, -1))
            key = next((phrase for phrase in phrases if phrase in by_key), "")
            is_meant = not _EVERYDAY.fullmatch(key) or {key, "or"}.issuperset(words)
            is_denied = not _NEGATIONS.isdisjoint(words[max(at - _NEGATION_REACH, 0) : at])
            if key and not is_denied and is_meant:
                yield by_key[key]
            at += key.count(" ") + 1
