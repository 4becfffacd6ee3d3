"""Who describes and who guesses. MD3's speaker ids say neither, so the words have to."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from mmd3_assets.corpus.matching import words_of
from mmd3_assets.vocabulary import MASK


class Utterance(NamedTuple):
    speaker: str
    text: str
    start_ms: int | None = None


_HESITATION = re.compile(r"[aeu]+h*m+|[aeuo]+h+n*|e+r+m*|h+[mn]+|m+hm+|mm+|hu+h|ha+|oo+")
_YES = frozenset({
    "awesome", "bingo", "correct", "correctly", "exactly", "excellent", "good", "perfect", "ya",
    "yah", "yea", "yeah", "yep", "yes", "yup",
})  # fmt: skip
_FILLERS = _YES | {
    "alright", "and", "hello", "like", "no", "ok", "okay", "right", "so", "sorry", "well", "wow",
}  # fmt: skip
_AGREEMENT = re.compile(r"\b(?:you got it|thats (?:it|right)|there you go|well done)\b")
_DOUBT = frozenset({"almost", "but", "close", "nah", "nearly", "no", "nope", "not", "try", "wrong"})
_DESCRIBER_LABEL = re.compile(r"(?:describer|explainer|clue ?giver|hint ?giver|hinter)(?: ?\d+)?")
_GUESSER_LABEL = re.compile(r"guesser(?: ?\d+)?")


def content_words(text: str) -> list[str]:
    return [w for w in words_of(text) if w not in _FILLERS and not _HESITATION.fullmatch(w)]


def reply_to(utterances: Sequence[Utterance], guess: int) -> str:
    """The first thing that someone else says, if they do within two utterances of a guess."""
    following = utterances[guess + 1 : guess + 3]
    return next((u.text for u in following if u.speaker != utterances[guess].speaker), "")


def denies(reply: str) -> bool:
    return not _DOUBT.isdisjoint(words_of(reply)[:4])


def confirms(reply: str) -> bool:
    words = words_of(reply)
    agrees = not _YES.isdisjoint(words) or bool(_AGREEMENT.search(" ".join(words)))
    return agrees and not denies(reply)


def named_describer(utterances: Sequence[Utterance]) -> str | None:
    """The describer, when the speakers' labels name their roles."""
    labels = {u.speaker: " ".join(words_of(u.speaker)) for u in utterances}
    describers = [name for name, label in labels.items() if _DESCRIBER_LABEL.fullmatch(label)]
    others = [name for name, label in labels.items() if not _GUESSER_LABEL.fullmatch(label)]
    candidates = describers or others
    return candidates[0] if len(candidates) == 1 else None


def main_talker(utterances: Sequence[Utterance], besides: str | None = None) -> str | None:
    """Whoever says the most words that are not fillers; None if nobody says any."""
    counts: Counter[str] = Counter()
    for utterance in utterances:
        if utterance.speaker != besides:
            counts[utterance.speaker] += len(content_words(utterance.text))
    return counts.most_common(1)[0][0] if counts.total() else None


def find_describer(utterances: Sequence[Utterance], answer: int) -> str | None:
    """The describer of a game whose target is first said in `utterances[answer]`."""
    if named := named_describer(utterances):
        return named
    before, answerer = utterances[:answer], utterances[answer].speaker
    other = main_talker(before, besides=answerer)
    if MASK in utterances[-1].text and answer == len(utterances) - 1:
        return other  # Whoever masked this game has marked its guesser.
    talker = main_talker(before) or main_talker(utterances)
    if talker == answerer and other is not None and _is_confirmed_guess(utterances, answer):
        return other  # A guesser who thinks aloud can say more than the describer.
    return talker


def _is_confirmed_guess(utterances: Sequence[Utterance], answer: int) -> bool:
    """In "Yeah, tennis.", it is the describer who confirms, and repeats an answer."""
    speaker = utterances[answer].speaker
    own_turn = takewhile(lambda u: u.speaker == speaker, reversed(utterances[: answer + 1]))
    return confirms(reply_to(utterances, answer)) and not any(confirms(u.text) for u in own_turn)
