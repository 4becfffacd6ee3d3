"""Rules that add a dialect to English, or take it out. They know nothing of any corpus."""
