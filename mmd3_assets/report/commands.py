"""The commands that a report shows. Each can be pasted as it stands, so none has a blank."""

import shlex
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


class NextStep(NamedTuple):
    words: str
    command: str = ""


class Commands(ABC):
    flags: str = ""  # Those that make the policy differ from the settings'.
    caution = ""  # On what a command under other flags leaves behind.

    @abstractmethod
    def judging(self, model: str, *flags: str) -> str:
        """The command that judges a model again, under the page's policy and these flags."""

    @abstractmethod
    def signing(self, model: str) -> str: ...


@dataclass(frozen=True)
class HomeCommands(Commands):
    """Each names its corpus or suite, since a home remembers the last one."""

    place: tuple[str, str]
    program: Sequence[str] = ("mmd3",)
    flags: str = ""

    def command(self, verb: str, *words: str, corpus: str = "") -> str:
        place = ("--corpus", corpus) if corpus else self.place
        return shlex.join([*self.program, *verb.split(), *place, *words])

    def judging(self, model: str, *flags: str) -> str:
        return self.under_policy("gate", model, *flags)

    def signing(self, model: str) -> str:
        return self.under_policy("sign-off", model)

    def under_policy(self, verb: str, model: str, *flags: str) -> str:
        words = ["--model", model, *shlex.split(self.flags), *flags]
        values = dict(zip(words[::2], words[1::2], strict=True))  # The last of each flag stays.
        return self.command(verb, *(word for pair in values.items() for word in pair))


@dataclass(frozen=True)
class AuditCommands(Commands):
    """An audit's folder remembers its policy. An audit from Python has no commands."""

    arguments: Sequence[str] = ()  # Those of `mmd3 audit`.
    signed_as: str = ""  # Its folder, or its name in the settings.
    program: Sequence[str] = ("mmd3",)

    caution = " Its folder then keeps that margin for every later audit."

    def judging(self, model: str, *flags: str) -> str:
        return shlex.join(["mmd3", "audit", *self.arguments, *flags]) if self.arguments else ""

    def signing(self, model: str) -> str:
        words = [*self.program, "sign-off", "--audit", self.signed_as]
        return shlex.join(words) if self.signed_as else ""
