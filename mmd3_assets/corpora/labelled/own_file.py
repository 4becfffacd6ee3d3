"""Read a labelled file of the user's own into rows, and find the labels that are none."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from mmd3_assets.corpora.labelled.options import MOST_OPTIONS, parse_options, right_options
from mmd3_assets.corpora.labelled.rows import as_rows
from mmd3_assets.corpora.varieties import parse_varieties, variety_key
from mmd3_assets.errors import InputError, MissingColumns
from mmd3_assets.files.cells import name_key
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


class OwnRows(NamedTuple):
    rows: pd.DataFrame
    task: str
    first_place: int | None = None  # Where its labels count the options.
    has_variety: bool = True  # Otherwise all its rows are the subset ORIGINAL.
    has_ids: bool = True  # Otherwise its row numbers serve.


def read_own_file(path: Path, declared: LabelledFile) -> OwnRows:
    return _read(path, declared.model_dump_json(), file_version(path))


@lru_cache(maxsize=4)  # Finding a corpus reads it, and a sensor does that on every tick.
def _read(path: Path, settings: str, _version: tuple[int, ...]) -> OwnRows:
    declared = LabelledFile.model_validate_json(settings)
    is_free = declared.task == "respond"
    fields = [_GOOD_REPLY if is_free and field is _LABEL else field for field in _FIELDS]
    as_text = _chosen_rows(path, declared, fields)
    table = typed_rows(as_text, fields)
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
    return read._replace(has_variety="variety" in given, has_ids="id" in as_text.rows)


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
