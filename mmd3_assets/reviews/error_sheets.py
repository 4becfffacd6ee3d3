"""Sheets of errors on their way to reviewers and back, and the types that a chat model suggests.

Suggestions are stored apart from votes, and never join them.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import pandas as pd

from mmd3_assets.errors import InputError, WorkError
from mmd3_assets.files.wording import listed, plural, shown
from mmd3_assets.files.writing import write_file
from mmd3_assets.models.asking import Ask, Message, Reply, Request
from mmd3_assets.models.reasoning import strip_reasoning
from mmd3_assets.reviews import handouts
from mmd3_assets.reviews.error_analysis import (
    ERROR_TYPES,
    SUGGESTIONS,
    as_shown,
    by_reviewers,
    error_ids,
    stored_ids,
)
from mmd3_assets.reviews.sources import reviews_source
from mmd3_assets.reviews.vote_log import VoteLog
from mmd3_assets.reviews.votes import (
    mixed_versions,
    read_votes,
    unlabelled_notes,
)
from mmd3_assets.storage import Store
from mmd3_assets.storage.hashing import fingerprint

_FALLBACK = "ERR"
SHEET_HELP = (
    "Under label, write every type that applies, as in AD+CC, and your name under reviewer.\n"
    + "\n".join(f"  {name:<4}{meaning}" for name, meaning in ERROR_TYPES.items())
)

_COMBINABLE = [name for name in ERROR_TYPES if name != _FALLBACK]
_CHOICES = (
    *(
        "+".join(names)
        for size in range(1, len(_COMBINABLE) + 1)
        for names in combinations(_COMBINABLE, size)
    ),
    _FALLBACK,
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


@dataclass(frozen=True)
class Imported:
    new: int
    disputed: tuple[str, ...]  # Ids, over all imports so far.
    message: str


def write_sheet(sheet: pd.DataFrame, path: Path) -> None:
    if path.suffix.lower() not in handouts.SUFFIXES:
        raise InputError(f"{path}: the sheet's name must end in .csv or .xlsx.")
    write_file(path, handouts.rendered(sheet, path))


def parse_types(text: str) -> str:
    """The types in their usual form: "cc, ad" is "AD+CC". Raises ValueError with the cause."""
    words = set(re.findall(r"\w+", text.upper())) - {"AND"}
    if not words or words - set(ERROR_TYPES):
        raise ValueError(f"is not made of the error types {', '.join(ERROR_TYPES)}")
    if _FALLBACK in words and len(words) > 1:
        raise ValueError(
            f"has {_FALLBACK} beside another type, and {_FALLBACK} can only stand alone"
        )
    return "+".join(name for name in ERROR_TYPES if name in words)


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
    failed = [reply for reply in replies if reply.status == "failed"]
    if failed:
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


def import_sheet(
    path: Path,
    predictions: pd.DataFrame,
    store: Store,
    corpus: str,
    *,
    reviewer: str = "",
    encoding: str = "",
) -> Imported:
    """Keep the sheet's votes: all of them, or none if a row is wrong."""
    source = reviews_source(path, encoding=encoding)
    known = error_ids(predictions).drop_duplicates()
    votes = read_votes(source, known, reviewer=reviewer)
    if votes.empty:
        raise InputError(f"{path}: the label column is empty in every row.\n{SHEET_HELP}")
    source.refuse(
        ~votes["id"].isin(known),
        f"the id must be one from a sheet of the corpus {corpus}",
        votes["id"],
    )
    for row, label in votes["label"].items():
        try:
            votes.loc[row, "label"] = parse_types(label)
        except ValueError as error:
            raise source.error(row, f"the label {shown(label)} {error}.") from error
    log = VoteLog(store, "errors", corpus)
    to_stored = stored_ids(predictions, store)
    arrival = log.receive([(path, votes.assign(id=votes["id"].map(to_stored)))])
    log.keep(arrival)
    new = len(arrival.fresh)
    kept = as_shown(arrival.votes, to_stored)
    disputed = tuple(by_reviewers(kept).in_dispute["id"].unique())
    message = f"Imported {plural(new, 'new vote')}; {len(votes) - new:,} were kept already."
    if disputed:
        message += f" Disputed until adjudicated: {listed(disputed, 5)}."
    versions = mixed_versions(kept)
    if versions:
        message += (
            f" The votes fall under different policy versions ({listed(versions)}): agreement is "
            "counted within each, and types that differ between them are disputed."
        )
    notes = " ".join(arrival.notes)
    for on_sheet in votes["id"].unique():
        notes = notes.replace(to_stored[on_sheet], on_sheet)
    message = " ".join(filter(None, [message, notes, *unlabelled_notes(source)]))
    return Imported(new, disputed, message)


def _types_in(reply: Reply) -> str:
    """The types that a reply names. In a sentence only capitals count: "ad" is a word too."""
    text = strip_reasoning(reply.raw) if reply.status == "ok" else None
    for attempt in (text or "", " ".join(_NAMED_TYPE.findall(text or ""))):
        with suppress(ValueError):
            return parse_types(attempt)
    return ""
