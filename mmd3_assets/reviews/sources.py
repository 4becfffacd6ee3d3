"""Decisions and reviews as tables of text under our column names, from a file or a DataFrame.

Decisions are grouped by their `category` column, and by context columns of few values.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from mmd3_assets.errors import InputError, MissingColumns
from mmd3_assets.files.cells import name_key
from mmd3_assets.files.fields import Field, text_keys
from mmd3_assets.files.mapper import Origin, Where, text_rows, typed_rows
from mmd3_assets.files.reading import Table, file_error
from mmd3_assets.reviews.labels import folded, label_key, loose_key, weight_notes
from mmd3_assets.settings.policies import AuditPolicy, DecisionColumn, ReviewColumn

CONTEXT = "context: "  # Starts the name of a column that is only passed on to reviewers.
CATEGORY = "category: "  # Starts the name of a column that groups the rows.
CROSS = " / "  # Between the parts of a slice that several columns make.
_NO_PART = "(none)"
_SPEAKERS = ("speaker", "speaker_id", "client_id")  # The last is Common Voice's.
_FLAGS = {"audit_slice": "--slice-column", "predicted": "--predicted-column"}
_QUEUE_MARKS = ("reason", "predicted", "votes")

MOST_CATEGORIES = 2_000
MOST_CONTEXT_VALUES = 50
_ROLES: tuple[DecisionColumn, ...] = ("audit_slice", "predicted", "reviewed", "text")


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
    return named | _measured_titles(policy)


def _measured_titles(policy: AuditPolicy) -> dict[str, str]:
    """The columns that are audited in place of predicted labels."""
    titles = {
        "score": policy.score_column,
        "probability": policy.probability_column,
        "transcript": policy.transcript_column,
        "spoken": policy.spoken_column,
    }
    return {name: title for name, title in titles.items() if title}


def decision_filters(policy: AuditPolicy) -> list[Where]:
    return [Where(title, [value], label_key) for title, value in policy.where.items()]


def decisions_source(origin: Origin, policy: AuditPolicy, *, needs_slices: bool = True) -> Source:
    titles = decision_titles(policy)
    is_slice_named = "audit_slice" in policy.columns
    varieties = ("variety", "accent") if policy.transcript_column else ("variety",)
    fields = [
        Field("audit_slice", varieties, required=needs_slices and not is_slice_named),
        Field("predicted", required=not _measured_titles(policy)),
        Field("id", numbered=True, filled=True),
        *map(Field, ("reviewed", "confidence", "text")),
        Field("cluster", _SPEAKERS if policy.transcript_column else ()),
        Field("pair_id"),
        Field("choices", ("options",)),
        Field("category", shared=True),  # It can name the clusters, and still group the rows.
    ]
    usual = {field.name for field in fields}
    fields += [Field(name, shared=name.startswith(CONTEXT)) for name in titles if name not in usual]
    try:
        table = text_rows(
            origin,
            fields,
            titles=titles,
            where=decision_filters(policy),
            encoding=policy.encoding,
            frame_name="decisions",
        )
    except MissingColumns as error:
        flags = " ".join(f"{_FLAGS[name]} COLUMN" for name in error.names if name in _FLAGS)
        hint = f" Name yours with {flags}, or with columns under [audits.NAME]." if flags else ""
        raise MissingColumns(f"{error}{hint}", error.names) from error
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


def with_categories(source: Source, policy: AuditPolicy) -> Source:
    """The source with a CATEGORY column for each grouping. Under no_text it loses its context."""
    rows = source.rows
    notes = list(source.notes)
    groupings = {}
    if "category" in rows and not is_in_use("category", policy):
        categories = _few_values(rows["category"], MOST_CATEGORIES)
        if categories is None:
            notes.append(
                f"The column category has more than {MOST_CATEGORIES:,} different values, so the "
                "rows are not judged by it."
            )
        else:
            groupings["category"] = categories
    for title in policy.context_columns:
        column = rows[CONTEXT + title]
        is_the_category = "category" in groupings and column.equals(rows["category"])
        if is_the_category or is_in_use(title, policy):
            continue
        categories = _few_values(column, MOST_CONTEXT_VALUES)
        if categories is not None:
            groupings[title] = _numbered(categories) if policy.no_text else categories
    unwanted = ["category"]
    if policy.no_text:
        unwanted += [CONTEXT + title for title in policy.context_columns]
    added = {
        CATEGORY + title: values for title, values in groupings.items() if (values != "").any()
    }
    return source.with_rows(
        rows.drop(columns=unwanted, errors="ignore").assign(**added), notes=notes
    )


def is_in_use(title: str, policy: AuditPolicy) -> bool:
    """Whether this column is the slice or a part of it, a label, the score or the text."""
    used = list(_measured_titles(policy).values())
    for role in _ROLES:
        named = policy.columns.get(role, role)
        used += [named] if isinstance(named, str) else named
    return name_key(title) in map(name_key, used)


def _few_values(column: pd.Series, most: int) -> pd.Series | None:
    """The column with one spelling for each value, or None if it has more than `most` of them."""
    if column.nunique() > 20 * most:  # Far more than stray spellings explain, and slow to fold.
        return None
    values = folded(column)
    return values if len(set(values.unique()) - {""}) <= most else None


def _numbered(column: pd.Series) -> pd.Series:
    """The column with numbers for its values. It is for no_text, as they may quote a message."""
    values = sorted(set(column.unique()) - {""}, key=loose_key)
    names = {value: f"value {number}" for number, value in enumerate(values, 1)}
    return column.map(names | {"": ""}).astype("str")
