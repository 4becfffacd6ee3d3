"""What a task declares: how an item becomes a request, and a reply an answer."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from typing import ClassVar, TypeVar

import pandas as pd
from jinja2 import StrictUndefined, Template, TemplateSyntaxError, meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from mmd3_assets.errors import InputError
from mmd3_assets.models.asking import Message, Request
from mmd3_assets.models.providers import provider_of
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.storage.hashing import seeded_fraction
from mmd3_assets.tasks.answers import has_phrase, is_correct, normalise, phrase_in
from mmd3_assets.tasks.chats import shown_chat, turns_of
from mmd3_assets.tasks.metric import ACCURACY, Metric
from mmd3_assets.tasks.quantities import has_quantity
from mmd3_assets.tasks.replies import ParsedReply, read_reply
from mmd3_assets.vocabulary import PromptStyle

NOT_TUNABLE = "Free replies cannot be tuned, as the task respond has no right answer to teach."

_TOKENS_TO_CHOOSE = 64  # Room for a sentence around the choice, on top of the choice itself.
_EXAMPLE_CANDIDATES = ("Kite", "Kettle")
_SANDBOX = ImmutableSandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True)
Named = TypeVar("Named", "Task", Metric)


class Task(ABC):
    name: ClassVar[str]  # Lower-case letters, digits and underscores, as it is in partition keys.
    summary: ClassVar[str]  # Completes "The model must ...".
    selects: ClassVar[bool] = False  # Whether it offers the corpus's targets as candidates.
    has_options: ClassVar[bool] = False  # Whether each item brings its own candidates.
    has_labels: ClassVar[bool] = False  # Whether its targets are classes, as a classifier gives.
    # Whether only a candidate is an answer. In a chat too, a local model's are then scored.
    holds_to_candidates: ClassVar[bool] = False
    is_always_chat: ClassVar[bool] = False  # Otherwise a primed local model continues a text.
    is_free: ClassVar[bool] = False  # No reply is the right one, so an item needs no target.
    instruction: ClassVar[str] = ""  # A corpus may give its own. Empty: the task takes none.
    metrics: ClassVar[tuple[Metric, ...]] = (ACCURACY,)  # The main one comes first.
    example: ClassVar[str] = "An example."  # An item's text, to try templates on.
    item_variables: ClassVar[tuple[str, ...]] = ("text",)  # A template needs one of them.

    @abstractmethod
    def template(self, style: PromptStyle) -> str:
        """The built-in Jinja text."""

    @property
    def goal(self) -> str:
        """Tells it from its corpus's other tasks, in a phrase that stands alone."""
        return self.summary

    def variables(self, text: str) -> dict[str, str]:
        return {"text": text.strip()}

    def text_to_embed(self, text: str) -> str:
        return shown_chat(text)

    def candidates(self, targets: Iterable[str], seed: int) -> list[str]:
        """The list to select from: one spelling of each target, in a seeded order."""
        spellings = {normalise(target): target for target in sorted(targets, reverse=True)}
        order = sorted(spellings, key=lambda word: seeded_fraction(seed, "candidate", word))
        return [spellings[word] for word in order]

    def read(self, raw: str, candidates: tuple[str, ...] = ()) -> str | None:
        """The answer in a reply. None if it was cut off."""
        if raw in candidates:
            return raw
        said = read_reply(raw)
        if said is None:
            return None
        return said.marked if said.is_open else self._answer(said, candidates)

    def is_unclear(self, raw: str, answer: str, target: str, candidates: tuple[str, ...]) -> bool:
        """Whether a reply that was not read as right may have meant the target all the same."""
        if answer in candidates:
            return False
        said = read_reply(raw)
        return said is not None and self._may_mean(said, answer, target, candidates)

    def _may_mean(
        self, said: ParsedReply, answer: str, target: str, candidates: tuple[str, ...]
    ) -> bool:
        text = said.marked if said.marked and not said.is_open else "\n".join(said.lines)
        has_amount = has_quantity(text, target)
        return has_phrase(text, target) if has_amount is None else has_amount

    def is_correct(self, answer: str, target: str) -> bool:
        return is_correct(answer, target)

    def has(self, metric: Metric) -> bool:
        return any(known.name == metric.name for known in self.metrics)

    def chance(self, items: pd.DataFrame) -> float:
        """The accuracy that can be had on these items without reading them."""
        shares = items["target"].str.casefold().value_counts(normalize=True)
        # With one target there is nothing to tell apart, as in an audit of passes and failures.
        return float(shares.max()) if len(shares) > 1 else 0

    def obstacle(self, version: ModelVersion) -> str:
        """Why this kind of model cannot do the task; empty if it can."""
        if version.classes and not self.has_labels:
            return "A classifier can only give its own labels."
        if provider_of(version).only_selects and not (self.selects or self.has_options):
            return "An embedding model can only select from a list."
        return ""

    def suits(self, version: ModelVersion) -> bool:
        return not self.obstacle(version)

    def request(
        self, version: ModelVersion, text: str, candidates: Sequence[str], instruction: str = ""
    ) -> Request:
        offered = self._offered(candidates)
        if provider_of(version).only_selects:
            return Request(prompt=self.text_to_embed(text), choices=offered)
        style = version.protocol.prompt
        source = version.protocol.templates.get(self.name, self.template(style))
        if style == "primed" and provider_of(version).scores_choices and not self.is_always_chat:
            readable = shown_chat(text)
            prompt = self._render(source, readable, offered, instruction, constrained=bool(offered))
            return Request(prompt=prompt, choices=offered)
        if not self.holds_to_candidates:
            return Request(messages=self._said(source, text, offered, instruction))
        is_scored = provider_of(version).scores_choices
        messages = self._said(source, text, offered, instruction, constrained=is_scored)
        if is_scored:
            return Request(messages=messages, choices=offered)
        room = _TOKENS_TO_CHOOSE + max(map(len, offered)) // 2
        return Request(messages=messages, max_tokens=room)

    def reply_to(
        self, version: ModelVersion, request: Request, target: str, candidates: tuple[str, ...]
    ) -> str:
        """The right reply, as tuning teaches it."""
        return target

    def messages(
        self, text: str, candidates: Sequence[str], instruction: str = ""
    ) -> tuple[Message, ...]:
        """The built-in zero-shot chat, as the `questions` table holds it."""
        return self._said(self.template("zero-shot"), text, self._offered(candidates), instruction)

    def prompt_key(self, version: ModelVersion) -> str:
        """A key that changes when a release changes how this model is asked."""
        return self.request(version, self.example, _EXAMPLE_CANDIDATES).key

    def check_template(self, source: str) -> None:
        """Raise InputError for a template that cannot make a prompt, before any work starts."""
        self._said(source, self.example, self._offered(_EXAMPLE_CANDIDATES), "")

    def _answer(self, said: ParsedReply, candidates: tuple[str, ...]) -> str:
        return phrase_in(said)

    def _listing(self, candidates: tuple[str, ...]) -> dict[str, object]:
        """Further variables, about the candidates."""
        return {}

    def _offered(self, candidates: Sequence[str]) -> tuple[str, ...]:
        return tuple(candidates) if self.selects or self.has_options else ()

    def _said(
        self,
        source: str,
        text: str,
        offered: tuple[str, ...],
        instruction: str,
        *,
        constrained: bool = False,
    ) -> tuple[Message, ...]:
        """The template wraps the user's last turn, and any earlier turns come before it."""
        *earlier, last = turns_of(text) or (Message(role="user", content=text),)
        content = self._render(
            source, last["content"], offered, instruction, chat=True, constrained=constrained
        )
        return (*earlier, Message(role="user", content=content))

    def _render(
        self,
        source: str,
        text: str,
        candidates: tuple[str, ...],
        instruction: str,
        *,
        chat: bool = False,
        constrained: bool = False,
    ) -> str:
        shared = {"candidates": candidates, "constrained": constrained, "chat": chat}
        values = {**self.variables(text), **shared, **self._listing(candidates)}
        if self.instruction:
            values["instruction"] = instruction or self.instruction
        template = _compile(source, self, tuple(values))
        try:
            return template.render(values).strip()
        except Exception as error:  # A template is a small program, and can raise anything.
            raise InputError(f"The {self.name} template could not be filled in: {error}") from error


class ByName(dict[str, Named]):
    """Tasks or metrics by name. An unknown name is an error, so it never stands for another."""

    def __init__(self, kind: str, things: Iterable[Named] = ()) -> None:
        self._kind = kind
        for thing in things:
            self.add(thing)

    def add(self, thing: Named) -> Named:
        if type(self.setdefault(thing.name, thing)) is not type(thing):
            raise ValueError(f"Two kinds of {self._kind} are named {thing.name}.")
        return thing

    def __missing__(self, name: str) -> Named:
        raise InputError(f"There is no {self._kind} {name!r}. Choose from {', '.join(self)}.")


TASKS = ByName[Task]("task")


def metrics_of(tasks: Iterable[Task]) -> ByName[Metric]:
    return ByName("metric", (metric for task in tasks for metric in task.metrics))


@cache
def built_in_template(name: str) -> str:
    return (files("mmd3_assets.tasks") / "templates" / f"{name}.j2").read_text(encoding="utf-8")


@lru_cache(maxsize=64)
def _compile(source: str, task: Task, variables: tuple[str, ...]) -> Template:
    title = f"The {task.name} template"
    try:
        template = _SANDBOX.from_string(source)
        used = meta.find_undeclared_variables(_SANDBOX.parse(source))
    except TemplateSyntaxError as error:
        raise InputError(f"{title}, line {error.lineno}: {error.message}") from error
    unknown = sorted(used - set(variables))
    if unknown:
        raise InputError(
            f"{title} uses the unknown variable {unknown[0]!r}. It can use: {', '.join(variables)}."
        )
    if used.isdisjoint(task.item_variables):
        wanted = " or ".join(f"{{{{ {name} }}}}" for name in task.item_variables)
        raise InputError(f"{title} never shows the item. Add {wanted}.")
    return template
