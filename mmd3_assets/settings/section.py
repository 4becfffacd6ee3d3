"""The base of every group of settings, and a walk over their declarations for help on them."""

import codecs
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
)
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from mmd3_assets.errors import InputError
from mmd3_assets.vocabulary import FOLDER_KINDS


class Section(BaseModel):
    """A group of settings: immutable, and strict about names so no typo passes for a default."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


Kind = TypeVar("Kind", bound=Section)


def validated(kind: type[Kind], options: Mapping[str, Any]) -> Kind:
    """A section from the keywords of a call, or `InputError`."""
    try:
        return kind.model_validate(options)
    except ValidationError as error:
        problem = error.errors()[0]
        name = ".".join(part for part in problem["loc"] if isinstance(part, str))
        if problem["type"] == "extra_forbidden":
            known = ", ".join(kind.model_fields)
            raise InputError(f"There is no option {name}. The options are: {known}.") from None
        cause = problem["msg"].removeprefix("Value error, ")
        cause = cause[:1].lower() + cause[1:]
        raise InputError(f"{name} cannot be {problem['input']!r}: {cause}.") from None


def with_options(section: Kind, options: Mapping[str, Any]) -> Kind:
    return validated(type(section), {**section.model_dump(), **options})


def beside_settings_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path.cwd())
    return (folder / path.expanduser()).resolve()


SettingsPath = Annotated[Path, AfterValidator(beside_settings_file)]

# A subset's name is part of partition keys, where "." and "|" separate the other parts.
SubsetName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$")]


def _as_cell(value: object) -> object:
    return json.dumps(value) if isinstance(value, int | float) else value


# A value in a table, which TOML lets one write as 1 or true.
LabelText = Annotated[str, BeforeValidator(_as_cell), Field(min_length=1)]


def encoding_named(name: str) -> str:
    """Python's own name for a text encoding: `Windows-1252` is `cp1252`. No name stays none."""
    if not name:
        return ""
    try:
        codecs.BOM_UTF32_LE.decode(name, "replace")  # Python also has codecs that give no text.
    except (LookupError, ValueError):
        raise ValueError(
            f"there is no encoding {name!r}; give a name such as cp1252, shift_jis or utf-16-le"
        ) from None
    return codecs.lookup(name).name.removesuffix("-sig")


EncodingName = Annotated[str, AfterValidator(encoding_named)]


def folder_or_name(text: str, info: ValidationInfo) -> str:
    """A path that exists beside the settings file becomes absolute; other text is a name."""
    path = beside_settings_file(Path(text), info)
    return str(path) if text.startswith((".", "~")) or (text and path.exists()) else text


def _spec_beside_settings_file(spec: str, info: ValidationInfo) -> str:
    kind, colon, source = spec.strip().partition(":")
    if kind in FOLDER_KINDS:
        source = folder_or_name(source, info)
    return f"{kind}{colon}{source}"


ModelSpec = Annotated[str, AfterValidator(_spec_beside_settings_file)]


def section_of(annotation: Any) -> type[Section] | None:
    """The section that a field holds, alone or in a list or table."""
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return annotation
    return next(filter(None, map(section_of, get_args(annotation))), None)


def tables(
    section: type[Section], path: str = "", header: str = "", description: str = ""
) -> Iterator[tuple[str, str, dict[str, FieldInfo]]]:
    """Each TOML table's header and description, with its plain settings."""
    fields = section.model_fields
    plain = {name: field for name, field in fields.items() if not section_of(field.annotation)}
    yield header, description, plain
    for name, field in fields.items():
        inner = section_of(field.annotation)
        if inner:
            origin = get_origin(field.annotation)
            dotted = f"{path}.{name}".lstrip(".") + (".NAME" if origin is dict else "")
            title = f"[[{dotted}]]" if origin in (list, tuple) else f"[{dotted}]"
            yield from tables(inner, dotted, title, field.description or "")


def default_as_toml(field: FieldInfo) -> str:
    """A setting's default as TOML. Empty for one that is required or unset by default."""
    if field.is_required():
        return ""
    value = field.get_default(call_default_factory=True)
    return "" if value is None else json.dumps(to_jsonable_python(value))
