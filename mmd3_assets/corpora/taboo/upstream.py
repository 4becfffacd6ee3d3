"""One-time downloads of `md3` and `published`, pinned by commit and checksum."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress

from mmd3_assets.errors import InputError, WorkError
from mmd3_assets.hashing import file_digest

MIRROR_VARIABLE = "MMD3_MIRROR"
REPOSITORY = "dipankarsrirag/eval-dialect-robust"
COMMIT = "cce9ac2f64a635c94ca77a1ff468813cc9abc8f4"

_ORIGIN = f"https://raw.githubusercontent.com/{REPOSITORY}/{COMMIT}"
_TIMEOUT_SECONDS = 20


@dataclass(frozen=True)
class Release:
    name: str
    folder: str  # Within the repository.
    credit: str

    @property
    def paths(self) -> list[str]:
        return [path for path in checksums() if path.startswith(f"{self.folder}/")]


RELEASES = {
    "md3": Release(
        "md3",
        "md3/raw_data",
        "MD3 is the work of Eisenstein, Prabhakaran, Rivera, Demszky and Sharma (2023), "
        "arXiv 2305.11355. It is reported to be licensed CC BY-SA 4.0.",
    ),
    "published": Release(
        "published",
        "data",
        "The M-MD3 splits are the work of Srirag, Sahoo and Joshi (2024), who state no licence. "
        "They derive from MD3, by Eisenstein, Prabhakaran, Rivera, Demszky and Sharma (2023).",
    ),
}


@cache
def checksums() -> dict[str, str]:
    """The SHA-256 of each file, by its path in the repository."""
    lines = (files("mmd3_assets.corpora.taboo") / "upstream.sha256").read_text("ascii").splitlines()
    return {path: digest for digest, path in map(str.split, lines)}


def download_folder() -> Path:
    from mmd3_assets.downloads import cache_folder

    return cache_folder() / "corpora" / COMMIT[:12]


def fetch(release: Release, paths: Sequence[str]) -> list[Path]:
    """Local copies of these files. Only one that is absent or damaged is downloaded."""
    folder = download_folder()
    if wanted := [path for path in paths if not _is_intact(folder / path, checksums()[path])]:
        console = Console(stderr=True, soft_wrap=True, highlight=False)
        console.print(f"Downloading {release.name} to {folder}. {release.credit}", markup=False)
        with Progress("{task.description}", BarColumn(), DownloadColumn(), console=console) as bars:
            for path in wanted:
                _download(release, path, folder, _Bar(bars, path))
    return [folder / path for path in paths]


def _is_intact(path: Path, digest: str) -> bool:
    return path.is_file() and file_digest(path) == digest


def _download(release: Release, path: str, folder: Path, bar: "_Bar") -> None:
    import pooch

    pooch.get_logger().setLevel("WARNING")  # It logs URLs, and a mirror's may hold a password.
    destination = folder / path
    try:
        pooch.retrieve(
            f"{_base_url()}/{path}",
            known_hash=f"sha256:{checksums()[path]}",
            fname=destination.name,
            path=destination.parent,
            downloader=pooch.HTTPDownloader(progressbar=bar, timeout=_TIMEOUT_SECONDS),
        )
    except (OSError, ValueError) as error:
        origin = f"the mirror in {MIRROR_VARIABLE}" if os.environ.get(MIRROR_VARIABLE) else "GitHub"
        raise WorkError(
            f"{path} could not be downloaded from {origin}: {_cause(error)}. Run the command "
            f"again, or copy the folder {release.folder} of https://github.com/{REPOSITORY} "
            "to this machine and point at that local copy with --corpus FOLDER. "
            f"{MIRROR_VARIABLE} can name a mirror of the repository."
        ) from None


def _base_url() -> str:
    url = os.environ.get(MIRROR_VARIABLE, "").strip() or _ORIGIN
    if not url.startswith(("http://", "https://")):
        raise InputError(
            f"{MIRROR_VARIABLE} must start with http:// or https://. "
            "For a local copy, use --corpus FOLDER."
        )
    return url.rstrip("/")


def _cause(error: Exception) -> str:
    """In words of our own, because the libraries' messages quote the URL."""
    if (response := getattr(error, "response", None)) is not None:
        return f"the server answered {response.status_code}"
    if not isinstance(error, OSError):
        return "what arrived does not have the pinned checksum, and was discarded"
    return error.strerror or "the connection failed"


class _Bar:
    """A rich progress bar with the interface that pooch drives."""

    def __init__(self, bars: Progress, description: str) -> None:
        self.total = 0
        self._bars = bars
        self._task = bars.add_task(description, total=None)

    def update(self, size: int) -> None:
        self._bars.update(self._task, total=self.total or None, advance=size)

    def reset(self) -> None:
        self._bars.reset(self._task)

    def close(self) -> None:
        self._bars.refresh()
