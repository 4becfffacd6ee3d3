"""`mmd3 doctor`."""
