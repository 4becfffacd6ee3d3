"""Every command, flag, setting, asset key, column and Python name of a release still exists."""

import tarfile
from pathlib import Path

import pytest

from tests.release.surface import public_names

LISTS = sorted(Path(__file__).parent.glob("*.txt"))
# No help or manual showed these flags, and they did nothing. CHANGELOG.md lists them.
WITHDRAWN = (
    "flag mmd3 audit --home",
    *(f"flag mmd3 models {command} --corpus" for command in ("add", "list", "remove")),
)


@pytest.mark.parametrize("listed", LISTS, ids=lambda path: path.stem)
def test_no_released_name_is_gone(listed, tmp_path):
    # test_home.py compares the columns of the tables that a release's home holds.
    with tarfile.open(listed.with_suffix(".tar.xz")) as home:
        kept = [Path(name).stem for name in home.getnames() if "expected/" in name]
    compared = tuple(f"column {name}." for name in kept)
    lines = listed.read_text().splitlines()
    released = {line for line in lines if not line.startswith((*compared, *WITHDRAWN))}
    assert sorted(released - public_names(tmp_path)) == []
