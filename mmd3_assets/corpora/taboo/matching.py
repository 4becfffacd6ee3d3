"""When a text holds a target. Masking, the checks and the rewriters share this one definition."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from rapidfuzz import fuzz

from mmd3_assets.tasks.characters import without_accents
from mmd3_assets.tasks.taboo import DESCRIBER, GUESSER, MASK

# Below these, "search" passes for "research" and one short word for another.
MIN_SPELLING_RATIO = 87
MIN_SPELLING_LETTERS = 6
MIN_SOUND_RATIO = 80
_LONGEST_KEY = 40

_WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)*(?:\+\+|#)?")
_CONTRACTION = re.compile(r"'(?:ll|re|ve|d|m|t)$")
_PARENTHETICAL = re.compile(r"\([^()]*\)")
_SCAFFOLD = re.compile(rf"^(?:{DESCRIBER}|{GUESSER}):|{re.escape(MASK)}")

# Joining one of these to a neighbour finds words that nobody said: "me at", "is land".
_GRAMMAR_WORDS = frozenset({
    "a", "an", "and", "are", "as", "at", "be", "by", "do", "for", "he", "her", "his", "in", "is",
    "it", "me", "my", "no", "not", "of", "on", "or", "our", "so", "that", "the", "this", "to", "up",
    "us", "was", "we", "with", "you",
})  # fmt: skip
_IRREGULAR_PLURALS = {
    "child": "children", "foot": "feet", "goose": "geese", "man": "men", "mouse": "mice",
    "tooth": "teeth",
}  # fmt: skip


def words_of(text: str) -> list[str]:
    """Words without case or accents. `C++` stays apart from `C`, and `we'll` from `well`."""
    plain = without_accents(text).casefold()
    words = _WORD.findall(plain.replace("’", "'").replace("&", " and "))
    return [w.replace("'", "") if "'" in w and not _CONTRACTION.search(w) else w for w in words]


def spoken_name(target: str) -> str:
    """The target as a player would say it: `Mercury (Planet)` is `Mercury`."""
    name = " ".join(_PARENTHETICAL.sub(" ", target).split())
    return name if words_of(name) else target


def holds_target(text: str, target: str) -> bool:
    """Whether a line says the target in whole words: exact, plural, or joined or split.

    Role labels and the mask are not speech, so `text` may be a whole conversation.
    """
    forms = _forms(target)
    longest = max(map(len, forms), default=0)
    return any(
        joined in forms and _is_one_name(run, target)
        for words in _spoken_lines(text)
        for joined, run in _runs(words, longest)
    )


def misspells_target(text: str, target: str) -> bool:
    """Whether some whole words are nearly the target: `aluminum` for `Aluminium`."""
    return any(
        fuzz.ratio(said, name) >= MIN_SPELLING_RATIO for said, name in _near_runs(text, target)
    )


def sounds_like_target(text: str, target: str) -> bool:
    """Whether some words could be the target as it was heard: `Mari Curee` for `Marie Curie`.

    Looser than `misspells_target`, so the length must agree: `search` is not `Research`.
    """
    return any(
        abs(len(said) - len(name)) <= 1 and fuzz.ratio(said, name) >= MIN_SOUND_RATIO
        for said, name in _near_runs(text, target)
    )


def target_keys(targets: Iterable[str]) -> frozenset[str]:
    """Many targets in the form that `holds_any_target` looks up."""
    return frozenset(form for target in targets for form in _forms(target))


def holds_any_target(text: str, keys: frozenset[str]) -> bool:
    return any(
        joined in keys and _is_one_name(run, "")
        for words in _spoken_lines(text)
        for joined, run in _runs(words, _LONGEST_KEY)
    )


def partly_visible(text: str, target: str) -> bool:
    """Whether the text says one of the content words of a target that has several."""
    parts = words_of(spoken_name(target))
    if len(parts) < 2:
        return False
    content = [part for part in parts if len(part) > 1 and part not in _GRAMMAR_WORDS]
    forms = {form for part in content for form in _inflections(part)}
    return any(not forms.isdisjoint(words) for words in _spoken_lines(text))


def _near_runs(text: str, target: str) -> Iterator[tuple[str, str]]:
    """Each run of words of about a name's length, with that name, both joined."""
    for name in map("".join, _names(target)):
        if len(name) < MIN_SPELLING_LETTERS:
            continue
        for words in _spoken_lines(text):
            for joined, run in _runs(words, len(name) * 4 // 3):
                if len(joined) >= len(name) * 3 // 4 and _is_one_name(run, target):
                    yield joined, name


def _spoken_lines(text: str) -> Iterator[list[str]]:
    return (words_of(_SCAFFOLD.sub(" ", line)) for line in text.split("\n"))


def _runs(words: Sequence[str], longest: int) -> Iterator[tuple[str, Sequence[str]]]:
    """Every run of neighbouring words that has at most `longest` letters, and its joined form."""
    for start in range(len(words)):
        joined = ""
        for end in range(start, len(words)):
            joined += words[end]
            if len(joined) > longest:
                break
            yield joined, words[start : end + 1]


def _is_one_name(run: Sequence[str], target: str) -> bool:
    if len(run) == 1 or all(len(word) == 1 for word in run):  # One word, or one spelled out.
        return True
    return _GRAMMAR_WORDS.intersection(run).issubset(words_of(target))


@lru_cache(maxsize=4096)
def _names(target: str) -> tuple[tuple[str, ...], ...]:
    """The target's words, also without a leading "The" or a title after a comma."""
    name = spoken_name(target)
    spellings = (words_of(name), words_of(name.partition(", ")[0]))
    names = (tuple(w[1:] if w[0] == "the" and len(w) > 1 else w) for w in spellings if w)
    return tuple(dict.fromkeys(names))


@lru_cache(maxsize=4096)
def _forms(target: str) -> frozenset[str]:
    return frozenset(form for name in _names(target) for form in _inflections("".join(name)))


def _inflections(word: str) -> set[str]:
    forms = {word}
    if len(word) < 3:  # "as", "is" and "us" are no plurals.
        return forms
    forms.add(word + "s")
    if word.endswith(("s", "x", "z", "ch", "sh", "o")):
        forms.add(word + "es")
    for singular, plural in {"y": "ies", "f": "ves", "fe": "ves", **_IRREGULAR_PLURALS}.items():
        if word.endswith(singular):
            forms.add(word.removesuffix(singular) + plural)
    if len(word) > 4 and word.endswith("s") and not word.endswith(("ss", "us", "is")):
        forms.add(word[:-1])
    return forms
