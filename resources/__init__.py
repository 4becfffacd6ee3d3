"""Dagster resources. Import them as `mmd3_assets.resources`."""
