"""Corpora of labelled texts: the built-in ones, and a file of one's own."""
