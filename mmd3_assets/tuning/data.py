"""What a model is tuned on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from mmd3_assets.errors import WorkError
from mmd3_assets.hashing import fingerprint
from mmd3_assets.models.protocol import Request

Example = tuple[Request, str]  # What is asked, and the answer to learn.


class CannotTune(WorkError):
    """This model cannot be tuned on this data, however often it is tried."""


@dataclass(frozen=True)
class TrainingData:
    train: Sequence[Example]
    valid: Sequence[Example] = ()  # They only choose the epoch.

    @cached_property
    def fingerprint(self) -> str:
        # Without the choices, which training never sees: tasks with one prompt share an adapter.
        return fingerprint(
            [(request.messages, request.prompt, answer) for request, answer in self.train],
            [(request.messages, request.prompt, answer) for request, answer in self.valid],
        )
