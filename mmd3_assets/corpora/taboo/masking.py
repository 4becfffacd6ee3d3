"""Find the guesser's first correct answer, mask it and prune what follows.

MD3's speaker ids do not say who describes and who guesses, so the words have to.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, takewhile
from typing import NamedTuple

from mmd3_assets.corpora.taboo.matching import (
    holds_any_target,
    holds_target,
    misspells_target,
    sounds_like_target,
    spoken_name,
    target_keys,
    words_of,
)
from mmd3_assets.corpora.taboo.schema import Turn, format_turns
from mmd3_assets.models.embedding import Embedder
from mmd3_assets.tasks.taboo import DESCRIBER, GUESSER, MASK

# At 0.75, "solar panel" passes for "Solar Energy".
MIN_SIMILARITY = 0.80
# An accepted guess that is further than this from the target belongs to another game.
UNRELATED_SIMILARITY = 0.40
# Some games were transcribed twice, and the copies start this close together.
REPEAT_WINDOW_MS = 300

_PUNCTUATION = " .,;?!-…"
_ANY_MASK = re.compile(r"\[\s*mask(?:ed)?\s*\]|<\s*mask\s*>", re.IGNORECASE)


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
    named = named_describer(utterances)
    if named:
        return named
    before = utterances[:answer]
    answerer = utterances[answer].speaker
    other = main_talker(before, besides=answerer)
    if MASK in utterances[-1].text and answer == len(utterances) - 1:
        return other  # Whoever masked this game has marked its guesser.
    talker = main_talker(before) or main_talker(utterances)
    if talker == answerer and other is not None and _is_confirmed_guess(utterances, answer):
        return other  # A guesser who thinks aloud can say more than the describer.
    return talker


def _is_confirmed_guess(utterances: Sequence[Utterance], answer: int) -> bool:
    """Whether the other player confirms it. In "Yeah, tennis.", the describer repeats a guess."""
    speaker = utterances[answer].speaker
    own_turn = takewhile(lambda u: u.speaker == speaker, reversed(utterances[: answer + 1]))
    return confirms(reply_to(utterances, answer)) and not any(confirms(u.text) for u in own_turn)


@dataclass(frozen=True)
class Game:
    target: str
    utterances: Sequence[Utterance]


@dataclass(frozen=True)
class MaskedGame:
    """What masking made of a game: a text if it is kept, and a reason if it is set aside."""

    text: str = ""
    reason: str = ""
    describer: str = ""
    answer_start_ms: int | None = None
    match: str = ""


def mask_all(
    games: Sequence[Game], embed: Embedder, targets: Iterable[str] = ()
) -> list[MaskedGame]:
    """One verdict for each game. `embed` is called once, and only if some game needs it.

    `targets` are those of the whole corpus, by which a clip of the wrong game is recognised.
    """
    tidy = [Game(game.target, _tidy(game.utterances)) for game in games]
    verdicts = [_mask_by_words(game) for game in tidy]
    unsolved = {n: tidy[n] for n, verdict in enumerate(verdicts) if verdict is None}
    scores = dict(zip(unsolved, _similarities(unsolved.values(), embed), strict=True))
    keys = target_keys(targets)
    return [
        verdict or _mask_by_meaning(tidy[n], scores[n], keys) for n, verdict in enumerate(verdicts)
    ]


def _tidy(utterances: Iterable[Utterance]) -> list[Utterance]:
    """The utterances on one line each, without empty rows and second transcriptions."""
    kept = []
    last_said: dict[tuple[str, ...], int] = {}
    for speaker, raw, start in utterances:
        text = _ANY_MASK.sub(MASK, " ".join(raw.split()))
        words = words_of(text)
        if not text.strip(_PUNCTUATION):
            continue
        if start is not None:
            earlier = last_said.get((speaker, *words))
            last_said[(speaker, *words)] = start
            if earlier is not None and abs(start - earlier) <= REPEAT_WINDOW_MS:
                continue
        kept.append(Utterance(speaker, text, start))
    return kept


def _mask_by_words(game: Game) -> MaskedGame | None:
    """The game masked where its target is said. None if nobody says it, which leaves meaning."""
    speakers = {utterance.speaker for utterance in game.utterances}
    if not speakers:
        return MaskedGame(reason="no_transcript")
    if len(speakers) == 1:
        return MaskedGame(reason="no_speaker_labels" if speakers == {""} else "one_speaker")
    places = range(len(game.utterances))
    answer = next((n for n in places if _says_target(game, n)), None)
    if answer is None:
        answer = next((n for n in places if _is_respelled(game, n)), None)
        return None if answer is None else _mask_at(game, answer, "spelling")
    # Left in the context, a misspelling that was accepted would give the answer away.
    earlier = next((n for n in range(answer) if _is_accepted_misspelling(game, n)), None)
    if earlier is not None:
        masked = _mask_at(game, earlier, "spelling")
        if masked.text:
            return masked
    return _mask_at(game, answer, "given" if MASK in game.utterances[answer].text else "exact")


def _says_target(game: Game, n: int) -> bool:
    speaker, text, _ = game.utterances[n]
    if n > 0 and game.utterances[n - 1].speaker == speaker:  # A pause can split the target.
        text = f"{game.utterances[n - 1].text} {text}"
    return MASK in text or holds_target(text, game.target)


def _is_accepted_misspelling(game: Game, n: int) -> bool:
    accepted = confirms(reply_to(game.utterances, n))
    return accepted and misspells_target(game.utterances[n].text, game.target)


def _is_respelled(game: Game, n: int) -> bool:
    text = game.utterances[n].text
    reply = reply_to(game.utterances, n)
    if misspells_target(text, game.target):
        return not denies(reply)
    return confirms(reply) and sounds_like_target(text, game.target)


def _guesses(game: Game) -> list[int]:
    """Where someone other than the describer says something, once there has been a clue."""
    describer = named_describer(game.utterances) or main_talker(game.utterances)
    spoken = [(n, u.speaker) for n, u in enumerate(game.utterances) if content_words(u.text)]
    first_clue = next((n for n, speaker in spoken if speaker == describer), len(game.utterances))
    return [n for n, speaker in spoken if n > first_clue and speaker != describer]


def _similarities(games: Iterable[Game], embed: Embedder) -> list[dict[int, float]]:
    """For each game, how close each of its guesses is to its target."""
    # Without fillers, or a speaker who hesitates more would lose more games.
    pairs = [
        {
            n: (spoken_name(game.target), " ".join(content_words(game.utterances[n].text)))
            for n in _guesses(game)
        }
        for game in games
    ]
    texts = sorted({text for of_game in pairs for pair in of_game.values() for text in pair})
    vectors = dict(zip(texts, embed(texts), strict=True)) if texts else {}
    return [
        {n: float(vectors[target] @ vectors[guess]) for n, (target, guess) in of_game.items()}
        for of_game in pairs
    ]


def _mask_by_meaning(
    game: Game, similarities: Mapping[int, float], keys: frozenset[str]
) -> MaskedGame:
    for n, similarity in similarities.items():
        if similarity >= MIN_SIMILARITY and not denies(reply_to(game.utterances, n)):
            return _mask_at(game, n, "similarity")
    last = max(similarities, default=None)
    if (
        last is not None
        and similarities[last] < UNRELATED_SIMILARITY
        and confirms(reply_to(game.utterances, last))
        and holds_any_target(game.utterances[last].text, keys)
    ):
        return MaskedGame(reason="wrong_label")
    return MaskedGame(reason="target_never_guessed")


def _mask_at(game: Game, answer: int, match: str) -> MaskedGame:
    said = game.utterances[answer]
    describer = find_describer(game.utterances, answer)
    if describer == said.speaker:
        return MaskedGame(reason="describer_says_target")
    turns = _context(game.utterances[:answer], describer)
    if describer is None or not has_clue(turns):
        return MaskedGame(reason="no_clue")
    text = format_turns([*turns, Turn(GUESSER, MASK)])
    if holds_target(text, game.target):
        return MaskedGame(reason="target_in_context")
    return MaskedGame(text, "", describer, said.start_ms, match)


def has_clue(turns: Iterable[Turn]) -> bool:
    """Whether the describer says anything but fillers."""
    return any(speaker == DESCRIBER and content_words(text) for speaker, text in turns)


def _context(utterances: Sequence[Utterance], describer: str | None) -> list[Turn]:
    """Turns from the describer's first to their last. The guesser's next turn is the answer."""
    turns = [
        Turn(DESCRIBER if describes else GUESSER, " ".join(utterance.text for utterance in run))
        for describes, run in groupby(utterances, key=lambda u: u.speaker == describer)
    ]
    clues = [n for n, turn in enumerate(turns) if turn.speaker == DESCRIBER]
    return turns[clues[0] : clues[-1] + 1] if clues else []
