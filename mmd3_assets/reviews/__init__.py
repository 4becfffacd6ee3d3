"""Reviewers' votes, their consensus, and the paper's error analysis."""
