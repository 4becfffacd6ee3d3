"""What reaches Redis over TLS, what reaches S3 when a write is stopped, and a migration there."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from celery import Celery
from kombu.exceptions import OperationalError
from redis import RedisError

from mmd3_assets.defs.runtime.cluster import celery_options
from mmd3_assets.migration import open_store
from mmd3_assets.settings.models import Cluster
from mmd3_assets.storage import Store, lock
from mmd3_assets.storage.atomic import content_of, write_atomically
from mmd3_assets.storage.servers import open_redis
from tests.cluster.servers import BUCKET, HOST, redis_with_tls
from tests.migration.old_stores import contents_of, faulty_store, migrations_among


@pytest.fixture(scope="module")
def tls(programs, tmp_path_factory):
    with redis_with_tls(programs, tmp_path_factory.mktemp("tls")) as port_and_certificate:
        yield port_and_certificate


def reach(client):
    celery = Celery(set_as_current=False, **celery_options(Cluster()))
    if client == "queues":
        with celery.connection_for_write() as connection:
            return connection.ensure_connection(max_retries=0).default_channel.client.ping()
    return (celery.backend.client if client == "results" else open_redis(Cluster())).ping()


@pytest.mark.parametrize("client", ["queues", "results", "mmd3"])
def test_redis_is_reached_only_if_its_certificate_is_trusted_and_names_it(tls, client, monkeypatch):
    port, certificate = tls
    trusting = f"?ssl_ca_certs={certificate}"
    monkeypatch.setenv("MMD3_REDIS_URL", f"rediss://{HOST}:{port}/0{trusting}")
    assert reach(client)
    for url in (f"rediss://{HOST}:{port}/0", f"rediss://localhost:{port}/0{trusting}"):
        monkeypatch.setenv("MMD3_REDIS_URL", url)
        with pytest.raises((OperationalError, RedisError), match="CERTIFICATE_VERIFY_FAILED"):
            reach(client)


@pytest.mark.parametrize("before", [None, b"the earlier version"])
@pytest.mark.parametrize("written", [[], [b"the first half"]])
def test_a_stopped_write_to_s3_publishes_nothing(servers, tmp_path, before, written):
    path = Store(f"s3://{BUCKET}/{tmp_path.name}").root / "object"
    if before:
        write_atomically(path, before)

    def pieces():
        yield from written
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_atomically(path, pieces())
    path.fs.invalidate_cache()
    assert content_of(path) == before


def test_a_store_on_s3_is_migrated_once_and_past_a_killed_holder(servers, tmp_path, monkeypatch):
    folder = faulty_store(tmp_path)
    url = f"s3://{BUCKET}/{tmp_path.name}"
    root = Store(url, create=False).root
    root.fs.put(f"{folder}/", root.path, recursive=True)
    write_atomically(root / "leases" / "0", b"a holder that was killed")
    monkeypatch.setattr(lock, "_LEASE_SECONDS", 2)
    assert migrations_among(3, url, monkeypatch) == 1
    assert contents_of(Store(url)) == contents_of(open_store(folder))


def test_an_object_can_be_read_while_another_host_replaces_it(servers, tmp_path):
    path = Store(f"s3://{BUCKET}/{tmp_path.name}").root / "busy"
    write_atomically(path, b"0")
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(lambda: [write_atomically(path, b"%d" % n) for n in range(100)])
        while not writing.done():
            assert content_of(path).isdigit()
    assert writing.result() and content_of(path) == b"99"
