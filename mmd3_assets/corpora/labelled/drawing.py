"""Draw a sheet: a sample of test rows for speakers to put into their own words."""

import pandas as pd

from mmd3_assets.corpora.labelled.sheets import BETWEEN_TURNS, FIELDS, by_sheet_id, wording_of
from mmd3_assets.files.fields import plain_texts
from mmd3_assets.storage.hashing import seeded_fraction
from mmd3_assets.tasks.chats import shown_chats

COLUMNS = [field.name for field in FIELDS]
# For each column that is left to the writers.
HINTS = {
    "text": "Write the original as you would put it yourself. Keep its meaning.",
    "writer": "Your name or initials, the same in every row that you write.",
}


def drawable(rows: pd.DataFrame, listed: pd.Series) -> pd.DataFrame:
    """The test rows that a sheet can have: each text once, but for those with a `listed` id."""
    tested = by_sheet_id(rows[rows["split"] == "test"]).sort_values("sheet_id")
    tested = tested.assign(original=tested["text"].map(wording_of))
    asked = plain_texts(shown_chats(tested["text"])) + "\n" + tested["choices"]
    is_new = ~asked.isin(asked[tested["sheet_id"].isin(listed)]) & ~asked.duplicated()
    return tested[is_new & (tested["original"] != "")]


def draw(rows: pd.DataFrame, size: int, variety: str, seed: int, *, by_label: bool) -> pd.DataFrame:
    """A sheet of `drawable` rows. Each label and category has its share of it, and of any start.

    So a sheet that is filled in from the top is a fair sample wherever its writers stop.
    """
    draws = rows["sheet_id"].map(lambda sheet_id: seeded_fraction(seed, "sheet", sheet_id))
    strata = (rows["target"] + "\n" if by_label else "") + rows["category"]
    offsets = {stratum: seeded_fraction(seed, "sheet", stratum) for stratum in strata.unique()}
    ranks = draws.groupby(strata).rank(method="first") - 1
    shares = (ranks + strata.map(offsets)) / draws.groupby(strata).transform("size")
    # A rare label gets one row too, unless those would be much of the sheet.
    is_owed = (ranks == 0) & (2 * len(offsets) <= size)
    chosen = shares.mask(is_owed, -1).nsmallest(size).index
    sample = rows.loc[shares[chosen].sort_values().index]
    sheet = sample.assign(pair_id=sample["sheet_id"], variety=variety, text="", writer="")
    return sheet[COLUMNS]


def instructions(sheet: pd.DataFrame, variety: str, writers: int) -> list[str]:
    """For the writers. `variety` is in words."""
    lines = [
        f"This sheet is for people who use {variety} every day.",
        "Under text, write each original as you would put it yourself. Keep its meaning, names "
        "and numbers. Do not exaggerate, and use no translator or chatbot.",
        "Under writer, put your name or initials, the same in every row that you write.",
        f"Share the rows evenly among {writers} or more people, with one person for a row.",
        "Take your rows in order, the hard ones too. Leave a row empty if you cannot do it, and "
        "do not delete it. Change nothing in the other columns.",
    ]
    if sheet["original"].str.contains(f"\n{BETWEEN_TURNS}\n").any():
        lines.append(f"Where an original has parts, keep the line {BETWEEN_TURNS} between them.")
    return lines
