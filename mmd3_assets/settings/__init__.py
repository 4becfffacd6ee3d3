"""What mmd3.toml can hold. `root.py` lists its tables, and `settings_file.py` above reads it."""
