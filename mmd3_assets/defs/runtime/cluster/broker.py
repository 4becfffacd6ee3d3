"""Celery's settings, and the little that runs and workers keep in Redis beside its queues."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

from mmd3_assets.servers import open_redis, reaching_redis, redis_url
from mmd3_assets.settings.hardware import Cluster

QUEUES = ("gpu", "api", "default")
PREFIX = "mmd3:"
UNACKED = f"{PREFIX}unacked_index"  # Celery's own: when each step under way was last seen.


def celery_options(cluster: Cluster) -> dict[str, Any]:
    """Celery's settings. A step is acknowledged once it is done, so a lost one comes again."""
    transport = {
        "global_keyprefix": PREFIX,
        "visibility_timeout": cluster.silence_seconds,
        "unacked_mutex_expire": 10,
        "priority_steps": [0],
    }
    settings = {
        "task_default_queue": "default",
        "task_acks_late": True,
        "worker_prefetch_multiplier": 1,
        "worker_enable_remote_control": False,
        "broker_connection_max_retries": None,
        "broker_transport_options": transport,
        "result_backend_transport_options": {"global_keyprefix": PREFIX},
    }
    url = redis_url(cluster)
    return {"broker": url, "backend": url, "config_source": settings}


def settings_key(run_id: str) -> str:
    """The key in Redis of a run's release and settings. It expires unless the run renews it."""
    return f"{PREFIX}order:{run_id}"


@dataclass(frozen=True)
class Broker:
    redis: Any
    silence_seconds: float

    @classmethod
    @contextmanager
    def open(cls, cluster: Cluster) -> Iterator[Self]:
        with reaching_redis(cluster), open_redis(cluster) as redis:
            yield cls(redis, cluster.silence_seconds)

    def announce(self, worker: str, queues: list[str], *, is_leaving: bool = False) -> None:
        """Note that a worker serves these queues. A busy one would miss Celery's roll call."""
        now = self.redis.time()[0]
        for key in (f"{PREFIX}workers:{queue}" for queue in queues):
            self.redis.zadd(key, {worker: 0 if is_leaving else now + self.silence_seconds})
            self.redis.zremrangebyscore(key, 0, now - 1)

    def workers(self, queue: str) -> int:
        return self.redis.zcount(f"{PREFIX}workers:{queue}", self.redis.time()[0], "+inf")

    def holds_steps(self) -> bool:
        return bool(self.redis.exists(UNACKED, *(PREFIX + queue for queue in QUEUES)))

    def unserved_queues(self) -> set[str]:
        return {q for q in QUEUES if self.redis.llen(PREFIX + q) and not self.workers(q)}
