"""The Dagster assets, jobs and sensors."""
