"""A conversation's text is one turn a line: `Speaker: words`."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from mmd3_assets.tasks.taboo import MASKED_LINE

_LABELLED = re.compile(r"([^\s:][^:]{0,39}):(?: |$)(.*)", re.DOTALL)


class Turn(NamedTuple):
    speaker: str  # Empty for a line without a label, of which the published corpus has a few.
    text: str


def parse_turns(text: str) -> list[Turn]:
    """One turn for each line, so a turn's index is its line's index."""
    return [_parse_line(line) for line in text.split("\n")] if text else []


def format_turns(turns: Iterable[Turn]) -> str:
    return "\n".join(f"{speaker}: {text}" if speaker else text for speaker, text in turns)


def context_of(text: str) -> str:
    """The conversation without its masked line."""
    return "\n".join(line for line in text.split("\n") if line.strip() != MASKED_LINE)


def _parse_line(line: str) -> Turn:
    labelled = _LABELLED.fullmatch(line)
    return Turn(labelled[1], labelled[2]) if labelled else Turn("", line)
