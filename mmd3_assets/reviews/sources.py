"""Decisions and reviews as tables of text under our column names, from a file or a DataFrame."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from mmd3_assets.errors import InputError
from mmd3_assets.files.fields import Field
from mmd3_assets.files.mapper import Origin, Where, text_rows, typed_rows
from mmd3_assets.files.reading import Table, file_error
from mmd3_assets.files.values import text_keys
from mmd3_assets.reviews.non_labels import weight_notes
from mmd3_assets.reviews.spelling import label_key
from mmd3_assets.settings.audit import AuditPolicy, ReviewColumn

CONTEXT = "context: "  # Starts the name of a column that is only passed on to reviewers.
CATEGORY = "category: "  # Starts the name of a column that groups the rows.
CROSS = " / "  # Between the parts of a slice that several columns make.
_NO_PART = "(none)"
_QUEUE_MARKS = ("reason", "predicted", "votes")


@dataclass(frozen=True)
class Source(Table):
    """A table of decisions or reviews, with what reading it showed."""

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


def decision_titles(policy: AuditPolicy) -> dict[str, str]:
    """The user's title for each column that the policy names."""
    named = {str(name): title for name, title in policy.columns.items() if isinstance(title, str)}
    crossed = policy.columns.get("audit_slice", "")
    if not isinstance(crossed, str):
        named |= {CROSS + title: title for title in crossed}
    named |= {CONTEXT + title: title for title in policy.context_columns}
    if policy.score_column:
        named["score"] = policy.score_column
    return named


def decision_filters(policy: AuditPolicy) -> list[Where]:
    return [Where(title, [value], label_key) for title, value in policy.where.items()]


def decisions_source(origin: Origin, policy: AuditPolicy, *, needs_slices: bool = True) -> Source:
    titles = decision_titles(policy)
    is_slice_named = "audit_slice" in policy.columns
    fields = [
        Field("audit_slice", ("variety",), required=needs_slices and not is_slice_named),
        Field("predicted", required=not policy.score_column),
        Field("id", numbered=True, filled=True),
        *map(Field, ("reviewed", "confidence", "text", "cluster", "pair_id")),
        Field("choices", ("options",)),
        Field("category", shared=True),  # It can name the clusters, and still group the rows.
    ]
    usual = {field.name for field in fields}
    fields += [Field(name, shared=name.startswith(CONTEXT)) for name in titles if name not in usual]
    table = text_rows(
        origin,
        fields,
        titles=titles,
        where=decision_filters(policy),
        encoding=policy.encoding,
        frame_name="decisions",
    )
    notes = weight_notes(table.path, table.titles)
    is_numbered = "id" not in table.rows
    if is_numbered:
        notes.append(f"{table.path} has no id column, so its row numbers serve as ids.")
    rows = _with_text_keys(with_slices(typed_rows(table, fields).rows))
    return Source(table.path, rows, table.titles, notes, is_numbered)


def reviews_source(
    origin: Origin, columns: Mapping[ReviewColumn, str] | None = None, encoding: str = ""
) -> Source:
    # A filled-in queue has our names, whatever the team's own files use.
    fields = [
        Field(name, required=name in ("id", "label"), keeps_name=True)
        for name in (*get_args(ReviewColumn), *_QUEUE_MARKS)
    ]
    titles = {str(name): title for name, title in (columns or {}).items()}
    table = text_rows(origin, fields, titles=titles, encoding=encoding, frame_name="reviews")
    return Source(table.path, table.rows, table.titles)


def with_slices(rows: pd.DataFrame) -> pd.DataFrame:
    parts = [name for name in rows if name.startswith(CROSS)]
    if parts:
        rows = rows.assign(audit_slice=_crossed([rows[name] for name in parts])).drop(columns=parts)
    return rows


def _crossed(parts: list[pd.Series]) -> pd.Series:
    """The slices that several columns make. A row with only some of its parts is still compared."""
    first, *rest = (part.replace("", _NO_PART) for part in parts)
    crossed = reduce(lambda whole, part: whole + CROSS + part, rest, first)
    return crossed.replace(CROSS.join([_NO_PART] * len(parts)), "")


def _with_text_keys(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows with a `text_key` for what each asks, of which its choices are a part."""
    if "text" in rows:
        asked = rows["text"]
        if "choices" in rows:
            asked = (asked + "\n" + rows["choices"]).str.strip().mask(asked == "", "")
        rows = rows.assign(text_key=text_keys(asked))
    return rows.drop(columns="choices", errors="ignore")
