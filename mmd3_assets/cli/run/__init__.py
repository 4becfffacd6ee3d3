"""`mmd3 run`."""
