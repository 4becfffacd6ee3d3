"""Walk the settings' declarations, which are the one source for help on them."""

import json
from collections.abc import Iterator
from typing import Any, get_args, get_origin

from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from mmd3_assets.settings.section import Section


def section_of(annotation: Any) -> type[Section] | None:
    """The section that a field holds, alone or in a list or table."""
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return annotation
    return next(filter(None, map(section_of, get_args(annotation))), None)


def setting_names(section: type[Section]) -> list[str]:
    inner = filter(None, (section_of(field.annotation) for field in section.model_fields.values()))
    return [*section.model_fields, *(name for part in inner for name in setting_names(part))]


def tables(
    section: type[Section], path: str = "", header: str = "", description: str = ""
) -> Iterator[tuple[str, str, dict[str, FieldInfo]]]:
    """Each TOML table's header and description, with its plain settings."""
    fields = section.model_fields
    plain = {name: field for name, field in fields.items() if not section_of(field.annotation)}
    yield header, description, plain
    for name, field in fields.items():
        if inner := section_of(field.annotation):
            origin = get_origin(field.annotation)
            dotted = f"{path}.{name}".lstrip(".") + (".NAME" if origin is dict else "")
            title = f"[[{dotted}]]" if origin in (list, tuple) else f"[{dotted}]"
            yield from tables(inner, dotted, title, field.description or "")


def default_as_toml(field: FieldInfo) -> str:
    """Empty for a setting that is required or unset by default."""
    if field.is_required():
        return ""
    value = field.get_default(call_default_factory=True)
    return "" if value is None else json.dumps(to_jsonable_python(value))
