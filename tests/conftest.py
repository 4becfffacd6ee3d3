import os
from pathlib import Path

import pytest
from hypothesis import settings

from mmd3_assets.storage import Store

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


@pytest.fixture(scope="session")
def real_data():
    """The folder that holds md3/, mmd3-published/, audit/ and expected/."""
    folder = os.environ.get("MMD3_REAL_DATA")
    if not folder:
        pytest.skip("MMD3_REAL_DATA is not set")
    return Path(folder).resolve()
