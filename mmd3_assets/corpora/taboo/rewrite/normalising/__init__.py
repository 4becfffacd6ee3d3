"""The rule-based normaliser: disfluency goes first, and then what is left is parsed."""
