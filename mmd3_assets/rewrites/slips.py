"""Typing slips, which make a text odd in a way that belongs to no dialect."""

import random
import re
from collections import Counter
from collections.abc import Collection, Iterator

from rapidfuzz.distance import Levenshtein

from mmd3_assets.rewrites.grammar import WORD, Edit, lowered, span_mask
from mmd3_assets.rewrites.lexicon import FUNCTION_WORDS, NUMBER_WORDS
from mmd3_assets.rewrites.outcomes import RewriteOutcome
from mmd3_assets.rewrites.protection import is_negation, protected_spans
from mmd3_assets.storage.hashing import fingerprint

_LONGEST_ALIGNED = 10_000  # Words. Aligning two texts takes quadratic time.
_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_NEIGHBOURS = {
    key: row[max(0, place - 1) : place] + row[place + 1 : place + 2]
    for row in _ROWS
    for place, key in enumerate(row)
}
# A word, or the part of a contraction before its apostrophe.
_LETTERS = re.compile(r"(?<![\w'’-])[A-Za-z][a-z]{0,30}(?![\w-])")


def add_typing_slips(
    text: str, words: int, seed: int, keep: Collection[str] = ()
) -> RewriteOutcome:
    """The text with one slip in each of so many words, or in all that are free."""
    if words <= 0:
        return RewriteOutcome(text)
    draws = random.Random(fingerprint(seed, text))
    frozen = span_mask(text, protected_spans(text, keep))
    free = [
        word
        for word in _LETTERS.finditer(text)
        # With no parse, "Rich" at the start of a sentence could be a name.
        if 1 not in frozen[word.start() : word.end()]
        and (word[0].islower() or word[0].lower() in FUNCTION_WORDS)
    ]
    kept = {wording.lower() for wording in keep}
    pieces = []
    edits = []
    position = 0
    for word in sorted(draws.sample(free, min(words, len(free))), key=re.Match.start):
        feature, typed = _slip(word[0], draws, kept)
        pieces += [text[position : word.start()], typed]
        edits.append(Edit(feature, "", 0, word[0], typed))
        position = word.end()
    return RewriteOutcome("".join([*pieces, text[position:]]), tuple(edits))


def words_changed(source: str, rewrite: str) -> int:
    """The fewest words that must be added, dropped or replaced to make the rewrite.

    Case and punctuation do not count, nor does the order of words in a very long text.
    """
    before, after = (WORD.findall(lowered(text)) for text in (source, rewrite))
    if max(len(before), len(after)) <= _LONGEST_ALIGNED:
        return Levenshtein.distance(before, after)
    old, new = Counter(before), Counter(after)
    return max((old - new).total(), (new - old).total())


def _slip(word: str, draws: random.Random, kept: Collection[str]) -> tuple[str, str]:
    """Each kind of slip is as likely. None may make "no" of "on", a number or kept wording."""
    kinds: dict[str, list[str]] = {}
    for feature, typed in _possible_slips(word.lower()):
        if typed != word.lower() and not (
            is_negation(typed) or typed in NUMBER_WORDS or typed in kept
        ):
            kinds.setdefault(feature, []).append(typed)
    feature = draws.choice(list(kinds))
    typed = draws.choice(kinds[feature])
    return feature, typed if word.islower() else typed.capitalize()


def _possible_slips(word: str) -> Iterator[tuple[str, str]]:
    for place, letter in enumerate(word):
        before, after = word[:place], word[place + 1 :]
        yield "doubled_letter", before + letter + letter + after
        yield from (("neighbouring_key", before + key + after) for key in _NEIGHBOURS[letter])
        if after:
            yield "swapped_letters", before + after[0] + letter + after[1:]
        if len(word) > 2:
            yield "dropped_letter", before + after
