"""The mmd3 command."""
