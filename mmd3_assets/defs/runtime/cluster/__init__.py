"""Steps on Celery workers. All but `database` needs the `cluster` extra."""
