"""JSON files that mmd3 writes for users to keep, such as baselines."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from mmd3_assets.errors import InputError
from mmd3_assets.files.cells import FileProblem, check_size
from mmd3_assets.files.encoding import as_utf8

FORMAT = 1


class Document(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    format: int = FORMAT

    def as_bytes(self) -> bytes:
        return f"{self.model_dump_json(indent=1)}\n".encode()


Kind = TypeVar("Kind", bound=Document)


def read_document(path: Path, kind: type[Kind], what: str) -> Kind:
    try:
        check_size(path.stat().st_size)
        text = as_utf8(path.read_bytes())
        version = Document.model_validate_json(text, extra="ignore").format
        if version > FORMAT:
            raise InputError(f"{path} has format {version}, and this mmd3 is older. Upgrade mmd3.")
        return kind.model_validate_json(text)
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}).") from error
    except FileProblem as problem:
        raise InputError(f"{path} is not {what}: {problem.cause}") from problem
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        cause = f"{place} {first['msg'].lower()}".lstrip()
        raise InputError(f"{path} is not {what}: {cause}.") from None
