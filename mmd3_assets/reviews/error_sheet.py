"""The paper's six kinds of error, and a seeded sample of a model's errors for reviewers."""

import re
from pathlib import Path

import pandas as pd

from mmd3_assets.errors import InputError
from mmd3_assets.files.reading import read_table
from mmd3_assets.files.writing import render_table, write_file
from mmd3_assets.hashing import seeded_fraction
from mmd3_assets.models.registry import Registry
from mmd3_assets.storage import Store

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

SHEET_COLUMNS = (
    "id",
    "model",
    "subset",
    "clip_id",
    "task",
    "target",
    "answer",
    "text",
    "label",  # This column and those after it are the reviewer's to fill in.
    "reviewer",
    "rationale",
    "policy_version",
    "adjudicated",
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
SAMPLE_SIZE = 30
FALLBACK = "ERR"
SHEET_HELP = (
    "Under label, write every type that applies, as in AD+CC, and your name under reviewer.\n"
    + "\n".join(f"  {name:<4}{meaning}" for name, meaning in ERROR_TYPES.items())
)
_FILLED_IN = ("label", "reviewer", "rationale", "adjudicated")


def draw_sheet(
    predictions: pd.DataFrame, items: pd.DataFrame, *, seed: int = 0, size: int = SAMPLE_SIZE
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
    errors = errors.assign(id=error_ids(errors))
    errors["lot"] = [seeded_fraction(seed, "error-sheet", name) for name in errors["id"]]
    drawn = errors.sort_values(["model", "subset", "lot"]).groupby(["model", "subset"]).head(size)
    return (
        drawn.reindex(columns=list(SHEET_COLUMNS), fill_value="")
        .astype("str")
        .reset_index(drop=True)
    )


def write_sheet(sheet: pd.DataFrame, path: Path) -> None:
    """xlsx if the name says so, else CSV. It replaces only a sheet that nobody has filled in."""
    if sheet.empty:
        raise InputError("There are no wrong test answers to review. Run a model first: mmd3 run")
    if path.suffix.lower() not in (".csv", ".xlsx"):
        raise InputError(f"{path}: the sheet's name must end in .csv or .xlsx.")
    if path.is_file() and path.stat().st_size and not _is_blank_sheet(path, sheet):
        raise InputError(
            f"{path} holds something other than a blank sheet, so it was left as it is. "
            "Choose another --output."
        )
    is_workbook = path.suffix.lower() == ".xlsx"
    write_file(path, render_table(sheet, "xlsx" if is_workbook else "spreadsheet-csv"))


def error_ids(rows: pd.DataFrame) -> pd.Series:
    """The ids on a sheet. Stored votes have the same form, so it must never change."""
    model, subset, clip_id = (rows[name].astype("str") for name in ("model", "subset", "clip_id"))
    return model + "|" + subset + "|" + clip_id


def stored_ids(rows: pd.DataFrame, store: Store) -> dict[str, str]:
    """For each id on a sheet, the one to store. That has the model's id in place of its name."""
    model_ids = {name: version.id for name, version in Registry(store).all().items()}
    stored = error_ids(rows.assign(model=rows["model"].map(lambda name: model_ids.get(name, name))))
    return dict(zip(error_ids(rows), stored, strict=True))


def is_error(predictions: pd.DataFrame) -> pd.Series:
    """A refusal, or a reply that was cut off, says nothing about the conversation."""
    return (predictions["status"] == "ok") & ~predictions["correct"].astype(bool)


def parse_types(text: str) -> str:
    """ "cc, ad" is "AD+CC". Raises ValueError with the cause."""
    words = set(re.findall(r"\w+", text.upper())) - {"AND"}
    if not words or words - set(ERROR_TYPES):
        raise ValueError(f"is not made of the error types {', '.join(ERROR_TYPES)}")
    if FALLBACK in words and len(words) > 1:
        raise ValueError(f"has {FALLBACK} beside another type, and {FALLBACK} can only stand alone")
    return "+".join(name for name in ERROR_TYPES if name in words)


def _is_blank_sheet(path: Path, sheet: pd.DataFrame) -> bool:
    try:
        titles = {title.strip() for title in read_table(path, required=SHEET_COLUMNS).titles}
        others = list(titles - {"", *SHEET_COLUMNS})
        rows = read_table(path, required=SHEET_COLUMNS, optional=others).rows
    except InputError:
        return False
    added = rows.columns.difference([*SHEET_COLUMNS, *sheet.columns])
    return bool((rows[[*_FILLED_IN, *added]] == "").all(axis=None))
