"""Hold text that was written outside the rule engine to its source, turn by turn."""

import re

from mmd3_assets.corpus.turns import Turn, context_of, format_turns, parse_turns
from mmd3_assets.rewrite.outcome import Edit, Outcome
from mmd3_assets.vocabulary import DESCRIBER, GUESSER, MASK, MASKED_LINE

# Also as models and other rewriters leave it: "**Describer:**", "describer :".
_LABEL = re.compile(rf"[*_]*({DESCRIBER}|{GUESSER})[*_]* ?:[*_]* ?", re.IGNORECASE)


def spoken_turns(text: str) -> list[Turn]:
    """The turns before the masked line, with tidy labels and spacing."""
    lines = (" ".join(line.split()) for line in text.splitlines())
    turns = [_turn(line) for line in lines if line]
    return turns[:-1] if turns[-1:] == [Turn(GUESSER, MASK)] else turns


def pair_with_source(source_text: str, turns: list[Turn], feature: str) -> Outcome:
    """The source with these turns in place of its own, or the reason why they do not fit."""
    source = parse_turns(context_of(source_text))
    if len(turns) != len(source):
        return Outcome(lost="turns_differ")
    pairs = list(zip(source, turns, strict=True))
    if any(old.speaker != new.speaker for old, new in pairs):
        return Outcome(lost="speakers_differ")
    if any(old.text and not new.text for old, new in pairs):
        return Outcome(lost="empty_turn")
    if any(MASK in turn.text for turn in turns):
        return Outcome(lost="mask_moved")
    edits = tuple(
        Edit(feature, "", index, old.text, new.text)
        for index, (old, new) in enumerate(pairs)
        if old != new
    )
    return Outcome(f"{format_turns(turns)}\n{MASKED_LINE}", edits)


def _turn(line: str) -> Turn:
    label = _LABEL.match(line)
    return Turn(label[1].capitalize(), line[label.end() :]) if label else Turn("", line)
