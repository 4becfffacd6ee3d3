"""An account may enqueue only so many tokens, and learns how many when a batch is turned away."""

import logging
import re
from collections.abc import Sequence
from math import inf

from mmd3_assets.models.hosted.faults import Fault

logger = logging.getLogger(__name__)

_OVERFLOW = re.compile(r"token_limit_exceeded|enqueued", re.IGNORECASE)
_STATED_LIMIT = re.compile(r"limit(?::| of) (\d[\d,]*(?:\.\d+)?) ?([KMB]\b)?", re.IGNORECASE)
_UNITS = {"": 1, "K": 10**3, "M": 10**6, "B": 10**9}
_SHARE_OF_LIMIT = 0.8  # Sizes are estimates.


def is_overflow(fault: Fault) -> bool:
    return fault.status == 413 or bool(_OVERFLOW.search(f"{fault.code} {fault.message}"))


class BatchQueue:
    """How many tokens an account may enqueue, as learnt from the batches that were turned away."""

    def __init__(self) -> None:
        self.most_tokens = inf  # Estimated input tokens to have enqueued at once.
        self._stated: float | None = None

    def shrink(self, sizes: Sequence[int], fault: Fault) -> bool:
        """Learn from requests that were turned away. False if no smaller batch is left to try."""
        was_in_turn = self.most_tokens < inf
        stated = _STATED_LIMIT.search(fault.message)
        if stated:
            limit = float(stated[1].replace(",", "")) * _UNITS[(stated[2] or "").upper()]
            self._stated = _SHARE_OF_LIMIT * limit
        self.most_tokens = min(self.most_tokens, sum(sizes) / 2, self._stated or inf)
        if not was_in_turn:
            logger.warning("The batch is split, and its parts go in turn (%s)", fault.message)
        return len(sizes) > 1 or not was_in_turn

    def grow(self) -> None:
        """Allow more after a batch got in, as others' batches may have filled the queue before."""
        if self._stated:
            self.most_tokens = min(2 * self.most_tokens, self._stated)
