"""What a task declares: how an item becomes a request, and a reply an answer."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import ClassVar, TypeVar

from jinja2 import StrictUndefined, Template, TemplateSyntaxError, meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from mmd3_assets.errors import InputError
from mmd3_assets.models.asking import Message, Request
from mmd3_assets.models.registry import ModelVersion
from mmd3_assets.tasks.answers import is_correct, read_answer
from mmd3_assets.tasks.metric import ACCURACY, Metric
from mmd3_assets.vocabulary import PromptStyle

_EXAMPLE_CANDIDATES = ("Kite", "Kettle")
_SANDBOX = ImmutableSandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True)


class Task(ABC):
    name: ClassVar[str]  # Lower-case letters, digits and underscores, as it is in partition keys.
    summary: ClassVar[str]  # Completes "The model must ...".
    selects: ClassVar[bool] = False  # Whether it offers the corpus's targets as candidates.
    metrics: ClassVar[tuple[Metric, ...]] = (ACCURACY,)  # Accuracy comes first.
    example: ClassVar[str] = "An example."  # An item's text, to try templates on.
    item_variables: ClassVar[tuple[str, ...]] = ("text",)  # A template needs one of them.

    @abstractmethod
    def template(self, style: PromptStyle) -> str:
        """The built-in Jinja text."""

    def variables(self, text: str) -> dict[str, str]:
        return {"text": text.strip()}

    def text_to_embed(self, text: str) -> str:
        return text

    def read(self, raw: str) -> str | None:
        """The answer in a reply. None if it was cut off."""
        return read_answer(raw)

    def is_correct(self, answer: str, target: str) -> bool:
        return is_correct(answer, target)

    def has(self, metric: Metric) -> bool:
        return any(own.name == metric.name for own in self.metrics)

    def suits(self, version: ModelVersion) -> bool:
        return self.selects or version.can_write

    def request(self, version: ModelVersion, text: str, candidates: Sequence[str]) -> Request:
        offered = tuple(candidates) if self.selects else ()
        if version.kind == "embed":
            return Request(prompt=self.text_to_embed(text), choices=offered)
        style = version.protocol.prompt
        source = version.protocol.templates.get(self.name, self.template(style))
        if style == "primed" and version.kind == "hf":
            return Request(prompt=self._render(source, text, offered, chat=False), choices=offered)
        return Request(messages=self.messages(text, offered, source))

    def messages(
        self, text: str, candidates: Sequence[str], source: str = ""
    ) -> tuple[Message, ...]:
        """A chat; by default the built-in zero-shot one, as the `questions` table holds it."""
        offered = tuple(candidates) if self.selects else ()
        content = self._render(source or self.template("zero-shot"), text, offered, chat=True)
        return (Message(role="user", content=content),)

    def prompt_key(self, version: ModelVersion) -> str:
        """Changes when a release changes how this model is asked."""
        return self.request(version, self.example, _EXAMPLE_CANDIDATES).key

    def check_template(self, source: str) -> None:
        """Raise InputError for a template that cannot make a prompt, before any work starts."""
        self._render(source, self.example, _EXAMPLE_CANDIDATES * self.selects, chat=True)

    def _render(self, source: str, text: str, candidates: tuple[str, ...], *, chat: bool) -> str:
        constrained = bool(candidates) and not chat
        shared = {"candidates": candidates, "constrained": constrained, "chat": chat}
        values = {**self.variables(text), **shared}
        template = _compile(source, self, tuple(values))
        try:
            return template.render(values).strip()
        except Exception as error:  # A template is a small program, and can raise anything.
            raise InputError(f"The {self.name} template could not be filled in: {error}") from error


Named = TypeVar("Named", Task, Metric)


class ByName(dict[str, Named]):
    """An unknown name is an error, so it can never stand for another task or metric."""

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


@lru_cache(maxsize=64)
def _compile(source: str, task: Task, variables: tuple[str, ...]) -> Template:
    title = f"The {task.name} template"
    try:
        template = _SANDBOX.from_string(source)
        used = meta.find_undeclared_variables(_SANDBOX.parse(source))
    except TemplateSyntaxError as error:
        raise InputError(f"{title}, line {error.lineno}: {error.message}") from error
    if unknown := sorted(used - set(variables)):
        raise InputError(
            f"{title} uses the unknown variable {unknown[0]!r}. It can use: {', '.join(variables)}."
        )
    if used.isdisjoint(task.item_variables):
        wanted = " or ".join(f"{{{{ {name} }}}}" for name in task.item_variables)
        raise InputError(f"{title} never shows the item. Add {wanted}.")
    return template
