"""spaCy's small English model, which is not on PyPI: installed, or fetched from conda-forge."""

import asyncio
import importlib.util
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock

from mmd3_assets.errors import InputError, WorkError
from mmd3_assets.process.environment import cache_folder
from mmd3_assets.storage.hashing import file_digest

MODEL = "en_core_web_sm"
VERSION = "3.8.0"
CHANNEL = "conda-forge"
SHA256 = "27649bd0e680285e186c71d8e3e7ac393a6ead2b857b5fb45e391579280e4121"
FOLDER_VARIABLE = "MMD3_SPACY_MODEL"


@cache
def load_parser() -> Any:
    folder = model_folder()
    import spacy

    try:
        return spacy.load(folder, exclude=["ner", "senter"])
    except (OSError, ValueError) as error:
        raise WorkError(
            f"The spaCy model in {folder} cannot be loaded: {error}. Delete or replace that folder."
        ) from error


def model_folder() -> Path:
    chosen = os.environ.get(FOLDER_VARIABLE)
    if chosen:
        pipeline = _pipeline_in(Path(chosen).expanduser())
        if pipeline:
            return pipeline
        raise InputError(f"{FOLDER_VARIABLE}: {chosen} holds no spaCy model (no config.cfg).")
    installed = importlib.util.find_spec(MODEL)
    if installed and installed.origin:
        pipeline = _pipeline_in(Path(installed.origin).parent)
        if pipeline:
            return pipeline
    folder = cache_folder() / "spacy" / f"{MODEL}-{VERSION}"
    if not folder.is_dir():
        _fetch(folder)
    return folder


def _pipeline_in(folder: Path) -> Path | None:
    """The pipeline is the folder itself, or lies one level down, as in the model's package."""
    configs = [folder / "config.cfg", *sorted(folder.glob("*/config.cfg"))]
    return next((config.parent for config in configs if config.is_file()), None)


def _fetch(folder: Path) -> None:
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.parent / "fetch.lock"):
            if folder.is_dir():  # Another process fetched it while this one waited.
                return
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                # A thread of its own, as a notebook's thread already runs an event loop.
                with ThreadPoolExecutor(1) as pool:
                    archive = pool.submit(asyncio.run, _download(Path(scratch))).result()
                _unpack(archive).rename(folder)
    except Exception as error:  # rattler's errors share no base class.
        raise WorkError(
            f"The spaCy model {MODEL} could not be fetched from {CHANNEL} into {folder.parent}: "
            f"{error}. Run again with a network, install {MODEL}, or set {FOLDER_VARIABLE} to its "
            "folder. To go without it, set enabled = false under each [rewrites.NAME] that uses "
            "rules, such as the default [rewrites.en-MV] and [rewrites.en-TR]."
        ) from error


async def _download(scratch: Path) -> Path:
    from rattler import Client, Gateway
    from rattler.package_streaming import download_to_path

    client = Client(timeout=120)
    gateway = Gateway(cache_dir=scratch / "index", client=client)
    listings = await gateway.query(
        [CHANNEL], ["noarch"], [f"spacy-model-{MODEL} =={VERSION}"], recursive=False
    )
    for record in (record for records in listings for record in records):
        if record.sha256 and record.sha256.hex() == SHA256:
            archive = scratch / Path(record.file_name).name
            await download_to_path(client, record.url, archive)
            return archive
    raise LookupError(f"the channel lists no version {VERSION} with the expected checksum")


def _unpack(archive: Path) -> Path:
    if file_digest(archive) != SHA256:
        raise ValueError("the download does not have the expected checksum")
    from rattler.package_streaming import extract

    unpacked = archive.parent / "unpacked"
    extract(archive, unpacked)
    return unpacked / "site-packages" / MODEL / f"{MODEL}-{VERSION}"
