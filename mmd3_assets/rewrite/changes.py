"""A change to one turn's text, and how changes are applied without breaking a word."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from mmd3_assets.rewrite.speech import Span

_JOINED = re.compile(r"[\w'’/-]{2}")
_FIRST_PERSON = re.compile(r"I\b")


@dataclass(frozen=True)
class Change:
    start: int
    end: int
    text: str
    relies_on: tuple[Span, ...] = ()  # Words that no other change may then touch.


@dataclass(frozen=True)
class Proposal:
    feature: str
    ewave: str
    change: Change


def compatible(text: str, proposals: Iterable[Proposal], fixed: Iterable[Span]) -> list[Proposal]:
    """Those that can be made together, in the text's order. The earlier proposal wins a clash."""
    frozen, taken = bytearray(len(text)), bytearray(len(text))
    for start, end in fixed:
        frozen[start:end] = b"\1" * len(frozen[start:end])
    accepted = []
    for proposal in proposals:
        change = proposal.change
        spans = [(change.start, change.end), *change.relies_on]
        clashes = any(1 in taken[start:end] for start, end in spans)
        if clashes or 1 in frozen[change.start : change.end] or _splits_a_word(text, change):
            continue
        for start, end in spans:
            taken[start:end] = b"\1" * (end - start)
        accepted.append(proposal)
    return sorted(accepted, key=lambda proposal: proposal.change.start)


def apply_changes(text: str, changes: Iterable[Change]) -> str:
    """The changes must be in order and apart. A sentence's capital passes to its new first word."""
    pieces: list[str] = []
    position, owes_capital = 0, False

    def write(piece: str) -> None:
        nonlocal owes_capital
        if piece:
            plain = piece.partition(" ")[0].islower()  # Not "iPhone".
            pieces.append(piece[0].upper() + piece[1:] if owes_capital and plain else piece)
            owes_capital = False

    for change in changes:
        write(text[position : change.start])
        owes_capital = owes_capital or _opens_with_capital(text, change.start)
        write(change.text)
        position = change.end + (not change.text and text.startswith(" ", change.end))
    write(text[position:])
    return "".join(pieces).rstrip() if position >= len(text) else "".join(pieces)


def _splits_a_word(text: str, change: Change) -> bool:
    """This is what keeps `'s` from being stranded, whatever a rule proposes."""
    return any(edge and _JOINED.match(text, edge - 1) for edge in (change.start, change.end))


def _opens_with_capital(text: str, start: int) -> bool:
    opens_sentence = start == 0 or text.endswith((". ", "? ", "! "), 0, start)
    return opens_sentence and text[start].isupper() and not _FIRST_PERSON.match(text, start)
