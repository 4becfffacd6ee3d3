"""What a run and a worker tell each other about one try at a step, through Redis.

Celery does not notice that a worker's machine has gone, nor a worker that its run has. So each
side keeps renewing a key that expires, and watches the other's.
"""

import json
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from redis import Redis

from mmd3_assets.settings.root import Settings

TASK = "mmd3.step"
DEFAULT_QUEUE = "default"
# Each machine has its own; all other settings travel with the step.
OWN_SETTINGS = {"home", "hardware", "cluster"}
CELERY_SETTINGS = {
    "task_default_queue": DEFAULT_QUEUE,
    "task_ignore_result": True,
    "worker_prefetch_multiplier": 1,
    "worker_enable_remote_control": False,
    "broker_connection_max_retries": None,
    # One list for each queue, so that a waiting step can be found in it.
    "broker_transport_options": {"priority_steps": [0]},
}

Note = dict[str, Any]

_NOTES_KEPT_SECONDS = 24 * 3600
_NOTES_AT_ONCE = 10_000


def queue_name(queue: str) -> str:
    return f"mmd3.{queue}"


def release() -> str:
    return version("mmd3")


def shared_settings(settings: Settings) -> str:
    return settings.model_dump_json(exclude=OWN_SETTINGS)


@dataclass(frozen=True)
class Channel:
    redis: Redis
    task_id: str
    silence_seconds: float

    def renew(self, side: str, *, only_if_new: bool = False) -> bool:
        milliseconds = round(self.silence_seconds * 1000)
        return bool(self.redis.set(self._key(side), 1, px=milliseconds, nx=only_if_new))

    def is_present(self, side: str) -> bool:
        return bool(self.redis.exists(self._key(side)))

    def leave(self, side: str) -> None:
        self.redis.delete(self._key(side))

    def send(self, **note: Any) -> None:
        notes = self._key("notes")
        both = self.redis.pipeline()
        both.rpush(notes, json.dumps(note))
        both.expire(notes, _NOTES_KEPT_SECONDS)
        both.execute()

    def receive(self) -> list[Note]:
        notes: Any = self.redis.lpop(self._key("notes"), _NOTES_AT_ONCE)
        return [json.loads(note) for note in notes or ()]

    def is_queued(self, queue: str) -> bool:
        messages: Any = self.redis.lrange(queue_name(queue), 0, -1)
        return any(self.task_id in message for message in messages)

    def _key(self, name: str) -> str:
        return f"mmd3:{self.task_id}:{name}"
