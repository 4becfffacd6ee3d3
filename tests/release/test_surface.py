"""Every command, flag, setting, asset key, column and Python name of a release still exists."""

from pathlib import Path

import pytest

from tests.release.surface import public_names, table_names
from tests.release.test_home import unpack
from tests.release.write_home import TABLES, run_audit

LISTS = sorted(Path(__file__).parent.glob("*.txt"))


@pytest.mark.parametrize("listed", LISTS, ids=lambda path: path.stem)
def test_no_released_name_is_gone(listed, tmp_path):
    project = unpack(listed.with_suffix(".tar.xz"), tmp_path)
    tables = {name: project.table(name, "--corpus", "sample") for name in TABLES}
    tables |= {f"audit_{name}": table for name, table in run_audit(project).items()}
    today = public_names(tmp_path / "surface") | table_names(tables)
    assert sorted(set(listed.read_text().splitlines()) - today) == []
