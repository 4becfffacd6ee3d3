"""Users' files in and out: one reader for every table, and writers that keep text as text."""
