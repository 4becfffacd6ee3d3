"""A home is the folder with a project's store and its Dagster instance."""
