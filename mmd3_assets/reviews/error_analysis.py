"""The paper's error analysis: reviewers' sheets go in, and its Table 4 comes out.

A sheet is a seeded sample of a model's errors, to be sorted into the paper's six kinds. Types that
a chat model suggests are stored apart from votes, and never join them.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from mmd3_assets.errors import InputError, WorkError
from mmd3_assets.files.frames import NONE, counts, numbers, table
from mmd3_assets.files.wording import listed, plural, shown
from mmd3_assets.files.writing import write_file
from mmd3_assets.models.asking import Ask, Message, Reply, Request
from mmd3_assets.models.reasoning import strip_reasoning
from mmd3_assets.models.registry import Registry
from mmd3_assets.reviews import handouts
from mmd3_assets.reviews.sources import reviews_source
from mmd3_assets.reviews.vote_log import VoteLog
from mmd3_assets.reviews.votes import (
    FILLED_IN,
    mixed_versions,
    read_votes,
    settle,
    under_versions,
    unlabelled_notes,
)
from mmd3_assets.stats.agreement import agreement
from mmd3_assets.storage import Manifest, Store
from mmd3_assets.storage.hashing import fingerprint, seeded_fraction

ERROR_TYPES = {
    "AD": "Ambiguous description: the clues fit several answers.",
    "WD": "Wrong description: the clues are mistaken, or the guess came before they were done.",
    "BDD": "Broken-down description: the target is described piece by piece.",
    "CC": "Cultural context: the clues lean on something that the two players share.",
    "PF": "Public figure: the target is a well-known person.",
    "ERR": "Fallback: the clues were good and no other type applies. It stands alone.",
}
TOTAL = "total"  # The `error_type` of the row that sums the six.
REVIEWERS = "reviewers"
MODEL_LABELLED = "model-labelled"
SUGGESTIONS = "error-suggestions"

SHEET_COLUMNS = (
    *("id", "model", "subset", "clip_id", "task", "target", "answer", "text"),
    *FILLED_IN,
)

# The paper's Table 4, with one row for each cell, source and type.
ERROR_TABLE_COLUMNS = (
    "model",
    "tuned_on",
    "subset",
    "task",
    "source",  # REVIEWERS or MODEL_LABELLED; the two are never added up.
    "labelled_by",  # The suggesting model's name; empty for reviewers.
    "error_type",  # A key of ERROR_TYPES, or TOTAL.
    "count",  # Sampled conversations of this type that the cell got wrong.
    "unresolved",  # Further ones that some reviewer gave this type, and that are still disputed.
    "reviewed",  # Sampled conversations of this model and subset that have a label or a dispute.
    "sampled",
    "raw_agreement",  # On this type, or on the whole set of types in the TOTAL row.
    "alpha",
)
_SAMPLE_SIZE = 30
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

_COLUMNS = (
    dict.fromkeys(ERROR_TABLE_COLUMNS, "str")
    | counts("count unresolved reviewed sampled")
    | numbers("raw_agreement alpha")
)
_GROUP = ["model", "subset"]


@dataclass(frozen=True)
class Suggested:
    typed: int
    unreadable: int  # Replies that were refused, cut off, or named no valid set of types.


@dataclass(frozen=True)
class Imported:
    new: int
    known: int  # Votes in the sheet that were kept already.
    disputed: tuple[str, ...]  # Ids, over all imports so far.
    message: str


@dataclass(frozen=True)
class _Labelling:
    """What one source makes of the sampled conversations."""

    source: str
    labelled_by: str
    settled: pd.DataFrame  # (id, label), where a label is a set of types such as "AD+CC".
    in_dispute: pd.DataFrame  # (id, label), with a row for each side.
    ballots: pd.DataFrame  # (id, version, label)


def draw_sheet(
    predictions: pd.DataFrame, items: pd.DataFrame, *, seed: int = 0, size: int = _SAMPLE_SIZE
) -> pd.DataFrame:
    """Up to `size` test conversations that each model got wrong in each subset.

    As in the paper they come from the untuned model's first task; a model without it gives its
    next cell. Each error draws its own lot, so a new model leaves the others' samples alone.
    """
    test = items.loc[items["split"] == "test", ["clip_id", "subset", "target", "text"]]
    answers = predictions.merge(test, on=["clip_id", "subset"]).sort_values(["tuned_on", "task"])
    cell = answers[["tuned_on", "task"]]
    first_cell = cell.groupby([answers["model"], answers["subset"]]).transform("first")
    errors = answers[(cell == first_cell).all(axis=1) & is_error(answers)]
    errors = errors.assign(id=_error_ids(errors))
    errors["lot"] = [seeded_fraction(seed, "error-sheet", name) for name in errors["id"]]
    drawn = errors.sort_values(["model", "subset", "lot"]).groupby(["model", "subset"]).head(size)
    return (
        drawn.reindex(columns=list(SHEET_COLUMNS), fill_value="")
        .astype("str")
        .reset_index(drop=True)
    )


def write_sheet(sheet: pd.DataFrame, path: Path) -> None:
    if path.suffix.lower() not in handouts.SUFFIXES:
        raise InputError(f"{path}: the sheet's name must end in .csv or .xlsx.")
    handouts.refuse_to_replace(path, list(sheet), FILLED_IN)
    write_file(path, handouts.rendered(sheet, path))


def is_error(predictions: pd.DataFrame) -> pd.Series:
    """Which answers are wrong. A refused or cut-off reply says nothing about the conversation."""
    return (predictions["status"] == "ok") & ~predictions["correct"].astype(bool)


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
    ids = sheet["id"].map(_stored_ids(sheet, store))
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
    known = _error_ids(predictions).drop_duplicates()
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
    to_stored = _stored_ids(predictions, store)
    arrival = log.receive([(path, votes.assign(id=votes["id"].map(to_stored)))])
    log.keep(arrival)
    new = len(arrival.fresh)
    kept = _as_shown(arrival.votes, to_stored)
    disputed = tuple(_by_reviewers(kept).in_dispute["id"].unique())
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
    return Imported(new, len(votes) - new, disputed, message)


def error_table(
    predictions: pd.DataFrame,
    items: pd.DataFrame,
    store: Store,
    corpus: str,
    *,
    seed: int = 0,
    policy_versions: Sequence[str] = (),
) -> pd.DataFrame:
    """ERROR_TABLE_COLUMNS, with no rows for a model and subset that nobody has labelled."""
    votes = VoteLog(store, "errors", corpus).read()
    suggestions = _suggestion_tables(store, corpus)
    if predictions.empty or not (len(votes) or suggestions):
        return table([], _COLUMNS)
    to_stored = _stored_ids(predictions, store)
    votes = under_versions(_as_shown(votes, to_stored), policy_versions)
    labellings = [_by_reviewers(votes)] if len(votes) else []
    for name, manifest in suggestions.items():
        labels = _as_shown(store.tables.read(manifest), to_stored)
        nothing = labels.iloc[:0].assign(version="")
        labellings.append(_Labelling(MODEL_LABELLED, name, labels, nothing, nothing))
    answers = predictions.assign(id=_error_ids(predictions), wrong=is_error(predictions))
    drawn = draw_sheet(predictions, items, seed=seed)["id"]
    return table(
        (row for labelling in labellings for row in _rows(labelling, answers, drawn)), _COLUMNS
    )


def error_fingerprint(store: Store, corpus: str) -> str:
    """A fingerprint of the votes and suggestions. It reads manifests only."""
    suggestions = {
        name: manifest.inputs for name, manifest in _suggestion_tables(store, corpus).items()
    }
    return fingerprint(VoteLog(store, "errors", corpus).fingerprint(), suggestions)


def _error_ids(rows: pd.DataFrame) -> pd.Series:
    """The ids on a sheet. Stored votes have the same form, so it must never change."""
    model, subset, clip_id = (rows[name].astype("str") for name in ("model", "subset", "clip_id"))
    return model + "|" + subset + "|" + clip_id


def _stored_ids(rows: pd.DataFrame, store: Store) -> dict[str, str]:
    """For each id on a sheet, the one to store. That has the model's id in place of its name."""
    model_ids = {name: version.id for name, version in Registry(store).all().items()}
    stored = _error_ids(
        rows.assign(model=rows["model"].map(lambda name: model_ids.get(name, name)))
    )
    return dict(zip(_error_ids(rows), stored, strict=True))


def _suggestion_tables(store: Store, corpus: str) -> dict[str, Manifest]:
    """The tables of suggestions, by the suggesting model's name. Each has an id and a label."""
    return {manifest.key[-1]: manifest for manifest in store.tables.under((SUGGESTIONS, corpus))}


def _types_in(reply: Reply) -> str:
    """The types that a reply names. In a sentence only capitals count: "ad" is a word too."""
    text = strip_reasoning(reply.raw) if reply.status == "ok" else None
    for attempt in (text or "", " ".join(_NAMED_TYPE.findall(text or ""))):
        with suppress(ValueError):
            return parse_types(attempt)
    return ""


def _as_shown(rows: pd.DataFrame, to_stored: Mapping[str, str]) -> pd.DataFrame:
    """The rows on present answers, with the ids that a sheet has for them now."""
    to_shown = {stored: shown for shown, stored in to_stored.items()}
    present = rows[rows["id"].isin(to_shown.keys())]
    return present.assign(id=present["id"].map(to_shown).astype("str"))


def _by_reviewers(votes: pd.DataFrame) -> _Labelling:
    items, ids = pd.factorize(votes["id"])
    codes, labels = pd.factorize(votes["label"])
    consensus = settle(votes, items, codes, np.full(len(ids), NONE))

    def decoded(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(id=ids[rows["item"]], label=labels[rows["label"]])

    settled = np.flatnonzero(consensus.label != NONE)
    return _Labelling(
        REVIEWERS,
        "",
        decoded(pd.DataFrame({"item": settled, "label": consensus.label[settled]})),
        decoded(consensus.options),
        decoded(consensus.ballots),
    )


def _rows(
    labelling: _Labelling, answers: pd.DataFrame, drawn: pd.Series
) -> Iterator[dict[str, object]]:
    labelled = {*labelling.settled["id"], *labelling.in_dispute["id"]}
    settled, in_dispute = _ids_by_type(labelling.settled), _ids_by_type(labelling.in_dispute)
    # A conversation that was reviewed stays in the sample, even if a later draw would miss it.
    sample = answers[answers["id"].isin(labelled) | answers["id"].isin(drawn)]
    for (model, subset), rows in sample.groupby(_GROUP):
        sampled = set(rows["id"])
        reviewed = sampled & labelled
        if not reviewed:
            continue
        agreed = _agreement_by_type(labelling.ballots[labelling.ballots["id"].isin(reviewed)])
        for (tuned_on, task), cell in rows.groupby(["tuned_on", "task"]):
            wrong = set(cell.loc[cell["wrong"], "id"])
            tallies = {
                t: (len(wrong & settled[t]), len(wrong & in_dispute[t])) for t in ERROR_TYPES
            }
            tallies[TOTAL] = (
                sum(count for count, _ in tallies.values()),
                sum(unresolved for _, unresolved in tallies.values()),
            )
            for error_type, (count, unresolved) in tallies.items():
                values = (
                    *(model, tuned_on, subset, task, labelling.source, labelling.labelled_by),
                    *(error_type, count, unresolved, len(reviewed), len(sampled)),
                    *agreed[error_type],
                )
                yield dict(zip(ERROR_TABLE_COLUMNS, values, strict=True))


def _has_type(labels: pd.Series, error_type: str) -> pd.Series:
    return labels.str.contains(rf"\b{error_type}\b")


def _ids_by_type(rows: pd.DataFrame) -> dict[str, set[str]]:
    return {name: set(rows.loc[_has_type(rows["label"], name), "id"]) for name in ERROR_TYPES}


def _agreement_by_type(ballots: pd.DataFrame) -> dict[str, tuple[float, float]]:
    """Raw agreement and alpha. Only votes under one policy version are compared."""
    if ballots.empty:
        return dict.fromkeys((*ERROR_TYPES, TOTAL), (np.nan, np.nan))
    units = ballots.groupby(["id", "version"], observed=True).ngroup()
    questions = {name: _has_type(ballots["label"], name) for name in ERROR_TYPES}
    return {
        name: tuple(agreement(units, answers).iloc[0][["raw_agreement", "alpha"]])
        for name, answers in (questions | {TOTAL: ballots["label"]}).items()
    }
