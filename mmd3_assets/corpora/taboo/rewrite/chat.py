"""Normalise conversations with a chat model, and trust no rewrite until it is validated."""

from collections.abc import Callable, Mapping, Sequence
from itertools import dropwhile

from mmd3_assets.corpora.taboo.matching import words_of
from mmd3_assets.corpora.taboo.rewrite.outcome import RewriteOutcome, pair_with_source, spoken_turns
from mmd3_assets.corpora.taboo.rewrite.words import FILLERS
from mmd3_assets.corpora.taboo.turns import Turn, context_of
from mmd3_assets.errors import WorkError
from mmd3_assets.models.asking import Ask, Message, Reply, Request
from mmd3_assets.models.reasoning import strip_reasoning
from mmd3_assets.models.sentences import Embedder

LeakTest = Callable[[str, str], bool]  # Whether this clip's target is in this text.

# Bounds on a rewrite's distinct words, as multiples of its source's. Repeats do not count,
# so removing them is no summary. The slack lets a very short clue become a sentence.
SHORTEST = 0.4
LONGEST = 1.5
SLACK_WORDS = 5

_INSTRUCTION = """\
Rewrite this conversation in neutral, standard English. Remove fillers, repeats, false starts \
and dialect features, and keep every fact and every guess. Add nothing, and do not name the \
thing that is being described. Copy a line that holds only fillers. Reply with exactly {count} \
line(s), one for each line below, each with the same speaker label, and with nothing \
else.{reminder}

{conversation}"""

_SAME_LINES = "Do not merge, split, empty or relabel any line."
_STAY_CLOSE = "Keep the speakers' own words wherever they are already standard."
_REMINDERS = {
    "summary": "Do not summarise: rewrite each line in full.",
    "turns_differ": _SAME_LINES,
    "speakers_differ": _SAME_LINES,
    "empty_turn": _SAME_LINES,
    "refused": "It comes from a word-guessing game, and only its wording is to change.",
}


def normalising_request(text: str, failure: str = "") -> Request:
    """The request to normalise one conversation.

    A retry names what went wrong, which also keeps the cache from repeating the first reply.
    """
    conversation = context_of(text)
    content = _INSTRUCTION.format(
        count=len(spoken_turns(text)),
        reminder=f" {_REMINDERS.get(failure, _STAY_CLOSE)}" if failure else "",
        conversation=conversation,
    )
    room = 64 + len(conversation) // 2
    if failure == "truncated":
        room *= 2
    return Request((Message(role="user", content=content),), max_tokens=room, single_line=False)


def normalise_by_chat(
    texts: Mapping[str, str], ask: Ask, embed: Embedder, leaks: LeakTest, min_similarity: float
) -> dict[str, RewriteOutcome]:
    """A chat model's rewrite of each text. None is trusted until it is validated."""
    outcomes: dict[str, RewriteOutcome] = {}
    failures = dict.fromkeys(texts, "")
    for _attempt in ("first", "retry"):
        if not failures:
            break
        replies = ask([normalising_request(texts[key], why) for key, why in failures.items()])
        _stop_if_unfinished(replies)
        tried = {
            key: _outcome_of_reply(texts[key], r) for key, r in zip(failures, replies, strict=True)
        }
        for key, outcome in tried.items():
            if not outcome.lost and leaks(key, outcome.text):
                tried[key] = RewriteOutcome(lost="leaks_target")
        for key in _drifted(texts, tried, embed, min_similarity):
            tried[key] = RewriteOutcome(lost="meaning_changed")
        outcomes.update(tried)
        failures = {key: outcome.lost for key, outcome in tried.items() if outcome.lost}
    return outcomes


def _stop_if_unfinished(replies: Sequence[Reply]) -> None:
    failed = [reply for reply in replies if reply.status == "failed"]
    if failed:
        raise WorkError(
            f"{len(failed)} of {len(replies)} requests to the normalising model failed "
            f"({failed[0].reason}). The other replies are kept: run again to finish."
        )


def _outcome_of_reply(source_text: str, reply: Reply) -> RewriteOutcome:
    if reply.status != "ok":
        return RewriteOutcome(lost=reply.status)
    answer = strip_reasoning(reply.raw)
    if answer is None:
        return RewriteOutcome(lost="truncated")
    lines = spoken_turns(answer.replace("```", "\n"))
    turns = list(dropwhile(lambda turn: not turn.speaker, lines))  # "Here is the conversation:"
    before = _distinct_words(spoken_turns(source_text))
    after = _distinct_words(turns)
    if not turns or after < SHORTEST * before:
        return RewriteOutcome(lost="summary")
    if after > LONGEST * before + SLACK_WORDS:
        return RewriteOutcome(lost="added_content")
    return pair_with_source(source_text, turns, "chat_normalised")


def _distinct_words(turns: list[Turn]) -> int:
    return len({word for turn in turns for word in words_of(turn.text)} - FILLERS)


def _drifted(
    texts: Mapping[str, str],
    tried: Mapping[str, RewriteOutcome],
    embed: Embedder,
    min_similarity: float,
) -> list[str]:
    changed = [key for key, outcome in tried.items() if outcome.edits]
    if not changed:
        return []
    before = embed([_speech(texts[key]) for key in changed])
    after = embed([_speech(tried[key].text) for key in changed])
    similarities = (before * after).sum(axis=1)
    return [key for key, value in zip(changed, similarities, strict=True) if value < min_similarity]


def _speech(text: str) -> str:
    """The words without labels and fillers, which would make any two conversations look alike."""
    words = (word for turn in spoken_turns(text) for word in words_of(turn.text))
    return " ".join(word for word in words if word not in FILLERS)
