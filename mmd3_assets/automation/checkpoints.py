"""The checkpoints in a watched folder, and whether each is whole yet."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from mmd3_assets.errors import WorkError
from mmd3_assets.storage.hashing import fingerprint

# Not a trainer's logs and state, which go on changing beside a finished model.
_MODEL_FILES = ("*.safetensors*", "*config.json", "modules.json", "*.jinja")
_TOKENIZER_FILES = ("tokenizer*", "vocab*", "*.model", "*.tiktoken")
_NUMBERED = re.compile(r"(\D*)(\d+)")


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    stamp: str  # Changes when a file of the model does.
    written: float

    def missing(self) -> str:
        """What it still lacks, or ""."""
        from safetensors import SafetensorError, safe_open

        names = {path.name for path in _files(self.folder, _MODEL_FILES)}
        if not names & {"config.json", "adapter_config.json", "modules.json"}:
            return "it has no config.json"
        if "adapter_config.json" not in names and not _files(self.folder, _TOKENIZER_FILES):
            return "it has no tokenizer"
        if any("-of-" in n for n in names) and not any(n.endswith(".index.json") for n in names):
            return "its shards have no index"
        path = self.folder
        try:
            weights = {name for name in names if name.endswith(".safetensors")}
            for path in _files(self.folder, _MODEL_FILES + _TOKENIZER_FILES):
                content = json.loads(path.read_bytes()) if path.suffix == ".json" else None
                if path.name.endswith(".index.json") and isinstance(content, dict):
                    weights.update(content.get("weight_map", {}).values())
            for path in map(self.folder.joinpath, sorted(weights)):
                safe_open(path, framework="numpy")  # Compares the file's size with its header.
        except (OSError, ValueError, SafetensorError):
            return f"{path.name} is missing or cut short"
        return "" if weights else "it has no weights in safetensors format"


def checkpoints_in(folder: Path) -> list[Checkpoint]:
    """The folder itself and those just inside it that hold a model's files, oldest first."""
    try:
        # Writers keep a checkpoint under a hidden or temporary name until it is whole.
        inner = [p for p in folder.iterdir() if p.is_dir() and not p.name.startswith((".", "tmp"))]
        checkpoints = list(filter(None, map(_checkpoint, [*sorted(inner), folder])))
    except OSError as error:
        raise WorkError(f"{folder} cannot be read ({error.strerror}).") from error
    numbered = {c: match for c in checkpoints if (match := _NUMBERED.fullmatch(c.folder.name))}
    if len(numbered) == len(checkpoints) and len({match[1] for match in numbered.values()}) == 1:
        return sorted(checkpoints, key=lambda c: int(numbered[c][2]))  # A copy has new times.
    return sorted(checkpoints, key=lambda checkpoint: checkpoint.written)


def _checkpoint(folder: Path) -> Checkpoint | None:
    if not _files(folder, ("*.safetensors", "pytorch_model*.bin", "adapter_model.bin")):
        return None
    files = {path.name: path.stat() for path in _files(folder, _MODEL_FILES + _TOKENIZER_FILES)}
    stamp = fingerprint({name: (s.st_size, s.st_mtime_ns) for name, s in files.items()})
    return Checkpoint(folder, stamp, max((s.st_mtime for s in files.values()), default=0))


def _files(folder: Path, patterns: tuple[str, ...]) -> list[Path]:
    matching = {path for pattern in patterns for path in folder.glob(pattern)}
    return sorted(path for path in matching if path.is_file() and not path.name.startswith("."))
