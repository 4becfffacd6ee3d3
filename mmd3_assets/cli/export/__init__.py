"""`mmd3 export`."""
