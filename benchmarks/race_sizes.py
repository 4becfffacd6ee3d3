"""A rival's best batch size. Standard library only, as lm-eval's environment imports it too."""

import math
import sys
import time
from collections.abc import Callable, Sequence
from typing import TypedDict

_NOISE = 1.05


class Timed(TypedDict):
    seconds: float
    batch_size: int
    answers: list[str]


def at_best_size(rival: str, answer: Callable[[int], list[str]], sizes: Sequence[int]) -> Timed:
    """Go up through the sizes until it gets clearly slower."""
    best = Timed(seconds=math.inf, batch_size=0, answers=[])
    for size in sorted(sizes):
        start = time.perf_counter()
        answers = answer(size)
        seconds = time.perf_counter() - start
        print(f"  {rival}, batch {size}: {seconds:.1f} s", file=sys.stderr)
        if seconds < best["seconds"]:
            best = Timed(seconds=seconds, batch_size=size, answers=answers)
        elif seconds > best["seconds"] * _NOISE:
            break
    return best
