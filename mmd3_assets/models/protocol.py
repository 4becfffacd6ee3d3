"""What every kind of model is asked, and what it gives back."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Protocol, TypedDict

from mmd3_assets.hashing import fingerprint
from mmd3_assets.vocabulary import Status


class Message(TypedDict):
    role: str
    content: str


@dataclass(frozen=True)
class Request:
    """A chat (`messages`) or a text to continue or embed (`prompt`)."""

    messages: tuple[Message, ...] = ()
    prompt: str = ""
    choices: tuple[str, ...] = ()  # When given, a model that can must answer with one of them.
    max_tokens: int = 16  # Room for the answer itself; reasoning comes on top.
    single_line: bool = True  # Generation may stop at the end of the first line of text.

    @property
    def key(self) -> str:
        choices = _choices_key(self.choices)
        return fingerprint(self.messages, self.prompt, choices, self.max_tokens, self.single_line)


@dataclass(frozen=True)
class Reply:
    raw: str  # Exactly what the model wrote, reasoning included.
    status: Status = "ok"
    reason: str = ""  # Why the status is not ok.
    input_tokens: int = 0
    output_tokens: int = 0
    details: dict[str, Any] = field(default_factory=dict)  # What was sent, who answered.


Arrivals = Sequence[tuple[int, Reply]]  # Positions in the list of requests, with their replies.


class Model(Protocol):
    """Cheap to make: weights load, and connections open, only when `answer` is called."""

    @property
    def identity(self) -> Mapping[str, object]:
        """All that can change an answer besides the request. It never holds a key."""

    def answer(self, requests: Sequence[Request]) -> Iterator[Arrivals]:
        """Yield replies as soon as they exist, in any order, one for each request."""


@lru_cache(maxsize=32)
def _choices_key(choices: tuple[str, ...]) -> str:
    return fingerprint(choices)
