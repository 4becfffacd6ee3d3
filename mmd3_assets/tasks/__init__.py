"""The two tasks: their prompts, and how answers are read and scored."""
