"""What a release is decided from, for one corpus or a whole suite."""
