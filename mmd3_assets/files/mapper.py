"""The one mapper from a user's file or DataFrame to typed rows, by a list of fields.

`read_rows` does it all. A reader that must see the columns or drop some rows before they are
checked calls its two steps, `text_rows` and `typed_rows`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeAlias, TypeVar

import pandas as pd

from mmd3_assets.errors import InputError
from mmd3_assets.files.cells import (
    FileProblem,
    WantedColumns,
    name_key,
    text_of_index,
    text_of_series,
)
from mmd3_assets.files.fields import Field
from mmd3_assets.files.reading import Table, error_of, read_wanted
from mmd3_assets.files.wording import listed, shown

Origin: TypeAlias = Path | pd.DataFrame
AnyTable = TypeVar("AnyTable", bound=Table)
_LONG_VALUE = 40  # Characters. Nobody should have to type all of a longer one.


class Where(NamedTuple):
    """A filter that keeps the rows with one of these values in a column."""

    title: str
    values: Sequence[str]
    key: Callable[[str], str] = str.casefold  # The same for all spellings of a value.

    def keeps(self, column: pd.Series, path: Path) -> pd.Series:
        """Which rows it keeps. The start of a long value will do, if only one has it."""
        keys = {text: self.key(text) for text in column.unique()}
        long_texts = [text for text in keys if len(text) > _LONG_VALUE]
        kept = []
        for value in self.values:
            wanted = self.key(value)
            same = [text for text, key in keys.items() if key == wanted]
            begun = [text for text in long_texts if keys[text].startswith(wanted)]
            if not same and len(begun) != 1:
                has = listed([shown(text) for text in keys], 10)
                raise InputError(f"{path}: no row has {shown(value)} in {self.title}, only {has}.")
            kept += same or begun
        return column.isin(kept)


def read_rows(
    origin: Origin,
    fields: Sequence[Field],
    *,
    titles: Mapping[str, str] = {},
    where: Sequence[Where] = (),
    encoding: str = "",
) -> Table:
    """Typed rows under the fields' names, indexed by the file's row numbers, or `InputError`."""
    table = text_rows(origin, fields, titles=titles, where=where, encoding=encoding)
    return typed_rows(table, fields)


def text_rows(
    origin: Origin,
    fields: Sequence[Field],
    *,
    titles: Mapping[str, str] = {},
    where: Sequence[Where] = (),
    encoding: str = "",
    frame_name: str = "The DataFrame",
) -> Table:
    """The fields that the table has, as text, in the rows that `where` keeps.

    `titles` has the user's own title for a field, or "" to leave that field out.
    """
    path = origin if isinstance(origin, Path) else Path(frame_name)
    for field in fields:
        if field.required and titles.get(field.name) == "":
            raise InputError(f"{path}: {field.name} needs a column.")
    columns = _columns(fields, titles)
    wanted = _wanted(fields, columns, titles, where)
    if isinstance(origin, Path):
        table = read_wanted(origin, wanted, encoding)
    else:
        table = _frame_table(origin, path, wanted)
    cells = table.rows.rename(columns=name_key)
    for choice in where:
        cells = cells[choice.keeps(cells[name_key(choice.title)], path)]
    keys = {name: name_key(title) for name, title in columns.items()}
    present = {name: cells[key] for name, key in keys.items() if key in cells}
    rows = pd.DataFrame(present, index=cells.index, copy=False)
    for field in fields:
        if field.numbered and field.name not in rows and isinstance(origin, pd.DataFrame):
            rows[field.name] = text_of_index(origin.index)
    return replace(table, rows=rows)


def typed_rows(table: AnyTable, fields: Sequence[Field]) -> AnyTable:
    """The table with each field checked and parsed. Other columns stay as they are."""
    table = replace(table, rows=table.rows.copy(deep=False))
    rows = table.rows
    for field in fields:
        if field.numbered and field.name not in rows:
            rows[field.name] = rows.index.astype("str")
        if field.default is not None:
            given = rows.get(field.name, pd.Series("", rows.index, dtype="str"))
            rows[field.name] = given.mask(given == "", field.default)
        if field.name in rows:
            rows[field.name] = _typed(table, field)
    for field in fields:
        if field.unique and field.name in rows:
            table.require_unique(field.name, field.within)
    return table


def _columns(fields: Sequence[Field], titles: Mapping[str, str]) -> dict[str, str]:
    """The title to look for, by field. A column that the user gave to one is not another's too."""
    taken = {name_key(titles[f.name]) for f in fields if f.name in titles and not f.shared}
    columns = {}
    for field in fields:
        if field.name in titles:
            columns[field.name] = titles[field.name]
        elif field.required or field.shared or name_key(field.name) not in taken:
            columns[field.name] = field.name
    return {name: title for name, title in columns.items() if title}


def _wanted(
    fields: Sequence[Field],
    columns: Mapping[str, str],
    titles: Mapping[str, str],
    where: Sequence[Where],
) -> WantedColumns:
    """The columns to look for, each once, however many fields and filters read it."""
    required: dict[str, str] = {}
    optional: dict[str, str] = {}
    aliases: dict[str, Sequence[str]] = {}
    shared = [choice.title for choice in where]
    for field in fields:
        if field.name not in columns:
            continue
        title = columns[field.name]
        group = required if field.required or field.name in titles else optional
        title = group.setdefault(name_key(title), title)
        if name_key(title) == name_key(field.name):
            aliases[title] = field.aliases
        elif field.keeps_name:
            aliases[title] = [field.name]
        if field.shared:
            shared.append(title)
    for choice in where:
        required.setdefault(name_key(choice.title), choice.title)
    others = [title for key, title in optional.items() if key not in required]
    return WantedColumns(list(required.values()), others, aliases, shared)


def _frame_table(frame: pd.DataFrame, path: Path, wanted: WantedColumns) -> Table:
    """A DataFrame's wanted columns as text. Its rows are numbered from 0, as `iloc` counts them."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"{path}: a pandas DataFrame is needed, not {type(frame).__name__}.")
    titles = [str(title) for title in frame.columns]
    try:
        places = wanted.positions(titles)
    except FileProblem as problem:
        problem.cause = problem.cause.replace("The file", "It")
        raise error_of(path, problem) from problem
    cells = {title: text_of_series(frame.iloc[:, place]) for title, place in places.items()}
    return Table(path, pd.DataFrame(cells), titles)


def _typed(table: Table, field: Field) -> pd.Series:
    name = field.name
    texts = table.rows[name]
    if field.filled:
        table.require_filled([name], field.remedy)
    if field.most_characters is not None:
        limit = f"the limit of {field.most_characters:,} characters"
        table.refuse(texts.str.len() > field.most_characters, f"{name} is longer than {limit}")
    if field.most_values is not None and texts.nunique() > field.most_values:
        raise InputError(
            f"{table.path}: {name} has {texts.nunique():,} different values, and the limit is "
            f"{field.most_values:,}. Is it the right column? {field.remedy}".rstrip()
        )
    return texts if field.parser is None else table.parsed(name, field.parser)
