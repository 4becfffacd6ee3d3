"""Intervals, gaps and verdicts, computed from per-cluster sums."""
