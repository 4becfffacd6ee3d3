"""The code location that `mmd3 ui` and `dagster dev` load."""

from mmd3_assets.defs.definitions import own_definitions
from mmd3_assets.settings_file import load_settings

defs = own_definitions(load_settings())
