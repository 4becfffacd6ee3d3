"""Decisions and reviews as tables of text under our column names, from a file or a DataFrame."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any, get_args

import pandas as pd
import pyarrow as pa

from mmd3_assets.errors import InputError
from mmd3_assets.files.cells import text_of_column, text_of_values
from mmd3_assets.files.header import Wanted
from mmd3_assets.files.problems import FileProblem
from mmd3_assets.files.reading import Table, file_error, read_table
from mmd3_assets.files.values import text_keys
from mmd3_assets.files.wording import listed, shown
from mmd3_assets.reviews.non_labels import weight_notes
from mmd3_assets.reviews.spelling import label_key
from mmd3_assets.settings.audit import AuditPolicy, DecisionColumn, ReviewColumn

CONTEXT = "context: "  # Starts the name of a column that is only passed on to reviewers.
CATEGORY = "category: "  # Starts the name of a column that groups the rows.
CROSS = " / "  # Between the parts of a slice that several columns make.
_WHERE = "where: "
_NO_PART = "(none)"
_QUEUE_MARKS = ("reason", "predicted", "votes")


@dataclass(frozen=True)
class Source(Table):
    notes: Sequence[str] = ()
    is_numbered: bool = False  # Its ids are its rows' numbers, which another save may change.
    doubts: Sequence[str] = ()  # What keeps it from giving a pass.
    score_name: str = ""  # Where its rows have a `score` and `errored`, and no labels.
    task: str = ""  # Of a log.
    has_repeats: bool = False  # Its clusters are the repeats of one item.
    parts: Sequence[tuple[Path, pd.Index]] = ()  # The files and rows that were joined into it.

    def with_rows(self, rows: pd.DataFrame, **changes: Any) -> "Source":
        return replace(self, rows=rows, **changes)

    def error(self, row: int, cause: str) -> InputError:
        for path, rows in self.parts:
            if row < len(rows):
                return file_error(path, rows[row], cause)
            row -= len(rows)
        return super().error(row, cause)

    @property
    def is_queue(self) -> bool:
        return all(name in self.rows for name in _QUEUE_MARKS)

    def refuse(self, bad: pd.Series, cause: str, values: pd.Series | None = None) -> None:
        """Raise for the first bad row, if there is one."""
        if bad.any():
            row = int(bad.idxmax())
            found = "" if values is None else f", not {shown(values[row])}"
            raise self.error(row, f"{cause}{found}.")


def decision_titles(policy: AuditPolicy) -> dict[str, str]:
    """The user's title for each column that the policy names."""
    named = {str(name): title for name, title in policy.columns.items() if isinstance(title, str)}
    if not isinstance(crossed := policy.columns.get("audit_slice", ""), str):
        named |= {CROSS + title: title for title in crossed}
    named |= {CONTEXT + title: title for title in policy.context_columns}
    named |= {_WHERE + title: title for title in policy.where}
    return named | ({"score": policy.score_column} if policy.score_column else {})


def decisions_source(
    origin: Path | pd.DataFrame, policy: AuditPolicy, *, needs_slices: bool = True
) -> Source:
    usual = {"audit_slice": needs_slices and "audit_slice" not in policy.columns}
    usual["predicted"] = not policy.score_column
    required = {name: name for name, is_needed in usual.items() if is_needed}
    optional = [*get_args(DecisionColumn), "category", "choices"]
    titles = required | decision_titles(policy)
    aliases = {"audit_slice": ["variety"], "choices": ["options"]}
    source = _read(origin, "decisions", titles, optional, aliases, policy.encoding)
    rows, notes = source.rows, weight_notes(source.path, source.titles)
    if is_numbered := isinstance(origin, Path) and "id" not in rows:
        rows["id"] = rows.index.astype("str")
        notes.append(f"{source.path} has no id column, so its row numbers serve as ids.")
    elif isinstance(origin, pd.DataFrame) and "id" not in rows:
        rows["id"] = text_of_series(origin.index.to_flat_index().to_series())
    rows = with_slices(chosen_rows(rows, policy, source.path))
    source.refuse(rows["id"] == "", "the id is empty")
    return source.with_rows(_with_text_keys(rows), notes=notes, is_numbered=is_numbered)


def _with_text_keys(rows: pd.DataFrame) -> pd.DataFrame:
    """A row's choices are part of what it asks."""
    if "text" in rows:
        asked = rows["text"]
        if "choices" in rows:
            asked = (asked + "\n" + rows["choices"]).str.strip().mask(asked == "", "")
        rows = rows.assign(text_key=text_keys(asked))
    return rows.drop(columns="choices", errors="ignore")


def chosen_rows(rows: pd.DataFrame, policy: AuditPolicy, path: Path) -> pd.DataFrame:
    """Those that `where` keeps. The start of a long value will do, if only one has it."""
    for title, wanted in policy.where.items():
        column = rows[_WHERE + title]
        values, key = column.unique().tolist(), label_key(wanted)
        same = [value for value in values if label_key(value) == key]
        begun = [value for value in values if len(value) > 40 and label_key(value).startswith(key)]
        if not same and len(begun) != 1:
            has = listed([*map(shown, values)], 10)
            raise InputError(f"{path}: no row has {shown(wanted)} in {title}, only {has}.")
        rows = rows[column.isin(same or begun)]
    return rows


def with_slices(rows: pd.DataFrame) -> pd.DataFrame:
    if parts := [name for name in rows if name.startswith(CROSS)]:
        rows = rows.assign(audit_slice=_crossed([rows[name] for name in parts])).drop(columns=parts)
    return rows


def reviews_source(
    origin: Path | pd.DataFrame,
    columns: Mapping[ReviewColumn, str] | None = None,
    encoding: str = "",
) -> Source:
    named = {str(name): title for name, title in (columns or {}).items()}
    titles = {"id": "id", "label": "label"} | named
    # A filled-in queue has our names, whatever the team's own files use.
    aliases = {title: [name] for name, title in named.items()}
    optional = [*get_args(ReviewColumn), *_QUEUE_MARKS]
    return _read(origin, "reviews", titles, optional, aliases, encoding)


def columns_of(origin: Path | pd.DataFrame, titles: Sequence[str], encoding: str) -> pd.DataFrame:
    return _read(origin, "", {title: title for title in titles}, [], {}, encoding).rows


def _crossed(parts: list[pd.Series]) -> pd.Series:
    """A row with only some of its parts is still compared."""
    first, *rest = (part.replace("", _NO_PART) for part in parts)
    crossed = reduce(lambda whole, part: whole + CROSS + part, rest, first)
    return crossed.replace(CROSS.join([_NO_PART] * len(parts)), "")


def _read(
    origin: Path | pd.DataFrame,
    frame_name: str,
    titles: Mapping[str, str],
    optional: list[str],
    aliases: Mapping[str, list[str]],
    encoding: str,
) -> Source:
    """`titles` has the user's title for each required column."""
    required = list(dict.fromkeys(titles.values()))
    given = {title for name, title in titles.items() if not name.startswith((CONTEXT, _WHERE))}
    given.discard("category")  # It can name the clusters, and still group the rows.
    others = [name for name in optional if name not in titles and name not in given]
    if isinstance(origin, Path):
        table = read_table(
            origin, required=required, optional=others, aliases=aliases, encoding=encoding
        )
    else:
        table = _frame_table(origin, frame_name, Wanted(required, others, aliases))
    found = {**titles, **{name: name for name in others if name in table.rows}}
    columns = {name: table.rows[title] for name, title in found.items()}
    return Source(table.path, pd.DataFrame(columns, copy=False), table.titles)


def _frame_table(frame: pd.DataFrame, name: str, wanted: Wanted) -> Table:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"{name}: a pandas DataFrame is needed, not {type(frame).__name__}.")
    try:
        places = wanted.positions([str(title) for title in frame.columns])
    except FileProblem as problem:
        raise InputError(f"{name}: {problem.cause.replace('The file', 'It')}") from problem
    rows = pd.DataFrame(
        {title: text_of_series(frame.iloc[:, place]) for title, place in places.items()}
    )
    return Table(Path(name), rows, list(map(str, frame.columns)))


def text_of_series(column: pd.Series) -> pd.Series:
    try:
        cells = text_of_column(pa.array(column, from_pandas=True))
    except (pa.ArrowException, OverflowError, UnicodeEncodeError):  # Values of mixed types.
        cells = text_of_values(column.astype(object).where(column.notna(), None).tolist())
    return pd.Series(pd.array(cells, dtype="str")).str.strip()


def refuse_repeated_ids(source: Source) -> None:
    ids = source.rows["id"]
    repeated = ids.duplicated()
    if repeated.any():
        row = int(repeated.idxmax())
        first = (ids == ids[row]).idxmax()
        raise source.error(
            row, f"the id {shown(ids[row])} is also in row {first}. Each decision needs its own id."
        )
