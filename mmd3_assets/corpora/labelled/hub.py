"""A file of a Hugging Face data set, pinned to a commit."""

import re
from pathlib import Path
from urllib.parse import unquote

from mmd3_assets.errors import InputError, WorkError

_HUB_ADDRESS = re.compile(
    r"hf://datasets/(?P<repository>[^/@]+/[^/@]+)"
    r"(?:@(?P<revision>refs/(?:convert|pr)/\w+|[^/]+))?/(?P<path>.+)"
)


def hub_file(address: str, commit: str = "") -> tuple[Path, str]:
    """A local copy of a data set's file, and its commit.

    With a commit, a copy that is cached needs no network.
    """
    import httpx2
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import HfHubHTTPError, HFValidationError

    parts = _HUB_ADDRESS.fullmatch(address)
    if not parts:
        raise InputError(f"{address} must have the form hf://datasets/OWNER/NAME[@REVISION]/PATH.")
    revision = commit or unquote(parts["revision"] or "main")
    try:
        copy = hf_hub_download(
            parts["repository"], parts["path"], repo_type="dataset", revision=revision
        )
    except (HFValidationError, ValueError, OSError, httpx2.HTTPError) as error:
        is_refused = isinstance(error, HfHubHTTPError) and error.response.status_code < 429
        if is_refused or not isinstance(error, OSError | httpx2.HTTPError):
            raise InputError(
                f"{address} was not found on the Hugging Face hub. Check the spelling; a private "
                "or gated data set needs HF_TOKEN."
            ) from error
        raise WorkError(
            f"{address} could not be fetched from the Hugging Face hub. Run again when it can be "
            "reached, or give a copy of the file."
        ) from error
    snapshot = Path(copy).parents[parts["path"].count("/")]
    return Path(copy), snapshot.name
