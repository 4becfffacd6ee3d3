"""People's grades of a model's replies: the sample that mmd3 draws, and the sheets that come back.

The sample of a variety is the start of one seeded order. It ends at the first reply that has no
grade, since a sample from which the hard rows were left out would not show the judge's errors.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from mmd3_assets.corpora.corpus import Corpus
from mmd3_assets.files.fields import Field, flags_in, parse_numbers, refuse_cells
from mmd3_assets.files.mapper import read_rows
from mmd3_assets.files.reading import Table
from mmd3_assets.storage import Store
from mmd3_assets.storage.hashing import fingerprint, seeded_fraction
from mmd3_assets.storage.records import Records
from mmd3_assets.tasks.chats import shown_chats
from mmd3_assets.tasks.metric import ACCEPTANCE

_WORDS = {"accept": "1", "accepted": "1", "pass": "1", "good": "1"}
_WORDS |= {"reject": "0", "rejected": "0", "fail": "0", "bad": "0"}


def in_drawn_order(replies: pd.DataFrame, corpus: Corpus) -> pd.DataFrame:
    """Scored replies with their `text` and `target`, in the order in which people grade them.

    Each gains its sheet's `id`, which is empty where a rule and not the judge gave the grade. The
    id is made of all that a person reads, so a grade holds for any model that gives that reply.
    """
    criterion = corpus.judge.criterion if corpus.judge else ""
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
    texts = {"request": shown_chats(rows["text"]), "reply": rows["answer"]}
    return pd.DataFrame({"id": rows["id"], **texts, "grade": "", **label})


def read_sheet(path: Path, encoding: str = "") -> Table:
    """A filled sheet. A row that nobody has graded has NaN."""
    fields = (
        Field("id", required=True, filled=True, remedy="Add no rows of your own."),
        Field("reply", required=True),
        Field("grade", required=True, parser=_parse_grades),
    )
    return read_rows(path, fields, encoding=encoding)


def stored_grades(store: Store, corpus: Corpus) -> dict[str, float]:
    """By the id that a sheet has."""
    return _records(store).get(corpus.name) or {}


def keep_grades(store: Store, corpus: Corpus, grades: Mapping[str, float]) -> None:
    _records(store).put(corpus.name, stored_grades(store, corpus) | dict(grades))


def _parse_grades(texts: pd.Series) -> pd.Series:
    words = texts.str.lower().replace(_WORDS)
    flags = flags_in(words.mask(words == ""))
    grades = parse_numbers(words.mask(flags.notna(), "")).mask(flags.notna(), flags.astype(float))
    refuse_cells(texts, (grades < 0) | (grades > 1), "must be from 0 to 1")
    return grades.astype(np.float64)


def _records(store: Store) -> Records:
    return store.records("peoples_grades")
