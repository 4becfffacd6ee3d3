"""What every method of rewriting gives back for one conversation."""

from dataclasses import dataclass
from typing import NamedTuple

from mmd3_assets.frames import counts, text


class Edit(NamedTuple):
    feature: str
    ewave: str
    turn: int
    before: str
    after: str


@dataclass(frozen=True)
class Outcome:
    text: str = ""
    edits: tuple[Edit, ...] = ()
    lost: str = ""  # Why there is no rewrite.
    skipped_turns: int = 0  # Turns left as they were, because the rules failed on them.


EDIT_COLUMNS = {**text("clip_id subset feature ewave"), **counts("turn"), **text("before after")}
