"""Turn a masked conversation into the request that a model is asked."""

import re
from collections.abc import Sequence
from functools import lru_cache
from importlib.resources import files

from jinja2 import StrictUndefined, Template, TemplateSyntaxError, meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from mmd3_assets.errors import InputError
from mmd3_assets.models.protocol import Message, Request
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.vocabulary import DESCRIBER, GUESSER, MASK, MASKED_LINE, PromptStyle, Task

VARIABLES = ("conversation", "clues", "candidates", "mask", "constrained", "chat")

_EXAMPLE = f"Describer: It flies.\n{MASKED_LINE}"
_EXAMPLE_CANDIDATES = ("Kite", "Kettle")
_ROLE = re.compile(rf"^(?:{DESCRIBER}|{GUESSER}): ")
_SANDBOX = ImmutableSandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True)


def build_request(
    version: ModelVersion, task: Task, text: str, candidates: Sequence[str]
) -> Request:
    """The request for one item. TWP never sees the candidates."""
    offered = tuple(candidates) if task == "tws" else ()
    if version.kind == "embed":
        return Request(prompt=_speech(text), choices=offered)
    style = version.protocol.prompt
    source = version.protocol.templates.get(task, built_in_template(style, task))
    completion = style == "primed" and version.kind == "hf"
    content = _render(source, task, text, offered, completion=completion)
    if completion:
        return Request(prompt=content, choices=offered)
    return Request(messages=(Message(role="user", content=content),))


def prompt_key(version: ModelVersion, task: Task) -> str:
    """Changes when a release changes how this model is asked."""
    return build_request(version, task, _EXAMPLE, _EXAMPLE_CANDIDATES).key


def zero_shot_messages(task: Task, text: str, candidates: Sequence[str]) -> tuple[Message, ...]:
    """The built-in zero-shot chat, as the `questions` table holds it."""
    offered = tuple(candidates) if task == "tws" else ()
    content = _render(built_in_template("zero-shot", task), task, text, offered, completion=False)
    return (Message(role="user", content=content),)


@lru_cache
def built_in_template(style: PromptStyle, task: Task) -> str:
    # The tasks share the primed text, so that a local model reads each conversation once.
    name = "primed.j2" if style == "primed" else f"zero-shot-{task}.j2"
    return (files("mmd3_assets.tasks") / "templates" / name).read_text(encoding="utf-8")


def check_template(source: str, task: Task) -> None:
    """Raise InputError for a user's template that cannot make a prompt, before any work starts."""
    offered = _EXAMPLE_CANDIDATES if task == "tws" else ()
    _render(source, task, _EXAMPLE, offered, completion=False)


def _render(
    source: str, task: Task, text: str, candidates: tuple[str, ...], *, completion: bool
) -> str:
    template = _compile(source, task)
    try:
        return template.render(
            conversation=text.strip(),
            clues=_clues(text),
            candidates=candidates,
            mask=MASK,
            constrained=completion and bool(candidates),
            chat=not completion,
        ).strip()
    except Exception as error:  # A template is a small program, and can raise anything.
        raise InputError(f"The {task} template could not be filled in: {error}") from error


@lru_cache(maxsize=64)
def _compile(source: str, task: Task) -> Template:
    try:
        template = _SANDBOX.from_string(source)
        used = meta.find_undeclared_variables(_SANDBOX.parse(source))
    except TemplateSyntaxError as error:
        raise InputError(f"The {task} template, line {error.lineno}: {error.message}") from error
    if unknown := sorted(used - set(VARIABLES)):
        raise InputError(
            f"The {task} template uses the unknown variable {unknown[0]!r}. "
            f"It can use: {', '.join(VARIABLES)}."
        )
    if not used & {"conversation", "clues"}:
        raise InputError(
            f"The {task} template never shows the game. Add {{{{ conversation }}}}, "
            "or {{ clues }} for the conversation without its masked line."
        )
    return template


def _clues(text: str) -> str:
    lines = (line.strip() for line in text.splitlines())
    return "\n".join(line for line in lines if line and line != MASKED_LINE)


def _speech(text: str) -> str:
    """Without role labels, which say nothing about the target and dilute an embedding."""
    return " ".join(_ROLE.sub("", line) for line in _clues(text).splitlines())
