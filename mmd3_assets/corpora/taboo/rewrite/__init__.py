"""Derived subsets: synthetic rewrites that pair with their source, item for item."""
