"""What a model is tuned on, and the PEFT folders in the store that are named by it."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from mmd3_assets.errors import WorkError
from mmd3_assets.models.asking import Request
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.settings.models import Hardware
from mmd3_assets.storage import Store
from mmd3_assets.storage.atomic import AnyPath, content_of, write_atomically
from mmd3_assets.storage.hashing import file_digest, fingerprint
from mmd3_assets.storage.records import as_object

Example = tuple[Request, str]  # What is asked, and the answer to learn.
CONFIG = "adapter_config.json"
WEIGHTS = "adapter_model.safetensors"
RECORD = "mmd3_training.json"
LEARNT = "mmd3_learnt.digests"  # JSON, under a suffix that is no part of a folder's revision.
ELSEWHERE = "adapter_keys"  # Records that lead from a key to a folder with another name.

_TRAINING = 1  # Raise it when a change to training should replace stored adapters.


class CannotTune(WorkError):
    """This model cannot be tuned on this data, however often it is tried."""


class Tie(NamedTuple):
    """How an example finds its counterpart in the reference: by pair, or else by target."""

    is_reference: bool
    pair: str
    target: str  # Empty where a shared target says nothing about the texts.


@dataclass(frozen=True)
class TrainingData:
    train: Sequence[Example]
    valid: Sequence[Example] = ()  # They only choose the epoch.
    ties: Sequence[Tie] = ()  # One for each of `train`, where the recipe pulls.

    @cached_property
    def fingerprint(self) -> str:
        # Without the choices, which training never sees: tasks with one prompt share an adapter.
        return fingerprint(
            [(request.messages, request.prompt, answer) for request, answer in self.train],
            [(request.messages, request.prompt, answer) for request, answer in self.valid],
            *self.ties,
        )


def adapter_key(version: ModelVersion, hardware: Hardware, data_fingerprint: str) -> str:
    protocol = version.protocol.model_dump(
        mode="json", include={"quantisation", "tuning"}, exclude_defaults=True
    )
    base = version.source, version.revision
    return fingerprint(base, protocol, hardware.dtype, data_fingerprint, _TRAINING)


@dataclass(frozen=True)
class StoredAdapter:
    store: Store
    key: str

    @classmethod
    def for_key(cls, store: Store, key: str) -> "StoredAdapter":
        """The adapter that a key from `adapter_key` stands for, trained or not."""
        elsewhere = store.records(ELSEWHERE).get(key)
        return cls(store, elsewhere["key"] if elsewhere else key)

    @property
    def folder(self) -> AnyPath:
        return self.store.file("adapters", self.key)

    @property
    def checkpoint(self) -> AnyPath:
        return self.store.file("checkpoints", f"{self.key}.safetensors")

    def record(self) -> dict[str, Any] | None:
        """The record of its training, or None until the adapter is whole."""
        try:
            record: dict[str, Any] = json.loads((self.folder / RECORD).read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        return record if all((self.folder / name).exists() for name in record["files"]) else None

    def damaged_files(self) -> list[AnyPath]:
        content = content_of(self.folder / RECORD)
        if content is None:
            return []
        record = as_object(content)
        if record is None:
            return [self.folder / RECORD]
        return [
            self.folder / name
            for name, digest in record["files"].items()
            if hashlib.sha256(content_of(self.folder / name) or b"").hexdigest() != digest
        ]

    def save(self, files: Mapping[str, bytes], record: Mapping[str, Any]) -> dict[str, Any]:
        for name, content in files.items():
            write_atomically(self.folder / name, content)
        digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        whole = {**record, "files": digests}
        write_atomically(self.folder / RECORD, json.dumps(whole, indent=1).encode())
        self.checkpoint.unlink(missing_ok=True)
        return whole

    def note_learnt(self, digests: Mapping[str, Sequence[str]]) -> None:
        """Write into the folder which items the adapter learnt, and must not be judged on."""
        if as_object(content_of(self.folder / LEARNT)) is None:
            write_atomically(self.folder / LEARNT, json.dumps(digests).encode())

    def fetch(self, digests: Mapping[str, str], cache: Path) -> Path:
        """A local folder that holds exactly these files: the store's own, or a copy in `cache`."""
        stored = self.folder
        local = stored if isinstance(stored, Path) else cache / self.key
        for name, digest in digests.items():
            if not _holds(local / name, digest) and local != stored and (stored / name).exists():
                write_atomically(local / name, (stored / name).read_bytes())
            if not _holds(local / name, digest):
                (stored / RECORD).unlink(missing_ok=True)
                raise WorkError(
                    f"{stored / name} is not as training left it. Run again to train it anew."
                )
        return local


def _holds(path: Path, digest: str) -> bool:
    return path.is_file() and file_digest(path) == digest
