"""A corpus's results as a page, in the terminal and as exports."""
