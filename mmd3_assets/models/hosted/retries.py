"""Which faults are tried again, how often, and after what wait."""

import random
from collections.abc import Callable
from typing import cast

from tenacity import RetryCallState, Retrying, retry_if_exception, wait_exponential

from mmd3_assets.models.hosted.faults import Fault
from mmd3_assets.settings.hosted import Endpoint
from mmd3_assets.side_by_side import pause

_MOST_DOUBLINGS = 4


def retrying(
    endpoint: Endpoint,
    sleep: Callable[[float], object] = pause,
    gives_up: Callable[[Fault, int], bool] = lambda fault, tries: False,
) -> Retrying:
    """Repeats a call through passing faults, and raises the last one."""
    first = endpoint.backoff_seconds
    backoff = wait_exponential(multiplier=first, max=first * 2**_MOST_DOUBLINGS)

    def stop(state: RetryCallState) -> bool:
        tries = state.attempt_number
        return tries > endpoint.retries or gives_up(_fault(state), tries)

    def wait(state: RetryCallState) -> float:
        # Jitter keeps requests that failed together from returning together.
        return max(_fault(state).retry_after, backoff(state) * random.uniform(0.75, 1))

    return Retrying(
        retry=retry_if_exception(lambda error: isinstance(error, Fault) and error.may_pass),
        stop=stop,
        wait=wait,
        sleep=cast(Callable[[float], None], sleep),
        reraise=True,
    )


def _fault(state: RetryCallState) -> Fault:
    return cast(Fault, state.outcome and state.outcome.exception())
