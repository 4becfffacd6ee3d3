"""Everything that mmd3 keeps, on a local folder or object storage."""

from mmd3_assets.storage.records import AnswerLog, Records
from mmd3_assets.storage.store import FORMAT_VERSION, Store
from mmd3_assets.storage.tables import Manifest, TableKey

__all__ = ["FORMAT_VERSION", "AnswerLog", "Manifest", "Records", "Store", "TableKey"]
