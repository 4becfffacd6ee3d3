"""Steps on Celery workers. All but `servers` needs the `cluster` extra."""
