"""Pin a model to the files that it has now."""

import json
import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from mmd3_assets.errors import InputError, WorkError
from mmd3_assets.storage.atomic import write_atomically
from mmd3_assets.storage.hashing import file_digest, fingerprint

_VOCABULARY_SUFFIXES = {".txt", ".model", ".tiktoken", ".spm", ".codes", ".tokenizer"}
_MODEL_SUFFIXES = {".safetensors", ".json", ".jinja", *_VOCABULARY_SUFFIXES}
_BY_PRODUCTS = re.compile(r"(_results|trainer_state|requirements|license|notice)\.\w+$", re.I)
_EMBEDDING_MODULE = re.compile(r"\d+_\w+")  # Such as 1_Pooling.
_REMEMBERED_BYTES = 16 * 2**20
_TIMEOUT_SECONDS = 20


def resolve_revision(source: str, revision: str = "", registered: str = "") -> str:
    """A hub model's commit or a folder's digest. Offline it is `registered`, else the cached."""
    if is_folder(source):
        digest = folder_digest(Path(source))
        if revision and revision != digest:
            raise InputError(f"{source} is a folder, so it has no revision {revision!r} to pick.")
        return digest
    try:
        return _hub_commit(source, revision)
    except WorkError:
        # The cache's refs/main is only as new as another program's last download by name.
        if registered and revision in ("", "main"):
            return registered
        cached = _cached_snapshot(source, revision)
        if cached:
            return cached.name
        raise


def content_fingerprint(source: str, revision: str = "") -> str:
    """A digest of the weights, tokenizer and config, whatever the commit. Downloads nothing."""
    if is_folder(source):
        return folder_digest(Path(source))
    from huggingface_hub import HfApi
    from huggingface_hub.hf_api import RepoFile

    with _hub_errors(source, revision):
        entries = HfApi().list_repo_tree(source, revision=revision or None, recursive=True)
        blobs = {entry.path: entry.blob_id for entry in entries if isinstance(entry, RepoFile)}
    return fingerprint({name: blob for name, blob in blobs.items() if _is_model_file(name)})


def model_folder(source: str, revision: str = "", *, weights: bool = True) -> Path:
    """The pinned files on this machine, downloaded if need be."""
    if is_folder(source):
        return pinned_folder(Path(source), revision)
    from huggingface_hub import HfApi, get_cached_repo_tree, snapshot_download
    from huggingface_hub.errors import CachedRepoTreeNotFoundError

    def is_wanted(name: str) -> bool:
        return _is_model_file(name) and (weights or not name.endswith(".safetensors"))

    cached = _cached_snapshot(source, revision)
    with suppress(CachedRepoTreeNotFoundError):
        if cached:
            listed = (file.path for file in get_cached_repo_tree(source, revision=cached.name))
            if all((cached / name).exists() for name in listed if is_wanted(name)):
                return cached
    try:
        with _hub_errors(source, revision):
            names = HfApi().list_repo_files(source, revision=revision or None)
            wanted = [name for name in names if is_wanted(name)]
            _require_weights(source, names)
            return Path(snapshot_download(source, revision=revision or None, allow_patterns=wanted))
    except WorkError:
        if cached:
            return cached  # Another program filled the cache, with the files that it needed.
        raise


def config_file(source: str, revision: str) -> Path | None:
    """A model's config.json, without its weights. A cached commit needs no network."""
    if is_folder(source):
        return next(Path(source).glob("config.json"), None)
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError

    with _hub_errors(source, revision), suppress(RemoteEntryNotFoundError):
        return Path(hf_hub_download(source, "config.json", revision=revision))
    return None


def is_folder(source: str) -> bool:
    return Path(source).is_absolute()


def pinned_folder(folder: Path, digest: str) -> Path:
    if digest and folder_digest(folder) != digest:
        raise InputError(
            f"The files in {folder} have changed since the model was registered. "
            "Register it again with `mmd3 models add`; the earlier results are kept."
        )
    return folder


def folder_digest(folder: Path) -> str:
    """A digest of the weights, tokenizer and config of a model or a PEFT adapter."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    try:
        paths = [*folder.glob("*"), *folder.glob("[0-9]*_*/*")]
        files = {path.relative_to(folder).as_posix(): path for path in paths if path.is_file()}
        _require_weights(str(folder), files)
        return fingerprint({n: _digest(path) for n, path in files.items() if _is_model_file(n)})
    except OSError as error:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}.") from error


def _is_model_file(name: str) -> bool:
    path = PurePosixPath(name)
    return (
        (len(path.parts) == 1 or bool(_EMBEDDING_MODULE.fullmatch(path.parts[0])))
        and path.suffix in _MODEL_SUFFIXES
        and not path.name.startswith((".", "consolidated"))  # A second copy, for another runtime.
        and not _BY_PRODUCTS.search(path.name)
    )


def _require_weights(source: str, names: Collection[str]) -> None:
    paths = [PurePosixPath(name) for name in names]
    safe = {p.parent for p in paths if p.suffix == ".safetensors" and _is_model_file(str(p))}
    pickled = {p.parent for p in paths if p.name == "pytorch_model.bin"}
    if not safe or any(_EMBEDDING_MODULE.fullmatch(str(folder)) for folder in pickled - safe):
        raise InputError(
            f"{source} has no weights in safetensors format. mmd3 reads no other, since a "
            ".bin or .pt file can run code; `save_pretrained` in transformers converts them."
        )
    if not {"config.json", "adapter_config.json", "modules.json"} & set(names):
        raise InputError(f"{source} has weights but no config.json.")


def _digest(path: Path) -> str:
    """A file's digest. A large file is read again only when its size or its times change."""
    status = path.stat()
    if status.st_size < _REMEMBERED_BYTES:
        return file_digest(path)
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    note = cache / "mmd3" / "digests" / f"{fingerprint(str(path.resolve()))}.json"
    stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    with suppress(OSError, ValueError, KeyError):
        remembered = json.loads(note.read_bytes())
        if remembered["stamp"] == stamp:
            return str(remembered["sha256"])
    digest = file_digest(path)
    with suppress(OSError):
        write_atomically(note, json.dumps({"stamp": stamp, "sha256": digest}).encode())
    return digest


def _hub_commit(source: str, revision: str) -> str:
    from huggingface_hub import HfApi, get_hf_file_metadata, hf_hub_url

    with _hub_errors(source, revision):
        info = HfApi().model_info(source, revision=revision or None, timeout=_TIMEOUT_SECONDS)
        names = [file.rfilename for file in info.siblings or ()]
        _require_weights(source, names)
        if info.gated:  # Anyone may list a gated model; only asking for a file shows access.
            weights = next(name for name in names if name.endswith(".safetensors"))
            url = hf_hub_url(source, weights, revision=info.sha)
            get_hf_file_metadata(url, timeout=_TIMEOUT_SECONDS)
    return str(info.sha)


def _cached_snapshot(source: str, revision: str) -> Path | None:
    from huggingface_hub import constants

    repository = Path(constants.HF_HUB_CACHE) / f"models--{source.replace('/', '--')}"
    reference = repository / "refs" / (revision or "main")
    commit = reference.read_text().strip() if reference.is_file() else revision
    # A download by commit writes no reference, so the newest snapshot stands in for main.
    snapshots = [
        path
        for path in repository.glob("snapshots/*")
        if path.name.startswith(commit) and any(path.rglob("*.safetensors"))
    ]
    return max(snapshots, key=lambda path: path.stat().st_mtime, default=None)


@contextmanager
def _hub_errors(source: str, revision: str) -> Iterator[None]:
    """Raise InputError when the hub says no, and WorkError when it does not answer."""
    import httpx2
    from huggingface_hub.errors import GatedRepoError, HfHubHTTPError, HFValidationError

    try:
        yield
    except HFValidationError as error:
        raise InputError(
            f"{source!r} is neither a folder nor a hub id of the form owner/name."
        ) from error
    except GatedRepoError as error:
        raise InputError(
            f"{source} is gated. Accept its terms on its hub page, then set HF_TOKEN."
        ) from error
    except (OSError, httpx2.HTTPError) as error:
        if isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403, 404):
            at = f" at revision {revision!r}" if revision else ""
            raise InputError(
                f"The model {source}{at} was not found on the Hugging Face hub, and is not a "
                "folder. Check the spelling; a private model needs HF_TOKEN."
            ) from error
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise WorkError(
            f"{source} could not be fetched from the Hugging Face hub ({cause}). "
            "Run again when it can be reached, or give a folder that holds the model."
        ) from error
