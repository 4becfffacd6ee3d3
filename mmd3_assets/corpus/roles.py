"""Who describes and who guesses. MD3's speaker ids say neither, so the words have to."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from mmd3_assets.corpus.matching import words_of


class Utterance(NamedTuple):
    speaker: str
    text: str
    start_ms: int | None = None


_HESITATION = re.compile(r"[aeu]+h*m+|[aeuo]+h+n*|e+r+m*|h+[mn]+|m+h*m+|hu+h|ha+|oo+")
_YES = frozenset(
    [
        "yes",
        "yeah",
        "yea",
        "ya",
        "yah",
        "yep",
        "yup",
        "correct",
        "correctly",
        "exactly",
        "perfect",
        "bingo",
        "awesome",
        "excellent",
    ]
)
_FILLERS = _YES.union(
    [
        "ok",
        "okay",
        "alright",
        "right",
        "so",
        "no",
        "oh",
        "like",
        "well",
        "sorry",
        "hello",
        "wow",
        "good",
        "and",
    ]
)
_AGREEMENT = re.compile(r"\b(?:you got it|thats (?:it|right)|there you go|good job|well done)\b")
_DOUBT = frozenset(["no", "not", "but", "close", "almost"])
_DESCRIBER_LABEL = re.compile(r"(?:describer|explainer|clue ?giver|hint ?giver|hinter)(?: ?\d+)?")
_GUESSER_LABEL = re.compile(r"guesser(?: ?\d+)?")


def content_words(text: str) -> list[str]:
    return [w for w in words_of(text) if w not in _FILLERS and not _HESITATION.fullmatch(w)]


def confirms(text: str) -> bool:
    """Whether this is what a describer says to a right answer."""
    words = words_of(text)
    agrees = not _YES.isdisjoint(words) or bool(_AGREEMENT.search(" ".join(words)))
    return agrees and _DOUBT.isdisjoint(words)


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
    talker = main_talker(before)
    if talker != answerer:
        return talker
    # A guesser who thinks aloud can say more than the describer, who then confirms the answer.
    other = main_talker(before, besides=answerer)
    replies = utterances[answer + 1 : answer + 3]
    return other if any(u.speaker == other and confirms(u.text) for u in replies) else talker
