"""People's grades of a model's replies: the sample that mmd3 draws, and the sheets that come back.

The sample of a variety is the start of one seeded order. It ends at the first reply that has no
grade, since a sample from which the hard rows were left out would not show the judge's errors.
"""

import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.errors import InputError
from mmd3_assets.files.fields import Field, parse_numbers, refuse_cells
from mmd3_assets.files.mapper import read_rows
from mmd3_assets.files.markup import without_controls
from mmd3_assets.files.reading import Table
from mmd3_assets.storage import Store
from mmd3_assets.storage.hashing import fingerprint, seeded_fraction
from mmd3_assets.tasks.chats import shown_chats
from mmd3_assets.tasks.metric import ACCEPTANCE

COLUMNS = ("id", "request", "reply", "grade", "label")  # The last only where items have one.
PEOPLES_GRADES = "peoples_grades"  # The kind of their records.

_COMPARED_LETTERS = 40
_FEWEST_LETTERS = 6  # A spreadsheet makes 1/2 a date, and puts "false" into its own language.
_WORDS = {
    **dict.fromkeys(("yes", "y", "true", "pass", "accept", "accepted", "good"), "1"),
    **dict.fromkeys(("no", "n", "false", "fail", "reject", "rejected", "bad"), "0"),
}


def in_drawn_order(replies: pd.DataFrame, corpus: Corpus) -> pd.DataFrame:
    """Scored replies with their `text` and `target`, in the order in which people grade them.

    Each gains its sheet's `id`, which is empty where a rule and not the judge gave the grade. The
    id is made of all that a person reads, so a grade holds for any model that gives that reply.
    """
    criterion = corpus.judge.peoples_criterion if corpus.judge else ""
    asked = replies[replies["status"] != "failed"]
    is_judged = ACCEPTANCE.applies(asked) & (asked["status"] != "refused")
    read = zip(*(asked[name].tolist() for name in ("text", "target", "answer")), strict=True)
    # The letter keeps a spreadsheet from reading an id as a number.
    ids = pd.Series(["g" + fingerprint(criterion, *row)[:12] for row in read], asked.index, "str")
    # No setting seeds it, or trying seeds would be a way to choose the sample.
    turns = [seeded_fraction(0, "grading", text) for text in asked["text"].tolist()]
    return asked.assign(id=ids.where(is_judged, ""), turn=turns).sort_values("turn", kind="stable")


def sampled_grades(drawn: pd.DataFrame, grades: Mapping[str, float]) -> pd.Series:
    """People's grades where they belong to the sample of their model and variety, and else NaN."""
    given = drawn["id"].map(grades).astype(float)
    cell = [drawn["model"], drawn["subset"]]
    is_begun = given.notna().groupby(cell).transform("any")
    given = given.mask(drawn["id"] == "", ACCEPTANCE.worst)  # The judge cannot have erred there.
    return given.where(is_begun & given.notna().groupby(cell).cummin())


def next_sheet(drawn: pd.DataFrame, grades: Mapping[str, float], size: int) -> pd.DataFrame:
    """The next replies of each variety, in an order that mixes the varieties and names none."""
    waiting = drawn[(drawn["id"] != "") & ~drawn["id"].isin(grades)].drop_duplicates("id")
    rows = waiting.groupby("subset").head(size)
    place = rows.groupby("subset").cumcount()
    rows = rows.assign(place=place).sort_values(["place", "id"])
    label = {"label": rows["target"]} if (rows["target"] != "").any() else {}
    # No reader takes a file with a null character for text.
    texts = {"request": shown_chats(rows["text"]), "reply": rows["answer"].map(without_controls)}
    return pd.DataFrame({"id": rows["id"], **texts, "grade": "", **label})


def read_sheet(path: Path, encoding: str = "") -> Table:
    """A filled sheet. A row that nobody has graded has NaN."""
    fields = (
        Field("id", required=True, filled=True, remedy="Add no rows of your own."),
        Field("reply"),
        Field("grade", required=True, parser=_parse_grades),
    )
    return read_rows(path, fields, encoding=encoding)


def grades_in(sheet: Table, drawn: pd.DataFrame, model: str) -> dict[str, float]:
    """A sheet's grades by id, once each is known to be of a reply that this model gave."""
    rows = sheet.rows[sheet.rows["grade"].notna()]
    if rows.empty:
        raise InputError(f"{sheet.path}: no row has a grade yet.")
    replies = rows["id"].map(drawn.drop_duplicates("id").set_index("id")["answer"])
    sheet.refuse(
        replies.isna(),
        f"the id is that of no reply of {model}. The sheet is another model's, or the replies or "
        "the criterion have changed since",
    )
    if "reply" in rows:
        openings = replies.map(_opening)
        sheet.refuse(
            (rows["reply"].map(_opening) != openings) & (openings.str.len() >= _FEWEST_LETTERS),
            "the reply is not the one that goes with its id. If rows were sorted, sort all the "
            "columns together",
        )
    differs = rows["grade"] != rows.groupby("id")["grade"].transform("first")
    sheet.refuse(differs, "an earlier row has another grade for this reply. Keep one of them")
    return dict(zip(rows["id"].tolist(), rows["grade"].tolist(), strict=True))


def stored_grades(store: Store, corpus: Corpus) -> dict[str, float]:
    """By the id that a sheet has."""
    return store.records(PEOPLES_GRADES).get(corpus.name) or {}


def keep_grades(store: Store, corpus: Corpus, grades: Mapping[str, float]) -> None:
    store.records(PEOPLES_GRADES).put(corpus.name, stored_grades(store, corpus) | dict(grades))


def _opening(text: str) -> str:
    """The first letters of a text, which outlast whatever a spreadsheet does to it."""
    return re.sub("[^a-z]", "", unicodedata.normalize("NFC", text).lower())[:_COMPARED_LETTERS]


def _parse_grades(texts: pd.Series) -> pd.Series:
    advice = "Write 1 or yes for a good reply, and 0 or no for a bad one."
    numbers = texts.str.lower().map(_WORDS).fillna(texts).astype("str")
    refuse_cells(texts, ~numbers.str.fullmatch(r"[\d.,% ]*"), f"is no grade. {advice}")
    grades = parse_numbers(numbers)
    refuse_cells(texts, grades > 1, f"is not from 0 to 1. {advice}")
    return grades
