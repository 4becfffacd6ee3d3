"""What every kind of model is asked, and asking only for the replies that the store lacks."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache, partial
from typing import Any, Protocol, TypedDict

from mmd3_assets.process.progress import reporter
from mmd3_assets.storage import AnswerLog, Store
from mmd3_assets.storage.atomic import children
from mmd3_assets.storage.hashing import fingerprint
from mmd3_assets.vocabulary import Status

SECONDS = "seconds"  # The detail that says how long a reply took.
QUANTISED = "quantised"  # The detail that says what share of the layer weights had 4 bits.
_MODELS = "models"  # Where their replies lie among the store's answers.
Report = Callable[[int, int], None]  # Requests answered so far, and requests to ask.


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
    is_free: bool = False  # The reply is judged as it stands, even if it declines or is cut off.

    @property
    def key(self) -> str:
        choices = _choices_key(self.choices)
        asked = (self.messages, self.prompt, choices, self.max_tokens, self.single_line)
        return fingerprint(*asked, "free") if self.is_free else fingerprint(*asked)


@dataclass(frozen=True)
class Reply:
    raw: str  # Exactly what the model wrote, reasoning included.
    status: Status = "ok"
    reason: str = ""  # Why the status is not ok.
    input_tokens: int = 0
    output_tokens: int = 0
    details: dict[str, Any] = field(default_factory=dict)  # What was sent, who answered.


Arrivals = Sequence[tuple[int, Reply]]  # Positions in the list of requests, with their replies.
Ask = Callable[[Sequence[Request]], Sequence[Reply]]


class Model(Protocol):
    """What can be asked. Weights load, and connections open, only when `answer` is called."""

    @property
    def identity(self) -> Mapping[str, object]:
        """All that can change an answer besides the request. It never holds a key."""

    def answer(self, requests: Sequence[Request]) -> Iterator[Arrivals]:
        """Yield replies as soon as they exist, in any order, one for each request."""


def shown_turns(turns: Sequence[Message]) -> str:
    """A chat as one text, for a person or a model that takes no chat."""
    if len(turns) == 1:
        return turns[0]["content"]
    return "\n".join(f"{turn['role'].capitalize()}: {turn['content']}" for turn in turns)


@lru_cache(maxsize=32)
def _choices_key(choices: tuple[str, ...]) -> str:
    return fingerprint(choices)


def stored_replies(model: Model, store: Store) -> dict[str, Reply]:
    """Every stored reply of the model, by request key."""
    return {key: Reply(**fields) for key, fields in _log(model, store).read().items()}


def unanswered(requests: Sequence[Request], replies: dict[str, Reply]) -> dict[str, Request]:
    """The distinct requests that have no reply yet, by key."""
    return {key: request for request in requests if (key := request.key) not in replies}


def ask(
    model: Model, requests: Sequence[Request], store: Store, progress: Report | None = None
) -> list[Reply]:
    """One reply for each request. Failed ones are not stored, so a rerun asks for them again."""
    replies = stored_replies(model, store)
    missing = unanswered(requests, replies)
    if missing:
        keys = list(missing)
        done = 0
        if progress:
            progress(done, len(keys))
        for arrivals in _timed(model.answer(list(missing.values()))):
            arrived = {keys[position]: reply for position, reply in arrivals}
            keep_replies(model, store, arrived)
            replies.update(arrived)
            done += len(arrived)
            if progress:
                progress(done, len(keys))
    return [replies[request.key] for request in requests]


def keep_replies(model: Model, store: Store, replies: Mapping[str, Reply]) -> None:
    """Store replies, which are given by request key. Failed ones are left out."""
    answered = {key: asdict(reply) for key, reply in replies.items() if reply.status != "failed"}
    _log(model, store).add(answered)


def forget_replies(model: Model, store: Store) -> None:
    folder = store.root / "answers" / _MODELS / fingerprint(model.identity)
    for path in children(folder):
        path.unlink(missing_ok=True)
    with suppress(OSError):  # An object store has no folders.
        folder.rmdir()


def asker_of(model: Model, store: Store, label: str) -> Ask:
    return partial(ask, model, store=store, progress=reporter(label))


def timed(reply: Reply, seconds: float) -> Reply:
    """The reply with the time that it took. One that already has a time keeps it."""
    return replace(reply, details={SECONDS: round(seconds, 5)} | reply.details)


def _timed(groups: Iterator[Arrivals]) -> Iterator[Arrivals]:
    """The replies with their times. Those that are made together share theirs."""
    started = time.monotonic()
    for arrivals in groups:
        share = (time.monotonic() - started) / max(len(arrivals), 1)
        yield [(position, timed(reply, share)) for position, reply in arrivals]
        started = time.monotonic()


def _log(model: Model, store: Store) -> AnswerLog:
    return store.answers(_MODELS, fingerprint(model.identity))
