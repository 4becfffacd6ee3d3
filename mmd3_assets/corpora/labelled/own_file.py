"""Read a labelled file of the user's own into rows."""

import json
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, get_args

import pandas as pd

from mmd3_assets.corpora.labelled.label_faults import label_faults
from mmd3_assets.corpora.labelled.options import MOST_OPTIONS, parse_options, right_options
from mmd3_assets.corpora.labelled.rows import as_rows
from mmd3_assets.corpora.varieties import subset_names, variety_key
from mmd3_assets.errors import InputError, MissingColumns
from mmd3_assets.files.header import name_key
from mmd3_assets.files.reading import Table, file_version, read_table
from mmd3_assets.files.wording import listed, shown
from mmd3_assets.progress import LOGGER
from mmd3_assets.reviews.non_labels import scores_among, single_label, weight_notes
from mmd3_assets.reviews.spelling import folded, label_key, loose_key, tidy
from mmd3_assets.settings.corpora import LabelledColumn, LabelledFile

MOST_VALUES = {"variety": 100, "category": 200, "label": 1000}
MOST_CHARACTERS = {"text": 200_000, "label": 1000}

_REQUIRED = ("text", "label", "variety")
_ALIASES = {"variety": ["locale", "dialect"], "id": ["clip_id"], "choices": ["options"]}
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
    table = _chosen_rows(path, declared)
    given = table.rows
    task = declared.task or ("choose" if "choices" in given else "classify")
    _refuse_oversized(table, task)
    table.require_filled(["variety"])
    labels = given["label"].map(
        {text: single_label(tidy(text)) for text in given["label"].unique()}
    )
    labels = folded(labels, as_truths=True) if task == "classify" else labels
    subsets = given["variety"].map(subset_names(given["variety"].unique()))
    for note in weight_notes(path, table.titles):
        LOGGER.warning("%s", note)
    rows = pd.DataFrame(
        {
            "clip_id": given.get("id", given.index.astype("str")),
            "subset": subsets,
            "split": _splits(table),
            "text": given["text"],
            **{name: given[name] for name in ("cluster", "pair_id") if name in given},
            "category": folded(given["category"]) if "category" in given else "",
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
    """Under our names, and only those that `where` keeps. A column that is all empty is absent."""
    titles = {name: name for name in _REQUIRED} | {str(k): v for k, v in declared.columns.items()}
    taken = {name_key(title) for title in titles.values()}
    titles |= {
        n: n for n in get_args(LabelledColumn) if n not in titles and name_key(n) not in taken
    }
    needed = [titles[name] for name in (*_REQUIRED, *declared.columns) if titles[name]]
    if unnamed := [name for name in _REQUIRED if not titles[name]]:
        raise InputError(f"{path}: {unnamed[0]} needs a column.")
    required = {name_key(title): title for title in (*declared.where, *needed)}
    optional = {name_key(t): t for t in titles.values() if t and name_key(t) not in required}
    try:
        table = read_table(
            path,
            required=[*required.values()],
            optional=[*optional.values()],
            aliases=_ALIASES,
            encoding=declared.encoding,
        )
    except MissingColumns as error:
        lacking = [name for name in _REQUIRED if name in error.names]
        # A column that `where` names is taken, so it was not tried as the variety.
        stand_ins = [title for title in declared.where if name_key(title) in _ALIASES["variety"]]
        if "variety" in lacking and stand_ins and "variety" not in declared.columns:
            columns = declared.columns | {"variety": stand_ins[0]}
            return _chosen_rows(path, declared.model_copy(update={"columns": columns}))
        flags = " ".join(f"--column {name}=COLUMN" for name in lacking)
        hint = flags and f" Name yours with {flags}, or with columns under [corpora.NAME]."
        raise MissingColumns(f"{error}{hint}", error.names) from error
    rows = table.rows.rename(columns=name_key)
    for title, values in declared.where.items():
        column = rows[name_key(title)]
        is_variety = name_key(title) in (name_key(titles["variety"]), *_ALIASES["variety"])
        key = variety_key if is_variety else label_key
        present = {text: key(text) for text in column.unique()}
        for value in values:
            if key(value) not in present.values():
                has = listed([shown(text) for text in present])
                raise InputError(f"{path}: no row has {shown(value)} in {title}, only {has}.")
        rows = rows[column.map(present).isin(set(map(key, values)))]
    found = {name: rows[name_key(t)] for name, t in titles.items() if t and name_key(t) in rows}
    used = {n: column for n, column in found.items() if n in _REQUIRED or (column != "").any()}
    return Table(path, pd.DataFrame(used), table.titles)


def _refuse_oversized(table: Table, task: str) -> None:
    for name, most in MOST_CHARACTERS.items():
        if (too_long := table.rows[name].str.len() > most).any():
            limit = f"the limit of {most:,} characters"
            raise table.error(too_long.idxmax(), f"{name} is longer than {limit}.")
    for name, most in MOST_VALUES.items():
        is_open = name == "label" and task != "classify"
        if name in table.rows and not is_open and (count := table.rows[name].nunique()) > most:
            hint = ' For short answers, set task = "answer" under [corpora.NAME].'
            if name == "label" and scores_among(table.rows[name][:most].tolist()):
                hint = " They look like scores: apply your threshold, and give labels."
            raise InputError(
                f"{table.path}: {name} has {count:,} different values, and the limit is {most:,}. "
                f"Is it the right column?{hint * (name == 'label')}"
            )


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
    """Under the names that the settings give. A name is accepted in place of its value too."""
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
        choices=[json.dumps(own, ensure_ascii=False) for own in options],
        fault=rows["fault"].where([bool(own) for own in options], _NO_OPTIONS),
    )
    return OwnRows(as_rows(rows), "choose", first_place)
