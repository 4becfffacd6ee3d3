"""The tables that a corpus of games becomes, and what their rows must get right."""

import pandas as pd

from mmd3_assets.corpora.taboo.matching import words_of
from mmd3_assets.files.fields import Field
from mmd3_assets.files.values import refuse_cells
from mmd3_assets.frames import Columns

PROMPTS: Columns = dict.fromkeys(["clip_id", "game_type", "outcome", "target", "cluster"], "str")
UTTERANCES: Columns = {"clip_id": "str", "speaker": "str", "text": "str", "start_ms": "Int64"}
GAMES: Columns = {
    **dict.fromkeys(["clip_id", "subset", "target", "status", "reason", "describer"], "str"),
    "answer_start_ms": "Int64",
    "match": "str",
    "note": "str",
}
# On how a game in a user's file was read. One with a reason is set aside.
REMARKS: Columns = dict.fromkeys(["clip_id", "reason", "note"], "str")
ITEMS: Columns = {
    **dict.fromkeys(["clip_id", "subset", "split", "target", "text", "cluster"], "str"),
    **dict.fromkeys(["source", "method", "match"], "str"),
    "partly_visible": "bool",
}
UNSPLIT_ITEMS: Columns = {name: dtype for name, dtype in ITEMS.items() if name != "split"}
# Matching takes time in proportion to a target's length. MD3's longest has 37 characters.
MAX_TARGET_CHARACTERS = 200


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
