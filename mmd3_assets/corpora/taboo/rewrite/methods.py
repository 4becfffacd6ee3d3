"""The three ways to rewrite a game: by rules, by a chat model, or from a file made elsewhere.

Each gives one `RewriteOutcome` for a conversation, which is held to its source.
"""

import logging
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import dropwhile
from pathlib import Path

from mmd3_assets.corpora.taboo.matching import words_of
from mmd3_assets.corpora.taboo.schema import Turn, context_of, format_turns, parse_turns
from mmd3_assets.errors import InputError, WorkError
from mmd3_assets.files.fields import Field
from mmd3_assets.files.frames import counts, text
from mmd3_assets.files.mapper import read_rows
from mmd3_assets.models.asking import Ask, Message, Reply, Request
from mmd3_assets.models.embedding import Embedder
from mmd3_assets.models.reasoning import strip_reasoning
from mmd3_assets.rewrites.engine import Edited, add_dialect, normalise_turn
from mmd3_assets.rewrites.grammar import FILLERS, Edit
from mmd3_assets.rewrites.parser import load_parser
from mmd3_assets.settings.corpora import Rewrite
from mmd3_assets.storage.hashing import seeded_fraction
from mmd3_assets.tasks.taboo import DESCRIBER, GUESSER, MASK, MASKED_LINE

# Also as models and other rewriters leave it: "**Describer:**", "describer :".
_LABEL = re.compile(rf"[*_]*({DESCRIBER}|{GUESSER})[*_]* ?:[*_]* ?", re.IGNORECASE)

TurnRewriter = Callable[[int, str], Edited]  # Takes the turn's index and its words.

_log = logging.getLogger(__name__)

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

NOT_IN_SOURCE = "not_in_source"
_FIELDS = (
    Field("clip_id", required=True, filled=True),
    Field("text", ("transcript", "conversation"), required=True),
    Field("subset"),
)


@dataclass(frozen=True)
class RewriteOutcome:
    """What every method of rewriting gives back for one conversation."""

    text: str = ""
    edits: tuple[Edit, ...] = ()
    lost: str = ""  # Why there is no rewrite.
    skipped_turns: int = 0  # Turns left as they were, because the rules failed on them.


EDIT_COLUMNS = {**text("clip_id subset feature ewave"), **counts("turn"), **text("before after")}


def spoken_turns(text: str) -> list[Turn]:
    """The turns before the masked line, with tidy labels and spacing."""
    lines = (" ".join(line.split()) for line in text.splitlines())
    turns = [_turn(line) for line in lines if line]
    return turns[:-1] if turns[-1:] == [Turn(GUESSER, MASK)] else turns


def pair_with_source(source_text: str, turns: list[Turn], feature: str) -> RewriteOutcome:
    """The source with these turns in place of its own, or the reason why they do not fit."""
    source = parse_turns(context_of(source_text))
    if len(turns) != len(source):
        return RewriteOutcome(lost="turns_differ")
    pairs = list(zip(source, turns, strict=True))
    if any(old.speaker != new.speaker for old, new in pairs):
        return RewriteOutcome(lost="speakers_differ")
    if any(old.text and not new.text for old, new in pairs):
        return RewriteOutcome(lost="empty_turn")
    if any(MASK in turn.text for turn in turns):
        return RewriteOutcome(lost="mask_moved")
    edits = tuple(
        Edit(feature, "", index, old.text, new.text)
        for index, (old, new) in enumerate(pairs)
        if old != new
    )
    return RewriteOutcome(f"{format_turns(turns)}\n{MASKED_LINE}", edits)


def _turn(line: str) -> Turn:
    label = _LABEL.match(line)
    return Turn(label[1].capitalize(), line[label.end() :]) if label else Turn("", line)


def rewrite_by_rules(
    texts: Mapping[str, str], rewrite: Rewrite, seed: int
) -> dict[str, RewriteOutcome]:
    """Each conversation, rewritten turn by turn. Labels and the masked line never reach a rule."""
    parser = load_parser()
    rates = rewrite.rates
    outcomes = {}
    for clip_id, conversation in texts.items():
        if rewrite.method == "dialect":
            rewriter = partial(add_dialect, parser, rates, partial(seeded_fraction, seed, clip_id))
        else:
            rewriter = partial(normalise_turn, parser)
        outcomes[clip_id] = _rewrite_conversation(conversation, rewriter)
    return outcomes


def _rewrite_conversation(text: str, rewriter: TurnRewriter) -> RewriteOutcome:
    lines = text.split("\n")
    edits = []
    skipped = 0
    for index, turn in enumerate(parse_turns(text)):
        if MASK in turn.text:
            continue
        try:
            words, made = rewriter(index, turn.text)
        except Exception:  # One odd sentence must not cost the subset. It is counted instead.
            _log.debug("The rules failed on a turn, which stays as it was.", exc_info=True)
            skipped += 1
            continue
        lines[index] = lines[index].removesuffix(turn.text) + words
        edits += made
    return RewriteOutcome("\n".join(lines), tuple(edits), skipped_turns=skipped)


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


def read_rewrites(
    path: Path, name: str, texts: Mapping[str, str], encoding: str = ""
) -> dict[str, RewriteOutcome]:
    """One outcome for each source item, and for each row that belongs to none."""
    table = read_rows(path, _FIELDS, encoding=encoding)
    rows = table.rows
    if "subset" in rows and rows["subset"].str.strip().nunique() > 1:
        rows = rows[rows["subset"].str.strip() == name]
        if rows.empty:
            raise InputError(f"{path}: it holds several subsets, and none of them is {name}.")
    supplied: dict[str, str] = {}
    for row, clip_id, rewrite in zip(rows.index, rows["clip_id"], rows["text"], strict=True):
        if supplied.setdefault(clip_id, rewrite) != rewrite:
            raise table.error(row, f"{clip_id} already has another rewrite in an earlier row")
    if texts and supplied.keys().isdisjoint(texts):
        raise InputError(
            f"{path}: none of its clip ids is in the source of {name}, whose ids look like "
            f"{next(iter(texts))}. Was it made from another corpus?"
        )
    outcomes = {
        clip_id: _supplied_outcome(text, supplied.get(clip_id, ""))
        for clip_id, text in texts.items()
    }
    return outcomes | {
        key: RewriteOutcome(lost=NOT_IN_SOURCE) for key in supplied if key not in texts
    }


def _supplied_outcome(source_text: str, text: str) -> RewriteOutcome:
    if not text.strip():
        return RewriteOutcome(lost="not_in_file")
    return pair_with_source(source_text, spoken_turns(text), "supplied")
