"""The base of every group of settings."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo


class Section(BaseModel):
    """Immutable, and strict about names so that a typo cannot pass for a default."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def _beside_settings_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path.cwd())
    return (folder / path.expanduser()).resolve()


SettingsPath = Annotated[Path, AfterValidator(_beside_settings_file)]

# A subset's name is part of partition keys, where "." and "|" separate the other parts.
SubsetName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$")]


def folder_or_name(text: str, info: ValidationInfo) -> str:
    """A path that exists beside the settings file becomes absolute; other text is a name."""
    path = _beside_settings_file(Path(text), info)
    return str(path) if text.startswith((".", "~")) or (text and path.exists()) else text


def _spec_beside_settings_file(spec: str, info: ValidationInfo) -> str:
    kind, colon, source = spec.strip().partition(":")
    return f"{kind}{colon}{folder_or_name(source, info) if kind in ('hf', 'embed') else source}"


ModelSpec = Annotated[str, AfterValidator(_spec_beside_settings_file)]
