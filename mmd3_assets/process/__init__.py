"""The running program: its signals and threads, its progress, and its environment."""
