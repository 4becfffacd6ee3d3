"""What every method of rewriting gives back for one conversation, held to its source."""

import re
from dataclasses import dataclass

from mmd3_assets.corpora.taboo.rewrite.grammar import Edit
from mmd3_assets.corpora.taboo.turns import Turn, context_of, format_turns, parse_turns
from mmd3_assets.frames import counts, text
from mmd3_assets.tasks.taboo import DESCRIBER, GUESSER, MASK, MASKED_LINE

# Also as models and other rewriters leave it: "**Describer:**", "describer :".
_LABEL = re.compile(rf"[*_]*({DESCRIBER}|{GUESSER})[*_]* ?:[*_]* ?", re.IGNORECASE)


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
