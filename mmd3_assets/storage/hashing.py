"""Stable hashes and names. Stored data is keyed by them, so their output must never change."""

import hashlib
import json
import re
import unicodedata
from pathlib import Path


def fingerprint(*parts: object) -> str:
    """Hash JSON-like values, whatever the order of their keys."""
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def seeded_fraction(seed: int, *parts: object) -> float:
    """A draw from [0, 1) that depends on these arguments alone, not on what was drawn before."""
    return int(fingerprint(seed, *parts)[:13], 16) / 16**13


def slug(text: str) -> str:
    """A name that is safe as a partition key, a file name and a shell word."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    return re.sub(r"[^a-z0-9.]+", "-", plain).strip("-.")
