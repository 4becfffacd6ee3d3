"""What mmd3.toml can hold, one file for each part of the product."""
