"""One-time downloads of the built-in corpora, pinned by commit and checksum."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

from mmd3_assets.errors import InputError, WorkError
from mmd3_assets.process.environment import cache_folder
from mmd3_assets.process.progress import reporter
from mmd3_assets.storage.hashing import file_digest

MIRROR_VARIABLE = "MMD3_MIRROR"

_TIMEOUT_SECONDS = 20


@dataclass(frozen=True)
class DataRelease:
    """A folder of published data, at one commit of its repository."""

    name: str
    repository: str  # On GitHub.
    commit: str
    folder: str  # Within the repository.
    credit: str

    @property
    def digests(self) -> dict[str, str]:
        """The SHA-256 of each of its files, by its path in the repository."""
        return {
            path.removeprefix(f"{self.repository}/"): digest
            for path, digest in checksums().items()
            if path.startswith(f"{self.repository}/{self.folder}/")
        }

    @property
    def local_folder(self) -> Path:
        return cache_folder() / "corpora" / self.commit[:12]


@cache
def checksums() -> dict[str, str]:
    lines = (files("mmd3_assets.corpora") / "upstream.sha256").read_text("ascii").splitlines()
    return {path: digest for digest, path in (line.split(maxsplit=1) for line in lines)}


def download_state(*releases: DataRelease) -> tuple[bool, str]:
    """Whether every file is downloaded, and a phrase that says so, for `Corpus.try_files`."""
    paths = [release.local_folder / path for release in releases for path in release.digests]
    if all(path.is_file() for path in paths):
        return True, ", downloaded"
    return False, ": `mmd3 build` downloads what is missing."


def fetch(release: DataRelease, paths: Sequence[str]) -> list[Path]:
    """Local copies of these files. Only one that is absent or damaged is downloaded."""
    folder = release.local_folder
    digests = release.digests
    wanted = [path for path in paths if not _is_intact(folder / path, digests[path])]
    if wanted:
        print(f"Downloading {release.name} to {folder}. {release.credit}", file=sys.stderr)
        report = reporter(f"Downloading {release.name}")
        report(0, len(wanted))
        for done, path in enumerate(wanted, 1):
            _download(release, path, folder / path)
            report(done, len(wanted))
    return [folder / path for path in paths]


def _is_intact(path: Path, digest: str) -> bool:
    return path.is_file() and file_digest(path) == digest


def _download(release: DataRelease, path: str, destination: Path) -> None:
    import pooch

    pooch.get_logger().setLevel("WARNING")  # It logs URLs, and a mirror's may hold a password.
    try:
        pooch.retrieve(
            f"{_base_url(release)}/{path}",
            known_hash=f"sha256:{release.digests[path]}",
            fname=destination.name,
            path=destination.parent,
            downloader=pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS),
        )
    except (OSError, ValueError) as error:
        origin = f"the mirror in {MIRROR_VARIABLE}" if os.environ.get(MIRROR_VARIABLE) else "GitHub"
        raise WorkError(
            f"{path} could not be downloaded from {origin}: {_cause(error)}. Run the command "
            f"again, or copy the folder {release.folder} of "
            f"https://github.com/{release.repository} to this machine and point at that local "
            f"copy with --corpus FOLDER. {MIRROR_VARIABLE} can name a mirror of the repository."
        ) from None


def _base_url(release: DataRelease) -> str:
    origin = f"https://raw.githubusercontent.com/{release.repository}/{release.commit}"
    url = os.environ.get(MIRROR_VARIABLE, "").strip() or origin
    if not url.startswith(("http://", "https://")):
        raise InputError(
            f"{MIRROR_VARIABLE} must start with http:// or https://. "
            "For a local copy, use --corpus FOLDER."
        )
    return url.rstrip("/")


def _cause(error: Exception) -> str:
    """Why a download failed, in words of our own, because the libraries' messages quote the URL."""
    response = getattr(error, "response", None)
    if response is not None:
        return f"the server answered {response.status_code}"
    if not isinstance(error, OSError):
        return "what arrived does not have the pinned checksum, and was discarded"
    return error.strerror or "the connection failed"
