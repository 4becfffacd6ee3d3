"""The columns and types of the tables that a corpus becomes."""

from mmd3_assets.frames import Columns

PROMPTS: Columns = dict.fromkeys(["clip_id", "game_type", "outcome", "target", "cluster"], "str")
UTTERANCES: Columns = {"clip_id": "str", "speaker": "str", "text": "str", "start_ms": "Int64"}
GAMES: Columns = {
    **dict.fromkeys(["clip_id", "subset", "target", "status", "reason", "describer"], "str"),
    "answer_start_ms": "Int64",
    "match": "str",
}
ITEMS: Columns = {
    **dict.fromkeys(["clip_id", "subset", "split", "target", "text", "cluster"], "str"),
    **dict.fromkeys(["source", "method", "match"], "str"),
    "partly_visible": "bool",
}
UNSPLIT_ITEMS: Columns = {name: dtype for name, dtype in ITEMS.items() if name != "split"}


def cluster_of(clip_id: str) -> str:
    """An MD3 clip id starts with its match, which is one pair of speakers."""
    match, separator, _ = clip_id.partition("_")
    return match if separator else ""
