"""Reach the cluster's Redis and Postgres. Their URLs hold passwords, so none is shown or kept."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, urlencode, urlsplit

from mmd3_assets.errors import InputError, WorkError
from mmd3_assets.settings.models import Cluster

if TYPE_CHECKING:
    from redis import Redis

TIMEOUT_SECONDS = 10


def redis_url(cluster: Cluster) -> str:
    """Redis's URL. With TLS it asks for a valid certificate, which Celery's queues would not."""
    url = server_url(cluster.redis_url_env, ("redis", "rediss"))
    parts = urlsplit(url)
    if parts.scheme != "rediss":
        return url
    query = {"ssl_cert_reqs": "required", **dict(parse_qsl(parts.query))}
    return parts._replace(query=urlencode(query)).geturl()


def open_redis(cluster: Cluster) -> "Redis":
    from redis import Redis

    timeouts = {"socket_timeout": TIMEOUT_SECONDS, "socket_connect_timeout": TIMEOUT_SECONDS}
    return Redis.from_url(redis_url(cluster), decode_responses=True, **timeouts)


@contextmanager
def reaching_redis(cluster: Cluster) -> Iterator[None]:
    from kombu.exceptions import OperationalError
    from redis import RedisError

    try:
        yield
    except (RedisError, OperationalError) as error:
        raise unreachable("Redis", cluster.redis_url_env, error) from None


def server_url(variable: str, schemes: tuple[str, ...]) -> str:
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


def unreachable(server: str, variable: str, error: BaseException | None) -> WorkError:
    cause = str(error).strip().partition("\n")[0].rstrip(".")
    return WorkError(
        f"{server} cannot be reached at the URL in {variable} ({cause}). What had finished is "
        "kept: put that right and run the same command again."
    )
