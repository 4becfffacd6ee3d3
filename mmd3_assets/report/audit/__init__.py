"""An audit as a page, a folder and a summary in the terminal."""
