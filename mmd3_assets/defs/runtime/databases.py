"""The databases of a home's Dagster instance. They hold history, and no result.

On one machine they are SQLite files, whose damage is found and set aside here. For a cluster, its
servers are checked and the instance's tables are made in its Postgres.
"""

import os
import sqlite3
import struct
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path

import sqlalchemy
import yaml

from mmd3_assets.defs.runtime.internals import SCHEMAS
from mmd3_assets.errors import InputError
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage.servers import (
    TIMEOUT_SECONDS,
    open_redis,
    reaching_redis,
    server_url,
    unreachable,
)

FOLDERS = ("history", "schedules")
_MAIN = ("history/runs.db", "history/runs/index.db", "schedules/schedules.db")
# The start of the file, the size of a page, and further on the number of pages.
_HEADER = struct.Struct(">16sH10xI")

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


def plainly_damaged(folder: Path) -> Iterator[Path]:
    """The files that are missing, cut short or no config, found quickly enough for every command.

    Dagster would go on with an empty file, or half of one.
    """
    for name in _MAIN:
        if (folder / name.partition("/")[0]).is_dir() and not _has_all_pages(folder / name):
            yield folder / name
    config = folder / "dagster.yaml"
    if config.exists() and not _is_config(config):
        yield config


def damaged(folder: Path) -> list[Path]:
    databases = (path for name in FOLDERS for path in sorted((folder / name).rglob("*.db")))
    return list(dict.fromkeys([*plainly_damaged(folder), *filter(_is_corrupt, databases)]))


def set_aside(folder: Path, paths: list[Path]) -> Path:
    """Move damaged files to a new folder. The databases refer to each other, so go together."""
    aside = folder / "damaged" / f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}"
    aside.mkdir(parents=True)
    names = {path.name for path in paths if path.suffix != ".db"}
    if any(path.suffix == ".db" for path in paths):
        names.update(FOLDERS)
    for name in names:
        if (folder / name).exists():
            (folder / name).rename(aside / name)
    return aside


@contextmanager
def kept_open(folder: Path) -> Iterator[None]:
    """Hold a connection to each main database.

    Dagster connects anew for each query, and SQLite rebuilds its log for a first connection.
    """
    with ExitStack() as stack:
        for path in filter(Path.is_file, map(folder.joinpath, _MAIN)):
            connection = sqlite3.connect(path, check_same_thread=False)
            stack.enter_context(closing(connection)).execute("pragma schema_version")
        yield


def _has_all_pages(path: Path) -> bool:
    if not path.is_file():
        return False
    if path.with_name(f"{path.name}-wal").exists():  # It is in use, or has pages in its log.
        return path.stat().st_size > 0
    with path.open("rb") as file:
        start, page_size, pages = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size))
    return start == b"SQLite format 3\0" and path.stat().st_size >= page_size * pages


def _is_corrupt(path: Path) -> bool:
    try:
        with closing(sqlite3.connect(path)) as database:
            return database.execute("pragma quick_check").fetchone() != ("ok",)
    except sqlite3.DatabaseError as error:
        return not isinstance(error, sqlite3.OperationalError)  # Which a busy one gives.


def _is_config(path: Path) -> bool:
    try:
        return isinstance(yaml.safe_load(path.read_bytes()), dict)
    except yaml.YAMLError:
        return False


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
