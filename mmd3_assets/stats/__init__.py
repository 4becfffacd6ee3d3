"""Rates, gaps and their intervals, computed from per-cluster sums."""
