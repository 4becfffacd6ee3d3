"""The ways to group an audit's rows: its `category` column, and context columns of few values."""

import pandas as pd

from mmd3_assets.files.header import name_key
from mmd3_assets.reviews.sources import CATEGORY, CONTEXT, Source
from mmd3_assets.reviews.spelling import folded, loose_key
from mmd3_assets.settings.audit import AuditPolicy, DecisionColumn

MOST_CATEGORIES = 2_000
MOST_CONTEXT_VALUES = 50
_ROLES: tuple[DecisionColumn, ...] = ("audit_slice", "predicted", "reviewed", "text")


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
    used = [policy.score_column]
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
