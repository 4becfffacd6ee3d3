"""Error types that a chat model suggests. They are stored apart from votes, and never join them."""

import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations

import pandas as pd

from mmd3_assets.errors import WorkError
from mmd3_assets.hashing import fingerprint
from mmd3_assets.models.asking import Ask, Message, Reply, Request
from mmd3_assets.models.reasoning import strip_reasoning
from mmd3_assets.reviews.error_sheet import ERROR_TYPES, FALLBACK, parse_types, stored_ids
from mmd3_assets.storage import Manifest, Store

SUGGESTIONS = "error-suggestions"
_COMBINABLE = [name for name in ERROR_TYPES if name != FALLBACK]
_CHOICES = (
    *(
        "+".join(names)
        for size in range(1, len(_COMBINABLE) + 1)
        for names in combinations(_COMBINABLE, size)
    ),
    FALLBACK,
)
_NAMED_TYPE = re.compile(rf"\b(?:{'|'.join(ERROR_TYPES)})\b")
_PROMPT = """\
In a game of Taboo, the Describer gives clues and the Guesser names the target. A model read this \
game and guessed wrongly.

{text}

Target: {target}
The model's guess: {answer}

Which of these kinds of error apply?
{types}

Reply with their codes only, joined with +."""


@dataclass(frozen=True)
class Suggested:
    typed: int
    unreadable: int  # Replies that were refused, cut off, or named no valid set of types.


def suggest_types(
    sheet: pd.DataFrame, ask: Ask, store: Store, corpus: str, *, labelled_by: str
) -> Suggested:
    """Ask for the types of each row of the sheet. They replace that model's earlier suggestions."""
    types = "\n".join(f"{name}: {meaning}" for name, meaning in ERROR_TYPES.items())
    prompts = [
        _PROMPT.format(text=row.text, target=row.target, answer=row.answer, types=types)
        for row in sheet.itertuples()
    ]
    replies = ask(
        [
            Request((Message(role="user", content=prompt),), choices=_CHOICES, max_tokens=24)
            for prompt in prompts
        ]
    )
    if failed := [reply for reply in replies if reply.status == "failed"]:
        raise WorkError(
            f"{labelled_by} failed on {len(failed)} of {len(replies)} requests "
            f"({failed[0].reason}). Run the command again to ask for those."
        )
    ids = sheet["id"].map(stored_ids(sheet, store))
    rows = pd.DataFrame({"id": ids, "label": list(map(_types_in, replies))}, dtype="str")
    rows = rows[rows["label"] != ""]
    inputs = fingerprint(rows.to_numpy().tolist())
    store.tables.write((SUGGESTIONS, corpus, labelled_by), {"rows": rows}, inputs=inputs)
    return Suggested(typed=len(rows), unreadable=len(sheet) - len(rows))


def suggestion_tables(store: Store, corpus: str) -> dict[str, Manifest]:
    """By the name of the suggesting model. Each table has the columns id and label."""
    return {manifest.key[-1]: manifest for manifest in store.tables.under((SUGGESTIONS, corpus))}


def _types_in(reply: Reply) -> str:
    """Codes alone may be in any case. In a sentence only capitals count: "ad" is a word too."""
    text = strip_reasoning(reply.raw) if reply.status == "ok" else None
    for attempt in (text or "", " ".join(_NAMED_TYPE.findall(text or ""))):
        with suppress(ValueError):
            return parse_types(attempt)
    return ""
