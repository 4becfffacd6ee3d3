"""The sheets in which speakers put a corpus's texts into their own words, read back as pairs."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import pandas as pd

from mmd3_assets.corpora.labelled.rows import ROWS
from mmd3_assets.corpora.varieties import parse_varieties
from mmd3_assets.errors import InputError
from mmd3_assets.files.cells import name_key
from mmd3_assets.files.encoding import beside_main_file
from mmd3_assets.files.fields import Field
from mmd3_assets.files.frames import table
from mmd3_assets.files.mapper import read_rows
from mmd3_assets.files.reading import file_error, file_version
from mmd3_assets.files.wording import listed, shown
from mmd3_assets.reviews.labels import MAY_MEAN_MISSING
from mmd3_assets.stats.sheets import UNNAMED
from mmd3_assets.storage.hashing import fingerprint
from mmd3_assets.tasks.characters import STRAIGHT_QUOTES, without_accents
from mmd3_assets.tasks.chats import user_turns, with_user_turns

FIELDS = (
    Field("pair_id", required=True, filled=True, remedy="Add no rows of your own."),
    Field("original", required=True),
    Field("variety", required=True, filled=True, most_values=100),
    Field("text", required=True, most_characters=200_000),
    Field("writer", required=True, most_characters=1000),
)
UNWRITTEN = "Nobody has written it."
BETWEEN_TURNS = "---"

_NO_TEXT = MAY_MEAN_MISSING | {"x", "skip", "skipped", "same", "ditto", "todo", "tbd"}
_MOST_WORDED_ALIKE = 4  # A few originals may well come out in the same words.
_TURN_BREAK = re.compile(rf"\s*\n\s*{BETWEEN_TURNS}\s*\n\s*")


def wording_of(text: str) -> str:
    """What a sheet shows of a text. Of a chat, that is the user's turns."""
    return f"\n{BETWEEN_TURNS}\n".join(user_turns(text).values())


def by_sheet_id(rows: pd.DataFrame) -> pd.DataFrame:
    """The first of these rows with each content, under the id that a sheet has for it.

    The id is made of the text, so it holds however the corpus is reordered or grows. Its letter
    keeps a spreadsheet from reading it as a number.
    """
    ordered = rows.assign(is_later=rows["split"] != "test").sort_values(["is_later", "target"])
    asked = zip(ordered["text"].tolist(), ordered["choices"].tolist(), strict=True)
    ids = ["p" + fingerprint(_tidy(text), choices)[:12] for text, choices in asked]
    return ordered.assign(sheet_id=pd.array(ids, dtype="str")).drop_duplicates("sheet_id")


def read_sheets(paths: Sequence[str]) -> pd.DataFrame:
    """The rows of every sheet, with their `subset`, `path` and `row`."""
    rows = pd.concat([_read(Path(path), _version(path)) for path in paths], ignore_index=True)
    rows["subset"] = parse_varieties(rows["variety"])
    for subset, of_variety in rows.groupby("subset"):
        if (of_variety["text"] == "").all():
            raise InputError(f"{of_variety['path'].iloc[0]}: no row of {subset} has a text yet.")
    for within in (["subset"], ["subset", "path", "writer"]):
        _refuse_one_text_for_most(rows[rows["text"] != ""], within)
    return rows


def with_pairs(rows: pd.DataFrame, sheets: pd.DataFrame, reference: str) -> pd.DataFrame:
    """A corpus's rows with those of the sheets. A row that nobody has written is set aside."""
    usable = rows[rows["set_aside"] == ""]
    is_reference = usable["subset"] == reference
    originals = by_sheet_id(usable[is_reference])
    if not sheets["pair_id"].isin(originals["sheet_id"]).all():  # [gate] may name another.
        originals = pd.concat([originals, by_sheet_id(usable[~is_reference])])
    originals = originals.drop_duplicates("sheet_id")
    places = pd.Series(originals.index, originals["sheet_id"])
    _refuse(
        sheets[~sheets["pair_id"].isin(places.index)],
        "the pair_id {pair_id} is that of no text in the corpus",
        "If its text was changed or removed there, delete the row.",
    )
    theirs = rows.loc[places[sheets["pair_id"]]].set_axis(sheets.index)
    is_edited = sheets["original"].map(_tidy) != theirs["text"].map(wording_of).map(_tidy)
    _refuse(
        sheets.assign(drawn=theirs["text"].map(wording_of))[is_edited],
        "original was {drawn}, and is now {original}",
        "Put it back. If rows were sorted, sort all the columns together.",
    )
    sheets = _one_row_each(sheets)
    theirs = theirs.loc[sheets.index]
    pair_ids = theirs["pair_id"].where(theirs["pair_id"] != "", sheets["pair_id"])
    written = theirs.assign(
        clip_id=sheets["pair_id"],
        subset=sheets["subset"],
        text=_texts(sheets, theirs["text"]),
        cluster=_writers(sheets),
        pair_id=pair_ids,
        file=sheets["path"].map(lambda path: Path(path).name),
        row=sheets["row"],
        fault="",
        set_aside=sheets["text"].eq("").map({True: UNWRITTEN, False: ""}),
    )
    paired = rows.copy()
    paired.loc[places[sheets["pair_id"]], "pair_id"] = pair_ids.to_numpy()
    return table(pd.concat([paired, written]), ROWS)


def _version(path: str) -> tuple[int, ...]:
    if not Path(path).exists():
        raise InputError(
            f"{path}: there is no such sheet. Name those to use with --pairs, or --pairs none."
        )
    return file_version(Path(path))


@lru_cache(maxsize=32)  # Finding a corpus reads them, and a sensor does that on every tick.
def _read(path: Path, _version: tuple[int, ...]) -> pd.DataFrame:
    with beside_main_file(path, "the corpus's file"):
        rows = read_rows(path, FIELDS).rows
    # What people type for a row that they pass over would be scored as their wording.
    is_mark = rows["text"].str.casefold().isin(_NO_TEXT) | ~rows["text"].map(_has_words)
    is_mark &= rows["text"] != rows["original"]
    return rows.assign(
        pair_id=rows["pair_id"].str.lower(),
        text=rows["text"].mask(is_mark, ""),
        path=str(path),
        row=rows.index,
    )


def _refuse_one_text_for_most(written: pd.DataFrame, within: list[str]) -> None:
    """Refuse a cell that was dragged down its column, or a note in place of the rows' wordings."""
    rows = written.drop_duplicates([*within, "original"])
    rows = rows.assign(wording=[_tidy(text).casefold() for text in rows["text"]])
    alike = rows.groupby([*within, "wording"]).transform("size")
    _refuse(
        rows[(alike > _MOST_WORDED_ALIKE) & (2 * alike > rows.groupby(within).transform("size"))],
        "the text {text} stands for many different originals",
        "Put each original into words of its own, or leave its text empty.",
    )


def _one_row_each(sheets: pd.DataFrame) -> pd.DataFrame:
    """One row for each pair. Copies of a sheet may each be filled in part."""
    key = ["subset", "pair_id"]
    ranked = sheets.assign(
        is_blank=sheets["text"] == "",
        is_unsigned=sheets["writer"] == "",
        tidy=sheets["text"].map(_tidy),
    ).sort_values([*key, "is_blank", "is_unsigned", "writer", "path", "row"])
    wordings = ranked[~ranked["is_blank"]].drop_duplicates([*key, "tidy"]).sort_index()
    earlier = wordings.groupby(key)[["path", "row"]].transform("first")
    clashes = wordings.assign(other=earlier["path"] + ", row " + earlier["row"].astype("str"))
    clashes = clashes[wordings.duplicated(key)]
    other = clashes["other"].iloc[0] if len(clashes) else ""
    _refuse(clashes, "the pair {pair_id} has two texts", f"The other is in {other}. Keep one.")
    return ranked.drop_duplicates(key)


def _texts(sheets: pd.DataFrame, originals: pd.Series) -> list[str]:
    texts = []
    for row, original in zip(sheets.to_dict("records"), originals, strict=True):
        places = list(user_turns(original))
        turns = _TURN_BREAK.split(row["text"]) if len(places) > 1 else [row["text"]]
        if row["text"] and len(turns) != len(places):
            cause = f"text needs {len(places)} parts, with a line of {BETWEEN_TURNS} between two."
            raise file_error(row["path"], row["row"], cause)
        texts.append(
            row["text"] and with_user_turns(original, dict(zip(places, turns, strict=True)))
        )
    return texts


def _writers(sheets: pd.DataFrame) -> pd.Series:
    """Each row's cluster. A row with no writer could be anyone's, so it adds none.

    It joins the rows of whoever wrote most.
    """
    names = sheets["writer"].mask(sheets["writer"].str.casefold().isin(MAY_MEAN_MISSING), "")
    keys = names.map(lambda name: name_key(without_accents(name)))
    names = names.groupby(keys).transform("min")
    for _, rows in sheets[sheets["text"] != ""].groupby("subset"):
        of_variety = names[rows.index]
        if (of_variety == "").any():
            busiest = min(of_variety[of_variety != ""].mode(), default="")
            joined = of_variety.index[of_variety.isin(["", busiest])]
            names[joined] = f"{busiest} or {UNNAMED}" if busiest else UNNAMED
    return names


def _refuse(bad: pd.DataFrame, cause: str, remedy: str) -> None:
    """Raise for the first of these rows, and name the others. `cause` quotes its cells."""
    if bad.empty:
        return
    first, *others = bad.to_dict("records")
    told = cause.format_map({name: shown(str(cell)) for name, cell in first.items()})
    places = [
        f"row {row['row']}" + ("" if row["path"] == first["path"] else f" of {row['path']}")
        for row in others
    ]
    likewise = f" Likewise {listed(places)}." if places else ""
    raise file_error(first["path"], first["row"], f"{told}.{likewise} {remedy}")


def _has_words(text: str) -> bool:
    return any(map(str.isalnum, text))


def _tidy(text: str) -> str:
    """The text as any program that saves a sheet leaves it."""
    return " ".join(unicodedata.normalize("NFC", text).translate(STRAIGHT_QUOTES).split())
