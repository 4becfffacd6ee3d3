"""Dotted names for the fields inside a JSON value."""

from collections.abc import Iterator
from typing import Any

ABSENT: Any = object()


def field_at(value: Any, name: str) -> Any:
    """The value at `doc.variety` or `answers.0`, in any case, or ABSENT. A key may hold dots."""
    if isinstance(value, list):
        value = {str(place): element for place, element in enumerate(value)}
    if not isinstance(value, dict):
        return ABSENT
    if name in value:
        return value[name]
    wanted = name.casefold()
    for key, inner in value.items():
        folded = key.casefold()
        if folded == wanted:
            return inner
        if wanted.startswith(f"{folded}."):
            deeper = field_at(inner, name[len(key) + 1 :])
            if deeper is not ABSENT:
                return deeper
    return ABSENT


def with_fields(record: Any, names: list[str]) -> Any:
    """The record, with those of these nested fields that it has as keys of its own."""
    if not names or not isinstance(record, dict):
        return record
    values = {name: field_at(record, name) for name in names}
    return record | {name: value for name, value in values.items() if value is not ABSENT}


def field_names(record: dict[str, Any], depth: int) -> Iterator[str]:
    for key, value in record.items():
        if isinstance(value, dict) and value and depth > 1:
            yield from (f"{key}.{inner}" for inner in field_names(value, depth - 1))
        else:
            yield key
