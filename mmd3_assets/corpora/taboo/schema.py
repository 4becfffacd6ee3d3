"""What games look like once they are read: their tables, their turns and the words for them.

A conversation's text is one turn a line: `Speaker: words`.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

from mmd3_assets.corpora.corpus import Terms
from mmd3_assets.corpora.taboo.matching import words_of
from mmd3_assets.files.fields import Field, refuse_cells
from mmd3_assets.files.frames import flags, text
from mmd3_assets.tasks.taboo import DESCRIBER, GUESSER, MASKED_LINE

SAMPLE_NOTICE = "This is a sample of model-written games, and no evidence about any variety."
TERMS = Terms(
    item="game",
    text="conversation",
    cluster="speaker pair",
    reading="a game of Taboo",
    roles=(DESCRIBER, GUESSER),
    differences="their targets, length and strategy",
    sample_notice=SAMPLE_NOTICE,
)

PROMPTS = text("clip_id game_type outcome target cluster")
UTTERANCES = {**text("clip_id speaker text"), "start_ms": "Int64"}
PLAYERS = text("cluster speaker")
GAMES = {
    **text("clip_id subset target status reason describer"),
    "answer_start_ms": "Int64",
    **text("match note"),
}
# On how a game in a user's file was read. One with a reason is set aside.
REMARKS = text("clip_id reason note")
ITEMS = text("clip_id subset split target text cluster source method match") | flags(
    "partly_visible"
)
UNSPLIT_ITEMS = {name: dtype for name, dtype in ITEMS.items() if name != "split"}
# Matching takes time in proportion to a target's length. MD3's longest has 37 characters.
MAX_TARGET_CHARACTERS = 200

_LABELLED = re.compile(r"([^\s:][^:]{0,39}):(?: |$)(.*)", re.DOTALL)


def cluster_of(clip_id: str) -> str:
    """The match, which is one pair of speakers, with which an MD3 clip id starts."""
    match, separator, _ = clip_id.partition("_")
    return match if separator else ""


def target_field(name: str, aliases: tuple[str, ...] = ()) -> Field:
    return Field(
        name,
        aliases,
        required=True,
        filled=True,
        most_characters=MAX_TARGET_CHARACTERS,
        parser=_parse_targets,
    )


def _parse_targets(targets: pd.Series) -> pd.Series:
    wordless = [target for target in targets.unique() if not words_of(target)]
    refuse_cells(targets, targets.isin(wordless), "has no letter or digit.")
    return targets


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
