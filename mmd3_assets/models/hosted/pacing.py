"""An endpoint's rate limit, which all threads and processes of a home, or of a cluster, keep."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from filelock import FileLock

from mmd3_assets.models.hosted.address import Address
from mmd3_assets.settings.hosted import Endpoint
from mmd3_assets.settings.models import Cluster
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage.hashing import fingerprint
from mmd3_assets.storage.servers import open_redis, reaching_redis

# Takes the endpoint for so many seconds and gives 0, or gives how long another still has it.
# With True, it takes it even so, unless the other has it for longer.
Take = Callable[[float, bool], float]

_redis = cache(open_redis)


class Pacer:
    """Spaces requests evenly, as servers enforce a minute's limit over shorter spans too."""

    def __init__(self, endpoint: Endpoint, take: Take | None = None) -> None:
        self._limits = endpoint.requests_per_minute, endpoint.tokens_per_minute
        self._take = take
        self.next_at = 0.0

    def take_turn(self, now: float, tokens: int) -> bool:
        """Whether a request may go now. If not, `next_at` says when to try again."""
        shares = zip((1, tokens), self._limits, strict=True)
        span = max(60 * count / limit if limit else 0 for count, limit in shares)
        wait = self._take(span, False) if self._take else 0
        self._pause_until(now + (wait or span))
        return not wait

    def hold_back(self, now: float, seconds: float) -> None:
        """Pause everyone for as long as the server has asked, since its limit is the account's."""
        self._pause_until(now + seconds)
        if self._take:
            self._take(seconds, True)

    def _pause_until(self, moment: float) -> None:
        self.next_at = max(self.next_at, moment)


def shared_pacer(endpoint: Endpoint, settings: Settings) -> Pacer:
    """The account's pacer, which endpoints with one address and one key share."""
    address = Address(endpoint)
    account = fingerprint(address.shown, address.key_variable)
    if settings.cluster.enabled:
        return Pacer(endpoint, partial(_take_in_redis, settings.cluster, f"mmd3:pace:{account}"))
    return Pacer(endpoint, partial(_take_in_file, settings.home / "pace" / account))


def _take_in_redis(cluster: Cluster, key: str, seconds: float, insists: bool) -> float:
    redis = _redis(cluster)
    milliseconds = math.ceil(seconds * 1000)
    with reaching_redis(cluster):
        if milliseconds and redis.set(key, 1, nx=True, px=milliseconds):
            return 0
        left = redis.pttl(key)
        if insists and left < milliseconds:
            redis.set(key, 1, px=milliseconds)
    return max(left, 1 if seconds else 0) / 1000


def _take_in_file(path: Path, seconds: float, insists: bool) -> float:
    # Every thread waits for this look. With nothing to take and no pause, it needs no lock.
    if not seconds and _is_free(path):
        return 0
    # In a home that cannot be written, as a host's may be, each process keeps the limit alone.
    with suppress(OSError), FileLock(path.with_suffix(".lock"), poll_interval=0.001):
        now = time.time()
        with suppress(FileNotFoundError, ValueError):  # A kill can leave it empty.
            taken, free = map(float, path.read_text().split())
            must_outlast = now + seconds if insists else now
            # Not if the clock was set back.
            if taken <= now and must_outlast < free:
                return free - now
        if seconds:
            path.write_text(f"{now} {now + seconds}")
    return 0


def _is_free(path: Path) -> bool:
    try:
        _, free = map(float, path.read_text().split())
    except OSError:
        return True
    except ValueError:  # Another is writing it just now.
        return False
    return free <= time.time()
