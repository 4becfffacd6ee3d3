"""Pull what a model makes of each item towards what its base made of the reference's wording.

The reference's own items are held where they were, so that closing a gap does not lower them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from mmd3_assets.frames import grouped
from mmd3_assets.models.local.planning import Prompt
from mmd3_assets.tuning.adapters import Tie


@dataclass(kw_only=True)
class Lesson(Prompt):
    """An example in tokens. A classifier's answer is the number of its class."""

    answer: list[int]
    tie: Tie | None = None
    state: Tensor | None = None  # The base's last hidden state, from which it answers.
    anchor: Tensor | None = None


def pull_on(states: Tensor, lessons: Sequence[Lesson], weight: float) -> Tensor | float:
    """The pull, to add to a sum over answer tokens. A first pass only notes reference states."""
    total: Tensor | float = 0
    for state, lesson in zip(states.float(), lessons, strict=True):
        if lesson.tie and lesson.tie.is_reference and lesson.state is None:
            lesson.state = state.detach().to("cpu", copy=True)
        elif lesson.anchor is not None:
            cosine = torch.cosine_similarity(state, lesson.anchor.to(state.device), dim=0)
            total += weight * len(lesson.answer) * (1 - cosine)
    return total


def set_anchors(lessons: Sequence[Lesson]) -> int:
    """Give each lesson the state to be pulled towards, after a pass with the base.

    Returns how many of the other varieties' lessons have one.
    """
    known = [
        (lesson.tie, lesson.state) for lesson in lessons if lesson.tie and lesson.state is not None
    ]
    by_pair = {tie.pair: state for tie, state in known}
    by_target = {
        target: torch.stack([state for _, state in same]).mean(0)
        for target, same in grouped(known, lambda tied_state: tied_state[0].target).items()
        if target
    }
    for lesson in lessons:
        if lesson.tie and lesson.state is None:
            lesson.anchor = by_pair.get(lesson.tie.pair, by_target.get(lesson.tie.target))
        else:
            lesson.anchor = lesson.state
    return sum(lesson.state is None and lesson.anchor is not None for lesson in lessons)
