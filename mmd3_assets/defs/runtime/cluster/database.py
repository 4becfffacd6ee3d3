"""Check the cluster's servers, and make the instance's tables in its Postgres."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

import sqlalchemy

from mmd3_assets.defs.runtime.internals import SCHEMAS
from mmd3_assets.errors import InputError
from mmd3_assets.servers import TIMEOUT_SECONDS, open_redis, reaching_redis, server_url, unreachable
from mmd3_assets.settings.root import Settings

# Dagster needs the driver in the URL, so this process and its children get a copy that has it.
_INSTANCE_URL = "MMD3_INSTANCE_URL"
POSTGRES_CONFIG = f"""\
storage:
  postgres:
    postgres_url:
      env: {_INSTANCE_URL}
"""

_EXTRA = ("dagster_celery", "dagster_postgres", "redis")
_SETUP_LOCK = int.from_bytes(b"mmd3")


def require_cluster(settings: Settings) -> None:
    if not all(map(find_spec, _EXTRA)):
        raise InputError("[cluster] needs more packages. Run: pip install 'mmd3[cluster]'")
    if not settings.store:
        raise InputError(
            "[cluster] needs a store that every machine reaches. In mmd3.toml, set `store` to a "
            "shared folder or an s3:// URL."
        )


@contextmanager
def preparing_servers(settings: Settings) -> Iterator[None]:
    """Check both servers, and keep other hosts waiting while the instance's tables are made."""
    require_cluster(settings)
    variable = settings.cluster.postgres_url_env
    url = server_url(variable, ("postgresql", "postgres", "postgresql+psycopg2"))
    with reaching_redis(settings.cluster), open_redis(settings.cluster) as redis:
        redis.ping()
    os.environ[_INSTANCE_URL] = f"postgresql+psycopg2://{url.partition('://')[2]}"
    engine = sqlalchemy.create_engine(
        os.environ[_INSTANCE_URL],
        poolclass=sqlalchemy.NullPool,
        isolation_level="AUTOCOMMIT",
        connect_args={"connect_timeout": TIMEOUT_SECONDS},
    )
    try:
        connection = engine.connect()
    except sqlalchemy.exc.DBAPIError as error:
        raise unreachable("Postgres", variable, error.orig) from None
    with connection:
        connection.execute(sqlalchemy.select(sqlalchemy.func.pg_advisory_lock(_SETUP_LOCK)))
        yield
        for schema in SCHEMAS:  # Dagster never adds the tables that a killed start left out.
            schema.create_all(connection)
