"""What a corpus declares, the kinds of corpus, and those that a home knows."""
