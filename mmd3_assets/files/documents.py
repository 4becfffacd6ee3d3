"""JSON files that mmd3 writes for users to keep, such as baselines."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from mmd3_assets.errors import InputError
from mmd3_assets.files.problems import MAX_BYTES

FORMAT = 1


class Document(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    format: int = FORMAT

    def as_bytes(self) -> bytes:
        return f"{self.model_dump_json(indent=1)}\n".encode()


class _Head(BaseModel):
    format: int


Kind = TypeVar("Kind", bound=Document)


def read_document(path: Path, kind: type[Kind], what: str) -> Kind:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is far too large to be {what}.")
        text = path.read_text(encoding="utf-8-sig")
        if (found := _Head.model_validate_json(text).format) > FORMAT:
            raise InputError(
                f"{path} has format {found}, and this mmd3 reads up to {FORMAT}. Upgrade mmd3."
            )
        return kind.model_validate_json(text)
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}).") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not {what}: it is not UTF-8 text.") from error
    except ValidationError as error:
        problem = error.errors()[0]
        cause = " ".join(filter(None, (".".join(map(str, problem["loc"])), problem["msg"].lower())))
        raise InputError(f"{path} is not {what}: {cause}.") from None
