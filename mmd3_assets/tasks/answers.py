"""An answer of a word or a phrase, and whether it is the target."""

import re
import unicodedata
from functools import lru_cache

from mmd3_assets.tasks.characters import as_seen
from mmd3_assets.tasks.replies import ParsedReply, unwrapped

_SPEAKER = re.compile(r"^[\W_]*(?:answer|guesser|target|word|prediction)[*_ ]*:", re.IGNORECASE)
_WRAPPING = " \t*_`\"'“”‘’«»[]{}>.,;:!?-–•"
_QUALIFIER = re.compile(r"(?<=\S)\s+\([^()]*\)\s*$")
# "+" and "#" count after a letter, which keeps C, C++ and C# apart.
_WORD = re.compile(r"(?:[^\W_]|[^\x00-\x7f\s])+[+#]*")
_APOSTROPHES = str.maketrans("", "", "'’‘`.")
_WORDS_IN_A_BARE_ANSWER = 3
_LEADS_IN = re.compile(
    r"(?:i|im|it|its|this|that|they|he|she|you|we|let|lets|well|hmm|sure|ok|okay|so"
    r"|reasoning|analysis|explanation|clues?)\b"
)
_NO_ANSWER = re.compile(
    r"\b(?:(?:dont|do not|didnt|did not) (?:know|understand)|no idea|not sure|sorry|unable to"
    r"|none of (?:the|these)"
    r"|(?:cannot|cant|can not) (?:be )?(?:tell|say|help|answer|assist|determine|understand)d?)\b"
)


def phrase_in(said: ParsedReply) -> str:
    """The marked answer, or else the first line. A bare first line outranks "the answer is"."""
    lines = (unwrapped(line) if "\\" in line else line for line in said.written or said.lines)
    phrases = (_SPEAKER.sub("", line).lstrip("# ").strip(_WRAPPING) for line in lines)
    first = next(filter(normalise, phrases), "")
    words = normalise(first)
    is_bare = words.count(" ") < _WORDS_IN_A_BARE_ANSWER and not _LEADS_IN.match(words)
    stands = is_bare and said.stated.strip(_WRAPPING) not in first
    stated = "" if stands else said.stated
    return (said.marked or stated).strip(_WRAPPING) or first


@lru_cache(maxsize=1 << 16)
def normalise(text: str) -> str:
    """Lower-case words without accents or punctuation."""
    decomposed = unicodedata.normalize("NFKD", text).casefold().translate(_APOSTROPHES)
    plain = "".join(map(_plain_character, decomposed))
    return " ".join(_WORD.findall(plain))


def is_correct(answer: str, target: str) -> bool:
    return normalise(as_seen(answer)) in _spellings(target)


def gives_no_answer(text: str) -> bool:
    """Whether a reply says that it has no answer, or is empty."""
    words = normalise(text)
    return not words or bool(_NO_ANSWER.search(words))


def has_phrase(text: str, target: str) -> bool:
    words = f" {normalise(text.replace('_', ' '))} "
    return any(f" {spelling} " in words for spelling in _spellings(target))


@lru_cache(maxsize=1 << 16)
def _spellings(target: str) -> set[str]:
    """A target with and without its qualifier, as in "Mercury (Planet)", which is never spoken."""
    seen = as_seen(target)
    return {normalise(seen), normalise(_QUALIFIER.sub("", seen))} - {""}


def _plain_character(character: str) -> str:
    if "\u0300" <= character <= "\u036f":  # Accents; the marks of other scripts are letters.
        return ""
    is_symbol = not character.isascii() and unicodedata.category(character)[0] in "PSC"
    return " " if is_symbol else character
