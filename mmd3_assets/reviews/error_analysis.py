"""The paper's error analysis: reviewers' sheets go in, and its Table 4 comes out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mmd3_assets.errors import InputError
from mmd3_assets.files.wording import listed, plural, shown
from mmd3_assets.frames import NONE, counts, numbers, table
from mmd3_assets.hashing import fingerprint
from mmd3_assets.reviews.consensus import settle
from mmd3_assets.reviews.error_sheet import (
    ERROR_TABLE_COLUMNS,
    ERROR_TYPES,
    MODEL_LABELLED,
    REVIEWERS,
    SHEET_HELP,
    TOTAL,
    draw_sheet,
    error_ids,
    is_error,
    parse_types,
    stored_ids,
)
from mmd3_assets.reviews.error_suggestions import suggestion_tables
from mmd3_assets.reviews.sources import reviews_source
from mmd3_assets.reviews.vote_log import VoteLog
from mmd3_assets.reviews.votes import mixed_versions, read_votes, under_versions, unlabelled_notes
from mmd3_assets.stats.agreement import agreement
from mmd3_assets.storage import Store

_COLUMNS = (
    dict.fromkeys(ERROR_TABLE_COLUMNS, "str")
    | counts("count unresolved reviewed sampled")
    | numbers("raw_agreement alpha")
)
_GROUP = ["model", "subset"]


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
    new, kept = len(arrival.fresh), _as_shown(arrival.votes, to_stored)
    disputed = tuple(_by_reviewers(kept).in_dispute["id"].unique())
    message = f"Imported {plural(new, 'new vote')}; {len(votes) - new:,} were kept already."
    if disputed:
        message += f" Disputed until adjudicated: {listed(disputed, 5)}."
    if versions := mixed_versions(kept):
        message += (
            f" The votes fall under different policy versions ({listed(versions)}): agreement is "
            "counted within each, and types that differ between them are disputed."
        )
    message = " ".join([message, *arrival.notes, *unlabelled_notes(source)])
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
    suggestions = suggestion_tables(store, corpus)
    if predictions.empty or not (len(votes) or suggestions):
        return table([], _COLUMNS)
    to_stored = stored_ids(predictions, store)
    votes = under_versions(_as_shown(votes, to_stored), policy_versions)
    labellings = [_by_reviewers(votes)] if len(votes) else []
    for name, manifest in suggestions.items():
        labels = _as_shown(store.tables.read(manifest), to_stored)
        nothing = labels.iloc[:0].assign(version="")
        labellings.append(_Labelling(MODEL_LABELLED, name, labels, nothing, nothing))
    answers = predictions.assign(id=error_ids(predictions), wrong=is_error(predictions))
    drawn = draw_sheet(predictions, items, seed=seed)["id"]
    return table((row for one in labellings for row in _rows(one, answers, drawn)), _COLUMNS)


def error_fingerprint(store: Store, corpus: str) -> str:
    """Changes when votes or suggestions do. It reads manifests only."""
    suggestions = {name: found.inputs for name, found in suggestion_tables(store, corpus).items()}
    return fingerprint(VoteLog(store, "errors", corpus).fingerprint(), suggestions)


def _as_shown(rows: pd.DataFrame, to_stored: Mapping[str, str]) -> pd.DataFrame:
    """The rows on present answers, with the ids that a sheet has for them now."""
    to_shown = {stored: shown for shown, stored in to_stored.items()}
    present = rows[rows["id"].isin(to_shown.keys())]
    return present.assign(id=present["id"].map(to_shown).astype("str"))


def _by_reviewers(votes: pd.DataFrame) -> _Labelling:
    (items, ids), (codes, labels) = pd.factorize(votes["id"]), pd.factorize(votes["label"])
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
        if not (reviewed := sampled & labelled):
            continue
        agreed = _agreement_by_type(labelling.ballots[labelling.ballots["id"].isin(reviewed)])
        for (tuned_on, task), cell in rows.groupby(["tuned_on", "task"]):
            wrong = set(cell.loc[cell["wrong"], "id"])
            found = {t: (len(wrong & settled[t]), len(wrong & in_dispute[t])) for t in ERROR_TYPES}
            found[TOTAL] = sum(n for n, _ in found.values()), sum(n for _, n in found.values())
            for error_type, (count, unresolved) in found.items():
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
