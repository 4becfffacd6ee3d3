"""What a function is asked."""

from dataclasses import dataclass, field
from typing import Any

from mmd3_assets.hashing import fingerprint
from mmd3_assets.models.asking import Message, Request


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
