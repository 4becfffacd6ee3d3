"""The paper's error analysis: a seeded sample of a model's errors, and its Table 4.

The table counts the six kinds of error into which reviewers, or a chat model, sorted the sample.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mmd3_assets.files.frames import NONE, counts, numbers, text, typed_frame
from mmd3_assets.models.registry import Registry
from mmd3_assets.reviews.vote_log import VoteLog
from mmd3_assets.reviews.votes import (
    FILLED_IN,
    settle,
    under_versions,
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

# One row for each cell, source and type.
ERROR_TABLE_COLUMNS = {
    **text("model tuned_on subset task"),
    **text("source"),  # REVIEWERS or MODEL_LABELLED; the two are never added up.
    **text("labelled_by"),  # The suggesting model's name; empty for reviewers.
    **text("error_type"),  # A key of ERROR_TYPES, or TOTAL.
    **counts("count"),  # Sampled conversations of this type that the cell got wrong.
    **counts("unresolved"),  # Further ones that a reviewer gave this type, and that are disputed.
    **counts("reviewed"),  # Those of this model and subset that have a label or a dispute.
    **counts("sampled"),
    **numbers("raw_agreement alpha"),  # On this type, or on the whole set in the TOTAL row.
}
_SAMPLE_SIZE = 30
_GROUP = ["model", "subset"]


@dataclass(frozen=True)
class Labelling:
    """What one source makes of the sampled conversations."""

    source: str
    labelled_by: str
    settled: pd.DataFrame  # (id, label), where a label is a set of types such as "AD+CC".
    in_dispute: pd.DataFrame  # (id, label), with a row for each side.
    ballots: pd.DataFrame  # (id, version, label)


def draw_sheet(predictions: pd.DataFrame, items: pd.DataFrame, *, seed: int = 0) -> pd.DataFrame:
    """Up to 30 test conversations that each model got wrong in each subset.

    As in the paper they come from the untuned model's first task; a model without it gives its
    next cell. Each error draws its own lot, so a new model leaves the others' samples alone.
    """
    test = items.loc[items["split"] == "test", ["clip_id", "subset", "target", "text"]]
    answers = predictions.merge(test, on=["clip_id", "subset"]).sort_values(["tuned_on", "task"])
    cell = answers[["tuned_on", "task"]]
    first_cell = cell.groupby([answers["model"], answers["subset"]]).transform("first")
    errors = answers[(cell == first_cell).all(axis=1) & _is_error(answers)]
    errors = errors.assign(id=error_ids(errors))
    errors["lot"] = [seeded_fraction(seed, "error-sheet", name) for name in errors["id"]]
    drawn = errors.sort_values([*_GROUP, "lot"]).groupby(_GROUP).head(_SAMPLE_SIZE)
    return (
        drawn.reindex(columns=list(SHEET_COLUMNS), fill_value="")
        .astype("str")
        .reset_index(drop=True)
    )


def _is_error(predictions: pd.DataFrame) -> pd.Series:
    """Which answers are wrong. A refused or cut-off reply says nothing about the conversation."""
    return (predictions["status"] == "ok") & ~predictions["correct"].astype(bool)


def error_table(
    predictions: pd.DataFrame,
    items: pd.DataFrame,
    store: Store,
    corpus: str,
    *,
    seed: int = 0,
    policy_versions: Sequence[str] = (),
) -> pd.DataFrame:
    """The paper's Table 4, with no rows for a model and subset that nobody has labelled."""
    votes = VoteLog(store, "errors", corpus).read()
    suggestions = _suggestion_tables(store, corpus)
    if predictions.empty or not (len(votes) or suggestions):
        return typed_frame([], ERROR_TABLE_COLUMNS)
    to_stored = stored_ids(predictions, store)
    votes = under_versions(as_shown(votes, to_stored), policy_versions)
    labellings = [by_reviewers(votes)] if len(votes) else []
    for name, manifest in suggestions.items():
        labels = as_shown(store.tables.read(manifest), to_stored)
        nothing = labels.iloc[:0].assign(version="")
        labellings.append(Labelling(MODEL_LABELLED, name, labels, nothing, nothing))
    answers = predictions.assign(id=error_ids(predictions), wrong=_is_error(predictions))
    drawn = draw_sheet(predictions, items, seed=seed)["id"]
    rows = (row for labelling in labellings for row in _rows(labelling, answers, drawn))
    return typed_frame(rows, ERROR_TABLE_COLUMNS)


def error_fingerprint(store: Store, corpus: str) -> str:
    """A fingerprint of the votes and suggestions. It reads manifests only."""
    suggestions = {
        name: manifest.inputs for name, manifest in _suggestion_tables(store, corpus).items()
    }
    return fingerprint(VoteLog(store, "errors", corpus).fingerprint(), suggestions)


def error_ids(rows: pd.DataFrame) -> pd.Series:
    """The ids on a sheet. Stored votes have the same form, so it must never change."""
    model, subset, clip_id = (rows[name].astype("str") for name in ("model", "subset", "clip_id"))
    return model + "|" + subset + "|" + clip_id


def stored_ids(rows: pd.DataFrame, store: Store) -> dict[str, str]:
    """For each id on a sheet, the one to store. That has the model's id in place of its name."""
    model_ids = {name: version.id for name, version in Registry(store).all().items()}
    stored = error_ids(rows.assign(model=rows["model"].map(lambda name: model_ids.get(name, name))))
    return dict(zip(error_ids(rows), stored, strict=True))


def _suggestion_tables(store: Store, corpus: str) -> dict[str, Manifest]:
    """The tables of suggestions, by the suggesting model's name. Each has an id and a label."""
    return {manifest.key[-1]: manifest for manifest in store.tables.under((SUGGESTIONS, corpus))}


def as_shown(rows: pd.DataFrame, to_stored: Mapping[str, str]) -> pd.DataFrame:
    """The rows on present answers, with the ids that a sheet has for them now."""
    to_shown = {stored: shown for shown, stored in to_stored.items()}
    present = rows[rows["id"].isin(to_shown.keys())]
    return present.assign(id=present["id"].map(to_shown).astype("str"))


def by_reviewers(votes: pd.DataFrame) -> Labelling:
    items, ids = pd.factorize(votes["id"])
    codes, labels = pd.factorize(votes["label"])
    consensus = settle(votes, items, codes, np.full(len(ids), NONE))

    def decoded(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(id=ids[rows["item"]], label=labels[rows["label"]])

    settled = np.flatnonzero(consensus.label != NONE)
    return Labelling(
        REVIEWERS,
        "",
        decoded(pd.DataFrame({"item": settled, "label": consensus.label[settled]})),
        decoded(consensus.options),
        decoded(consensus.ballots),
    )


def _rows(
    labelling: Labelling, answers: pd.DataFrame, drawn: pd.Series
) -> Iterator[tuple[object, ...]]:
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
                yield (
                    *(model, tuned_on, subset, task, labelling.source, labelling.labelled_by),
                    *(error_type, count, unresolved, len(reviewed), len(sampled)),
                    *agreed[error_type],
                )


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
