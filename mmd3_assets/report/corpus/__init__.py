"""One corpus as a part of a report: its scores, its next steps and its statistics."""
