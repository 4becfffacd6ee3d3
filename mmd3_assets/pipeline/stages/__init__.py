"""The stages from the items to the report, which every corpus shares."""
