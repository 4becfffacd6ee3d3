"""Try a call again after a fault that may pass, such as a 429, with a growing wait."""

import random
from collections.abc import Callable
from typing import cast

from tenacity import RetryCallState, Retrying, retry_if_exception, wait_exponential

from mmd3_assets.models.hosted.faults import ApiFault
from mmd3_assets.process.interrupts import pause
from mmd3_assets.settings.hosted import Endpoint

_MOST_DOUBLINGS = 4


def retrying(
    endpoint: Endpoint,
    sleep: Callable[[float], object] = pause,
    gives_up: Callable[[ApiFault, int], bool] = lambda fault, tries: False,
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
        retry=retry_if_exception(lambda error: isinstance(error, ApiFault) and error.may_pass),
        stop=stop,
        wait=wait,
        sleep=cast(Callable[[float], None], sleep),
        reraise=True,
    )


def _fault(state: RetryCallState) -> ApiFault:
    return cast(ApiFault, state.outcome and state.outcome.exception())
