"""The store, as a Dagster resource."""

import dagster as dg

from mmd3_assets.migration import open_store
from mmd3_assets.storage import Store


class StoreResource(dg.ConfigurableResource["StoreResource"]):
    """Where tables, answers and adapters are kept: a folder, or a URL such as s3://bucket/mmd3."""

    location: str

    def open(self) -> Store:
        return open_store(self.location)
