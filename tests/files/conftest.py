import pytest

from mmd3_assets.files.reading import read_table


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", required=("id", "label"), optional=("text",), **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, required=required, optional=optional, **options)

    return read
