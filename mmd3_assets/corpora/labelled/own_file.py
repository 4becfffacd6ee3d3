"""Read a labelled file of the user's own into rows."""

import json
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from mmd3_assets.corpora.labelled.label_faults import label_faults
from mmd3_assets.corpora.labelled.options import MOST_OPTIONS, parse_options, right_options
from mmd3_assets.corpora.labelled.rows import as_rows
from mmd3_assets.corpora.varieties import parse_varieties, variety_key
from mmd3_assets.errors import InputError, MissingColumns
from mmd3_assets.files.fields import Field
from mmd3_assets.files.header import name_key
from mmd3_assets.files.mapper import Where, text_rows, typed_rows
from mmd3_assets.files.reading import Table, file_version
from mmd3_assets.files.wording import listed, shown
from mmd3_assets.progress import LOGGER
from mmd3_assets.reviews.non_labels import scores_among, single_label, weight_notes
from mmd3_assets.reviews.spelling import folded, label_key, loose_key, tidy
from mmd3_assets.settings.corpora import LabelledFile

_MOST_LABELS = 1000
_VARIETY = Field(
    "variety",
    ("locale", "dialect"),
    required=True,
    filled=True,
    most_values=100,
    parser=parse_varieties,
)
_FIELDS = (
    Field("text", required=True, most_characters=200_000),
    Field("label", required=True, most_characters=1000),
    _VARIETY,
    Field("id", ("clip_id",), numbered=True),
    Field("pair_id"),
    Field("cluster"),
    Field("split"),
    Field("category", default="", most_values=200, parser=folded),
    Field("choices", ("options",)),
)
_REQUIRED = [field.name for field in _FIELDS if field.required]
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("valid", "validation", "val", "dev", "development"), "valid"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), "test"),
}
_NO_OPTIONS = f'choices that are no list of 2 to {MOST_OPTIONS}, such as ["a", "b"] or a|b'


class OwnRows(NamedTuple):
    rows: pd.DataFrame
    task: str
    first_place: int | None = None  # Where its labels count the options.


def read_own_file(path: Path, declared: LabelledFile) -> OwnRows:
    return _read(path, declared.model_dump_json(), file_version(path))


@lru_cache(maxsize=4)  # Finding a corpus reads it, and a sensor does that on every tick.
def _read(path: Path, settings: str, _version: tuple[int, ...]) -> OwnRows:
    declared = LabelledFile.model_validate_json(settings)
    table = typed_rows(_chosen_rows(path, declared), _FIELDS)
    given = table.rows
    task = declared.task or ("choose" if "choices" in given else "classify")
    if task == "classify":
        _refuse_many_labels(table)
    labels = given["label"].map(
        {text: single_label(tidy(text)) for text in given["label"].unique()}
    )
    if task == "classify":
        labels = folded(labels, as_truths=True)
    subsets = given["variety"]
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
    return _with_options(rows, table) if task == "choose" else OwnRows(as_rows(rows), task)


def _chosen_rows(path: Path, declared: LabelledFile) -> Table:
    """The rows that `where` keeps, under our column names. A column that is all empty is absent."""
    titles = {str(name): title for name, title in declared.columns.items()}
    of_variety = set(map(name_key, (titles.get("variety", "variety"), *_VARIETY.aliases)))
    where = [
        Where(title, values, variety_key if name_key(title) in of_variety else label_key)
        for title, values in declared.where.items()
    ]
    try:
        table = text_rows(path, _FIELDS, titles=titles, where=where, encoding=declared.encoding)
    except MissingColumns as error:
        flags = " ".join(f"--column {name}=COLUMN" for name in _REQUIRED if name in error.names)
        hint = f" Name yours with {flags}, or with columns under [corpora.NAME]." if flags else ""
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
