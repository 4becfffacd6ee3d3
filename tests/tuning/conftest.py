import pytest

from mmd3_assets.tuning.four_bit import import_bitsandbytes


@pytest.fixture(scope="session", autouse=True)
def _bitsandbytes_without_the_hub():
    import_bitsandbytes()
