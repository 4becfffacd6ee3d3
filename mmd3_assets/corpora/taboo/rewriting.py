"""Rewrite masked games by rules, by a chat model or from a file. Each is held to its source."""

import logging
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import dropwhile

import pandas as pd

from mmd3_assets.corpora.taboo.matching import holds_target, partly_visible, words_of
from mmd3_assets.corpora.taboo.schema import Turn, context_of, format_turns, parse_turns
from mmd3_assets.errors import InputError
from mmd3_assets.models.asking import Ask
from mmd3_assets.models.embedding import Embedder
from mmd3_assets.rewrites.chat import ChatRewriting, length_fault
from mmd3_assets.rewrites.engine import Edited, add_dialect, normalise_turn
from mmd3_assets.rewrites.grammar import FILLERS, Edit
from mmd3_assets.rewrites.outcomes import RewriteOutcome, RewrittenSubset, method_label, subset_of
from mmd3_assets.rewrites.parser import load_parser
from mmd3_assets.rewrites.supplied import read_rewrites
from mmd3_assets.settings.corpora import Rewrite, feature_names
from mmd3_assets.storage.hashing import seeded_fraction
from mmd3_assets.tasks.taboo import DESCRIBER, GUESSER, MASK, MASKED_LINE

# Also as models and other rewriters leave it: "**Describer:**", "describer :".
_LABEL = re.compile(rf"[*_]*({DESCRIBER}|{GUESSER})[*_]* ?:[*_]* ?", re.IGNORECASE)

TurnRewriter = Callable[[int, str], Edited]  # Takes the turn's index and its words.

_log = logging.getLogger(__name__)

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


def rewrite_subset(
    name: str,
    rewrite: Rewrite,
    source_items: pd.DataFrame,
    *,
    seed: int,
    ask: Ask | None,
    embed: Embedder,
) -> RewrittenSubset:
    """The subset that a rewrite makes of its source's items.

    `ask` is given, and `embed` is called, only when the rewrite names a chat model.
    """
    misfits = ["into"] if rewrite.into else sorted(rewrite.rates.keys() - set(feature_names()))
    if misfits:
        raise InputError(f"[rewrites.{name}]: {misfits[0]} is for labelled data, not for games.")
    texts = dict(zip(source_items["clip_id"], source_items["text"], strict=True))
    targets = dict(zip(source_items["clip_id"], source_items["target"], strict=True))

    # The rewriters get this test, never the targets.
    def leaks(clip_id: str, text: str) -> bool:
        return holds_target(context_of(text), targets[clip_id])

    def supplied(clip_id: str, text: str) -> RewriteOutcome:
        return _paired_with(texts[clip_id], _spoken_turns(text), "supplied")

    if rewrite.file:
        outcomes = read_rewrites(rewrite.file, name, texts, supplied, rewrite.encoding)
    elif ask:
        outcomes = _Normalising(texts, leaks).outcomes(ask, embed, rewrite.min_similarity)
    else:
        outcomes = rewrite_by_rules(texts, rewrite, seed)
    for clip_id, outcome in outcomes.items():
        if not outcome.lost and leaks(clip_id, outcome.text):
            outcomes[clip_id] = RewriteOutcome(lost="leaks_target")
    made = subset_of(name, method_label(rewrite), source_items, outcomes)
    visible = map(partly_visible, made.items["text"].map(context_of), made.items["target"])
    items = made.items.assign(partly_visible=pd.Series(list(visible), dtype=bool))
    return replace(made, items=items)


def speakers_of(text: str) -> str:
    return "\n".join(turn.speaker for turn in parse_turns(text))


def _spoken_turns(text: str) -> list[Turn]:
    """The turns before the masked line, with tidy labels and spacing."""
    lines = (" ".join(line.split()) for line in text.splitlines())
    turns = [_turn(line) for line in lines if line]
    return turns[:-1] if turns[-1:] == [Turn(GUESSER, MASK)] else turns


def _paired_with(source_text: str, turns: list[Turn], feature: str) -> RewriteOutcome:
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


@dataclass(frozen=True)
class _Normalising(ChatRewriting):
    leaks: Callable[[str, str], bool]  # Whether this clip's target is in this text.

    def prompt(self, key: str, failure: str) -> str:
        return _INSTRUCTION.format(
            count=len(_spoken_turns(self.texts[key])),
            reminder=f" {_REMINDERS.get(failure, _STAY_CLOSE)}" if failure else "",
            conversation=context_of(self.texts[key]),
        )

    def length(self, key: str) -> int:
        return len(context_of(self.texts[key]))

    def outcome(self, key: str, answer: str) -> RewriteOutcome:
        lines = _spoken_turns(answer.replace("```", "\n"))
        turns = list(dropwhile(lambda turn: not turn.speaker, lines))  # "Here is the conversation:"
        if not turns:
            return RewriteOutcome(lost="summary")
        fault = length_fault(_words(_spoken_turns(self.texts[key])), _words(turns))
        if fault:
            return RewriteOutcome(lost=fault)
        outcome = _paired_with(self.texts[key], turns, "chat_normalised")
        is_leak = not outcome.lost and self.leaks(key, outcome.text)
        return RewriteOutcome(lost="leaks_target") if is_leak else outcome

    def gist(self, text: str) -> str:
        return " ".join(_words(_spoken_turns(text)))


def _words(turns: list[Turn]) -> list[str]:
    """The words without labels and fillers, which would make any two conversations look alike."""
    return [word for turn in turns for word in words_of(turn.text) if word not in FILLERS]
