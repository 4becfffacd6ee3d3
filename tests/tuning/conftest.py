import pytest

from mmd3_assets.models.local.quantising import import_bitsandbytes
from tests.models.conftest import without_collections  # noqa: F401


@pytest.fixture(scope="session", autouse=True)
def _bitsandbytes_without_the_hub():
    import_bitsandbytes()
