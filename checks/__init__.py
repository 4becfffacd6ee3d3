"""Asset checks. Import them as `mmd3_assets.checks`."""
