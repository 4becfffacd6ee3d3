"""Rules that rewrite one turn of spoken English. They know nothing of Taboo."""
