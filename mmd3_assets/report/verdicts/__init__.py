"""The verdicts on a whole corpus or suite: first screen, advice, comparison, page and CI."""
