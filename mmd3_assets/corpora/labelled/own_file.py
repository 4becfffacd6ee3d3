"""Read a labelled file of the user's own into rows.

That includes the `choices` column as people fill it, which option a label names, and the labels
that are none.
"""

import ast
import json
import re
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from string import ascii_uppercase
from typing import NamedTuple

import pandas as pd

from mmd3_assets.corpora.labelled.rows import as_rows
from mmd3_assets.corpora.varieties import parse_varieties, variety_key
from mmd3_assets.errors import InputError, MissingColumns
from mmd3_assets.files.cells import cell_text, name_key
from mmd3_assets.files.fields import Field
from mmd3_assets.files.mapper import Where, text_rows, typed_rows
from mmd3_assets.files.reading import Table, file_version
from mmd3_assets.files.wording import listed, shown
from mmd3_assets.process.progress import LOGGER
from mmd3_assets.reviews.labels import (
    MAY_MEAN_MISSING,
    WRITTEN_FOR_MISSING,
    folded,
    label_key,
    lists_among,
    look_recoded,
    loose_key,
    scores_among,
    single_label,
    tidy,
    weight_notes,
)
from mmd3_assets.settings.corpora import LabelledFile
from mmd3_assets.tasks.chats import checked_chats
from mmd3_assets.vocabulary import ORIGINAL

MOST_OPTIONS = 200

Options = list[str]
LabelReading = Callable[[str, Options], int | None]  # Where a label points among its options.

_SEPARATORS = ("\n", "|", ";")
_MARKED = re.compile(r"\(?([A-Za-z])[.):] (.+)")
_LONGEST_CELL = 100_000

_MOST_LABELS = 1000
_VARIETY = Field(
    "variety",
    ("locale", "dialect"),
    required=True,  # Where the file has it, so that it is found first and by any of its names.
    filled=True,
    most_values=100,
    parser=parse_varieties,
)
_LABEL = Field("label", required=True, most_characters=1000)
_GOOD_REPLY = Field("label", default="", most_characters=200_000)
_FIELDS = (
    Field("text", ("messages",), required=True, most_characters=200_000),
    _LABEL,
    _VARIETY,
    Field("id", ("clip_id",), numbered=True),
    Field("pair_id"),
    Field("cluster"),
    Field("split"),
    Field("category", default="", most_values=200, parser=folded),
    Field("choices", ("options",)),
)
_REQUIRED = ("text", "label")
_OR_RESPOND = (
    'For free replies, which need no label, add --task respond, or task = "respond" under '
    "[corpora.NAME]."
)
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("valid", "validation", "val", "dev", "development"), "valid"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), "test"),
}
_NO_OPTIONS = f'choices that are no list of 2 to {MOST_OPTIONS}, such as ["a", "b"] or a|b'

_OR_DECLARE = "or list it under labels in [corpora.NAME]"
_MISSING = f"a marker for a missing value as its label (remove the row, {_OR_DECLARE})"
_SCORE = f"a score in place of a label (apply your threshold, {_OR_DECLARE})"
_SEVERAL = "a list in place of one label"
_RECODED = f"a label of another coding than the other varieties' (rename it, {_OR_DECLARE})"
_LIST_OF_TEXTS = re.compile(r"""\[["'].*["']\]""")


class AnswerKey(NamedTuple):
    targets: list[str]  # Each option's text, or the label as it was where it names none.
    first_place: int | None  # 0 or 1, where the labels count the options.


def parse_options(cell: str) -> Options:
    """The options in a `choices` cell. Empty unless it holds two or more, none of them blank."""
    if len(cell) > _LONGEST_CELL:
        return []
    parts = _listed(cell) if cell.startswith(("[", "{")) and cell.endswith(("]", "}")) else None
    if parts is None:
        separator = next((mark for mark in _SEPARATORS if mark in cell), "\n")
        # A blank between two bars is a missing option, and dropping it would shift the letters.
        pieces = cell.removesuffix(separator).split(separator)
        parts = [part for part in pieces if part.strip() or separator != "\n"]
    options = [tidy(cell_text(part)) for part in parts]
    marks = list(filter(None, map(_MARKED.fullmatch, options)))
    if "".join(mark[1] for mark in marks).upper() == ascii_uppercase[: len(options)]:
        options = [mark[2] for mark in marks]
    return options if 2 <= len(options) <= MOST_OPTIONS and all(options) else []


def right_options(labels: Sequence[str], options: Sequence[Options]) -> AnswerKey:
    """The option that each label names, by the one reading that best fits the whole file.

    Raises ValueError where the labels could count from 0 or from 1.
    """
    rows = list(zip(labels, options, strict=True))
    readings: list[LabelReading] = [_by_text, _by_letter, _counted_from(0), _counted_from(1)]
    places = [[reading(*row) for row in rows] for reading in readings]
    fits = [sum(place is not None for place in of_reading) for of_reading in places]
    best = fits.index(max(fits))
    if best == 2 and fits[2] == fits[3]:
        raise ValueError(
            "its labels are numbers that could count the choices from 0 or from 1. "
            "Give each label as the option's letter or text."
        )
    chosen = zip(rows, places[best], strict=True)
    targets = [label if place is None else offered[place] for (label, offered), place in chosen]
    return AnswerKey(targets, best - 2 if best >= 2 else None)


def by_place(answers: Sequence[str], options: Sequence[Options], first: int) -> list[str]:
    """Answers as their options' texts, if all of them are places and not all are options."""
    rows = list(zip(answers, options, strict=True))
    places = [_counted_from(first)(*row) for row in rows]
    are_places = all(at is not None or not said for at, said in zip(places, answers, strict=True))
    if not are_places or all(said in offered or not said for said, offered in rows):
        return list(answers)
    return ["" if at is None else offered[at] for at, offered in zip(places, options, strict=True)]


def _listed(cell: str) -> list[object] | None:
    """The list in a cell, as JSON or as Python prints it. Neither is run."""
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            with warnings.catch_warnings(action="ignore"):
                value = parse(cell)
            if isinstance(value, dict) and not isinstance(value.get("text"), list):
                return [value[key] for key in sorted(value, key=lambda k: (len(str(k)), str(k)))]
            value = value["text"] if isinstance(value, dict) else value
            is_flat = isinstance(value, list) and not any(isinstance(v, list | dict) for v in value)
            return value if is_flat else []
    return None


def _by_text(label: str, options: Options) -> int | None:
    if label in options:
        return options.index(label)
    marked = _MARKED.fullmatch(label)
    if marked and marked[2] in options:
        return options.index(marked[2])
    alike = [at for at, option in enumerate(options) if label_key(option) == label_key(label)]
    return alike[0] if len(alike) == 1 else None


def _by_letter(label: str, options: Options) -> int | None:
    letter = label.strip("().").upper()
    place = ascii_uppercase.find(letter, 0, len(options)) if len(letter) == 1 else -1
    return None if place < 0 else place


def _counted_from(first: int) -> LabelReading:
    def place(label: str, options: Options) -> int | None:
        digits = label_key(label)
        at = int(digits) - first if re.fullmatch("[0-9]{1,3}", digits) else -1
        return at if 0 <= at < len(options) else None

    return place


class OwnRows(NamedTuple):
    rows: pd.DataFrame
    task: str
    first_place: int | None = None  # Where its labels count the options.
    has_variety: bool = True  # Otherwise all its rows are the subset ORIGINAL.


def read_own_file(path: Path, declared: LabelledFile) -> OwnRows:
    return _read(path, declared.model_dump_json(), file_version(path))


@lru_cache(maxsize=4)  # Finding a corpus reads it, and a sensor does that on every tick.
def _read(path: Path, settings: str, _version: tuple[int, ...]) -> OwnRows:
    declared = LabelledFile.model_validate_json(settings)
    is_free = declared.task == "respond"
    fields = [_GOOD_REPLY if is_free and field is _LABEL else field for field in _FIELDS]
    table = typed_rows(_chosen_rows(path, declared, fields), fields)
    given = table.rows
    title = declared.columns.get("text", "text" if "text" in map(name_key, table.titles) else "")
    table.parsed("text", partial(checked_chats, has_chats=name_key(title) in ("", "messages")))
    task = declared.task or ("choose" if "choices" in given else "classify")
    if not is_free and len(given) and (given["label"] == "").all():
        raise InputError(f"{path}: no row has a label. {_OR_RESPOND}")
    if task == "classify":
        _refuse_many_labels(table)
    as_label = _good_reply if is_free else lambda text: single_label(tidy(text))
    labels = given["label"].map({text: as_label(text) for text in given["label"].unique()})
    if task == "classify":
        labels = folded(labels, as_truths=True)
    subsets = given.get("variety", pd.Series(ORIGINAL, given.index, dtype="str"))
    for note in weight_notes(path, table.titles):
        LOGGER.warning("%s", note)
    rows = pd.DataFrame(
        {
            "clip_id": given["id"],
            "subset": subsets,
            "split": _splits(table),
            "text": given["text"],
            **{name: given[name] for name in ("cluster", "pair_id") if name in given},
            "category": given["category"],
            "file": path.name,
            "row": given.index,
            "target": named(labels, declared.labels),
            "fault": label_faults(
                labels, subsets, task, {*declared.labels, *declared.labels.values()}
            ),
        }
    )
    read = _with_options(rows, table) if task == "choose" else OwnRows(as_rows(rows), task)
    return read._replace(has_variety="variety" in given)


def _good_reply(text: str) -> str:
    return "" if text.casefold() in MAY_MEAN_MISSING else text


def _chosen_rows(path: Path, declared: LabelledFile, fields: Sequence[Field]) -> Table:
    """The rows that `where` keeps, under our column names. A column that is all empty is absent."""
    titles = {str(name): title for name, title in declared.columns.items()}
    of_variety = set(map(name_key, (titles.get("variety", "variety"), *_VARIETY.aliases)))
    where = [
        Where(title, values, variety_key if name_key(title) in of_variety else label_key)
        for title, values in declared.where.items()
    ]
    read = partial(text_rows, path, titles=titles, where=where, encoding=declared.encoding)
    but_variety = [field for field in fields if field is not _VARIETY]
    try:
        try:
            table = read(but_variety if titles.get("variety") == "" else fields)
        except MissingColumns as error:
            if "variety" not in error.names or "variety" in titles:
                raise
            table = read(but_variety)
    except MissingColumns as error:
        flags = " ".join(f"--column {name}=COLUMN" for name in _REQUIRED if name in error.names)
        hint = f" Name yours with {flags}, or with columns under [corpora.NAME]." if flags else ""
        if "label" in error.names:
            hint += f" {_OR_RESPOND}"
        raise MissingColumns(f"{error}{hint}", error.names) from error
    used = [name for name in table.rows if name in _REQUIRED or (table.rows[name] != "").any()]
    return Table(path, table.rows[used], table.titles)


def _refuse_many_labels(table: Table) -> None:
    remedy = 'For short answers, set task = "answer" under [corpora.NAME].'
    if scores_among(table.rows["label"][:_MOST_LABELS].tolist()):
        remedy = "They look like scores: apply your threshold, and give labels."
    typed_rows(table, [Field("label", most_values=_MOST_LABELS, remedy=remedy)])


def _splits(table: Table) -> pd.Series | str:
    if "split" not in table.rows:
        return "test"
    given = table.rows["split"]
    splits = given.str.lower().map(_SPLITS).fillna(given)
    if not (splits == "test").any():
        raise InputError(
            f"{table.path}: no row is in the test split, only in "
            f"{listed([shown(name) for name in given.unique()])}. To test on every row, leave the "
            'column out with --column split= or columns = { split = "" }.'
        )
    return splits


def named(labels: pd.Series, names: Mapping[str, str]) -> pd.Series:
    """The labels under the names that the settings give. A name can stand for its value too."""
    by_key = {loose_key(name): tidy(name) for name in names.values()}
    by_key |= {loose_key(value): tidy(name) for value, name in names.items()}
    return labels.map({text: by_key.get(loose_key(text), text) for text in labels.unique()})


def _with_options(rows: pd.DataFrame, table: Table) -> OwnRows:
    if "choices" not in table.rows:
        raise InputError(f"{table.path}: the task is choose, and no row has choices.")
    parsed = {cell: parse_options(cell) for cell in table.rows["choices"].unique()}
    options = [parsed[cell] for cell in table.rows["choices"]]
    try:
        targets, first_place = right_options(rows["target"].tolist(), options)
    except ValueError as error:
        raise InputError(f"{table.path}: {error}") from error
    rows = rows.assign(
        target=targets,
        choices=[json.dumps(offered, ensure_ascii=False) for offered in options],
        fault=rows["fault"].where([bool(offered) for offered in options], _NO_OPTIONS),
    )
    return OwnRows(as_rows(rows), "choose", first_place)


def label_faults(
    labels: pd.Series, subsets: pd.Series, task: str, declared: Iterable[str]
) -> pd.Series:
    """For each row, why its label is none, or nothing. A `declared` label always is one."""
    keys = labels.map({text: label_key(text) for text in labels.unique()})
    present = set(keys.unique()) - {""}
    lists = () if task == "respond" else filter(_LIST_OF_TEXTS.fullmatch, present)
    faults = dict.fromkeys(lists, _SEVERAL)
    if task == "answer":  # A question may well have "null", "Na" or a fraction as its answer.
        markers = {key for key in WRITTEN_FOR_MISSING if key[0] in "#<"} | {"nan"}
        if (labels == "NA").any():
            markers.add("na")
        faults |= dict.fromkeys(markers, _MISSING)
    if task == "classify":
        uses = [
            of_variety[of_variety != ""].value_counts().to_dict()
            for _, of_variety in keys.groupby(subsets, sort=False)
        ]
        shared = present.intersection(*uses)
        largest = max(uses, key=lambda counts: sum(counts.values()))
        for counts in uses:
            if shared and look_recoded(counts, largest):
                faults |= dict.fromkeys(counts.keys() - largest.keys(), _RECODED)
        faults |= dict.fromkeys(WRITTEN_FOR_MISSING | (MAY_MEAN_MISSING - shared), _MISSING)
        faults |= dict.fromkeys(scores_among(present), _SCORE)
        faults |= dict.fromkeys(lists_among(present), _SEVERAL)
    known = set(map(label_key, declared))
    return keys.map({key: "" if key in known else faults.get(key, "") for key in keys.unique()})
