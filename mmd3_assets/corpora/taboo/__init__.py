"""Taboo: find and read games, work out who describes, mask the answer and split."""
