"""Python functions as models.

A function is asked a batch at a time, so that what it has answered outlasts an exception.
"""

import asyncio
import inspect
import os
import re
import traceback
from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from threading import Thread
from typing import Any, cast

import numpy as np
import pandas as pd

from mmd3_assets.errors import InputError, WorkError
from mmd3_assets.files.cells import cell_text
from mmd3_assets.files.wording import plural, shown
from mmd3_assets.models.asking import Arrivals, Message, Reply, Request
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.storage.hashing import fingerprint

_BATCH = 32
_SECRET = re.compile("KEY|TOKEN|SECRET|PASS|CREDENTIAL", re.IGNORECASE)
_CALLER: ContextVar["Caller | None"] = ContextVar("caller", default=None)


@dataclass(frozen=True)
class Question:
    """One item, without its answer. `messages` is the whole prompt, as a chat."""

    id: str
    subset: str
    task: str
    text: str
    choices: tuple[str, ...]
    messages: list[Message]

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]


@dataclass(frozen=True)
class FunctionRequest(Request):
    """A request that names its item. A function sees that, so equal texts share no reply."""

    item: tuple[str, str, str] = field(kw_only=True)  # Its id, subset and task.

    @property
    def key(self) -> str:
        return fingerprint(super().key, self.item)

    def question(self) -> Question:
        return Question(*self.item, self.prompt, self.choices, [m.copy() for m in self.messages])


Function = Callable[[list[Question]], Any]


@dataclass
class Caller:
    """A program that has called `evaluate`."""

    functions: dict[str, Function] = field(default_factory=dict)  # By name.
    raised: BaseException | None = None  # Dagster would hand back only a copy of its text.


@contextmanager
def calling() -> Iterator[Caller]:
    caller = Caller()
    token = _CALLER.set(caller)
    try:
        yield caller
    finally:
        _CALLER.reset(token)


def passed_function(name: str) -> Function | None:
    """The function of this name that was passed to the present call of `evaluate`."""
    caller = _CALLER.get()
    return caller.functions.get(name) if caller else None


@dataclass(frozen=True)
class FunctionModel:
    version: ModelVersion
    load: Callable[[], Function]
    command: str = ""  # With no revision, a reply holds only for the command that got it,
    corpus: str = ""  # and is dropped once that corpus has its cells.

    @property
    def identity(self) -> Mapping[str, object]:
        if self.version.is_unpinned:
            return {"function": self.version.line, "command": self.command, "corpus": self.corpus}
        return {"function": self.version.spec, "revision": self.version.revision}

    def answer(self, requests: Sequence[Request]) -> Iterator[Arrivals]:
        with self._reporting():
            function = self.load()
        size = getattr(function, "batch_size", None)
        size = size if isinstance(size, int) and size > 0 else _BATCH
        for start in range(0, len(requests), size):
            batch = cast(Sequence[FunctionRequest], requests[start : start + size])
            with self._reporting():
                replies = function([request.question() for request in batch])
                replies = _awaited(replies) if inspect.iscoroutine(replies) else replies
                replies = self._listed(replies, len(batch))
            yield list(enumerate(map(self._reply, replies, batch), start))

    def _listed(self, replies: Any, count: int) -> list[Any]:
        is_no_list = isinstance(replies, str | bytes | Mapping | set | pd.DataFrame)
        if is_no_list or not isinstance(replies, Iterable):
            given = f"one {type(replies).__name__}"
        else:
            listed = list(replies)
            if len(listed) == count:
                return listed
            given = f"a list of {len(listed):,}"
        raise InputError(
            f"{self.version.name} was given {plural(count, 'question')} and returned {given}. "
            "It must return one reply for each, in their order."
        )

    def _reply(self, value: Any, request: Request) -> Reply:
        value = value.item() if isinstance(value, np.generic) else value
        if value is None or value is pd.NA or (isinstance(value, float) and np.isnan(value)):
            return Reply("", "failed", "the function gave no reply")
        if not isinstance(value, str | int | float):
            raise InputError(
                f"{self.version.name} replied {shown(repr(value))}, which is a "
                f"{type(value).__name__}. A reply is a text or a label."
            )
        if isinstance(value, bool) and set(request.choices) == {"0", "1"}:
            value = int(value)  # As from `probabilities > 0.5`.
        elif value in (0, 1) and set(map(str.lower, request.choices)) == {"false", "true"}:
            value = bool(value)
        return Reply(cell_text(value).encode(errors="replace").decode())

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            caller = _CALLER.get()
            if caller:
                caller.raised = error
                error.add_note(_how_to_resume(self.version))
            place = traceback.extract_tb(error.__traceback__)[-1]
            raise WorkError(
                f"{self.version.name} raised {type(error).__name__} at {Path(place.filename).name}"
                f", line {place.lineno}: {_without_secrets(str(error))[:500].rstrip('.')}. "
                + _how_to_resume(self.version)
            ) from None


def _how_to_resume(version: ModelVersion) -> str:
    if version.is_unpinned:
        return "It has no revision, so the next evaluation asks it everything again."
    return "Its earlier replies are kept, so the next evaluation asks only for the rest."


def _awaited(replies: Coroutine[Any, Any, Any]) -> Any:
    future = asyncio.run_coroutine_threadsafe(replies, _loop())
    try:
        return future.result()
    finally:
        future.cancel()  # After Ctrl-C.


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """An event loop in its own thread, since a notebook's is busy.

    It lasts, since clients and locks hold on to it.
    """
    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, name="mmd3-functions", daemon=True).start()
    return loop


def _without_secrets(message: str) -> str:
    """The message less keys and passwords, since it goes to the run's log and to alerts."""
    for name, value in os.environ.items():
        if _SECRET.search(name) and len(value) >= 8:
            message = message.replace(value, f"${name}")
    return re.sub(
        r"(?i)(bearer |(?:key|token|secret|password)=|://[^/\s:]*:)[^\s&@]+", r"\1…", message
    )
