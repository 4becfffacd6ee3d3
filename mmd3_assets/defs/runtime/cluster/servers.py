"""Reach the cluster's Redis and Postgres. Their URLs hold passwords, so none is shown or kept."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import sqlalchemy
from dagster._core.storage.event_log.schema import SqlEventLogStorageMetadata
from dagster._core.storage.runs.schema import RunStorageSqlMetadata
from dagster._core.storage.schedules.schema import ScheduleStorageSqlMetadata

from mmd3_assets.errors import InputError, WorkError
from mmd3_assets.settings.hardware import Cluster
from mmd3_assets.settings.root import Settings

if TYPE_CHECKING:
    from redis import Redis

# Dagster needs the driver in the URL, so this process and its children get a copy that has it.
_INSTANCE_URL = "MMD3_INSTANCE_URL"
POSTGRES_CONFIG = f"""\
storage:
  postgres:
    postgres_url:
      env: {_INSTANCE_URL}
"""

_EXTRA = ("dagster_celery", "dagster_postgres", "redis")
_TIMEOUT_SECONDS = 10
_SETUP_LOCK = int.from_bytes(b"mmd3")
_SCHEMAS = (RunStorageSqlMetadata, SqlEventLogStorageMetadata, ScheduleStorageSqlMetadata)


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
    url = _url(variable, ("postgresql", "postgres", "postgresql+psycopg2"))
    with reaching_redis(settings.cluster), open_redis(settings.cluster) as redis:
        redis.ping()
    os.environ[_INSTANCE_URL] = f"postgresql+psycopg2://{url.partition('://')[2]}"
    engine = sqlalchemy.create_engine(
        os.environ[_INSTANCE_URL],
        poolclass=sqlalchemy.NullPool,
        isolation_level="AUTOCOMMIT",
        connect_args={"connect_timeout": _TIMEOUT_SECONDS},
    )
    try:
        connection = engine.connect()
    except sqlalchemy.exc.DBAPIError as error:
        raise _unreachable("Postgres", variable, error.orig) from None
    with connection:
        connection.execute(sqlalchemy.select(sqlalchemy.func.pg_advisory_lock(_SETUP_LOCK)))
        yield
        for schema in _SCHEMAS:  # Dagster never adds the tables that a killed start left out.
            schema.create_all(connection)


def redis_url(cluster: Cluster) -> str:
    return _url(cluster.redis_url_env, ("redis", "rediss"))


def open_redis(cluster: Cluster) -> "Redis":
    from redis import Redis

    timeouts = {"socket_timeout": _TIMEOUT_SECONDS, "socket_connect_timeout": _TIMEOUT_SECONDS}
    return Redis.from_url(redis_url(cluster), decode_responses=True, **timeouts)


@contextmanager
def reaching_redis(cluster: Cluster) -> Iterator[None]:
    from kombu.exceptions import OperationalError
    from redis import RedisError

    try:
        yield
    except (RedisError, OperationalError) as error:
        raise _unreachable("Redis", cluster.redis_url_env, error) from None


def _url(variable: str, schemes: tuple[str, ...]) -> str:
    url = os.environ.get(variable, "").strip()
    shape = f"{schemes[0]}://USER:PASSWORD@HOST:PORT/DATABASE"
    if not url:
        raise InputError(f"[cluster] needs the environment variable {variable}, as {shape}.")
    try:
        parts = urlsplit(url)
        # An unescaped password would be read as the host, and so be shown in errors.
        is_plain = url.count("@") == parts.netloc.count("@") <= 1
        is_valid = is_plain and parts.scheme in schemes and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise InputError(
            f"{variable} must be a URL such as {shape}, with any @ / ? or # in the password "
            "percent-encoded."
        )
    return url


def _unreachable(server: str, variable: str, error: BaseException | None) -> WorkError:
    cause = str(error).strip().partition("\n")[0].rstrip(".")
    return WorkError(
        f"{server} cannot be reached at the URL in {variable} ({cause}). What had finished is "
        "kept: put that right and run the same command again."
    )
