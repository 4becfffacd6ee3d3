"""Python functions as models.

Only asking the function that `python:MODULE:FUNCTION` names runs any of its code. A function is
asked a batch at a time, so that what it has answered outlasts an exception.
"""

import ast
import asyncio
import importlib
import importlib.util
import inspect
import os
import re
import sys
import traceback
from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache, lru_cache
from importlib.machinery import PathFinder
from pathlib import Path
from threading import Thread
from typing import Any, cast

import numpy as np
import pandas as pd

from mmd3_assets.errors import InputError, WorkError
from mmd3_assets.files.cells import cell_text
from mmd3_assets.files.reading import file_version
from mmd3_assets.files.wording import plural, shown
from mmd3_assets.models.asking import Arrivals, Message, Reply, Request
from mmd3_assets.models.version import FROM_SOURCE, ModelVersion
from mmd3_assets.storage.hashing import file_digest, fingerprint

_BATCH = 32
_SECRET = re.compile("KEY|TOKEN|SECRET|PASS|CREDENTIAL", re.IGNORECASE)
# Not logs, caches or tables, which the function itself may write.
_MODEL_SUFFIXES = (
    *(".bin", ".ckpt", ".gguf", ".h5", ".j2", ".jinja", ".joblib", ".keras", ".npy", ".npz"),
    *(".onnx", ".pickle", ".pkl", ".pt", ".pth", ".safetensors", ".skops"),
)
_IMPORTED_FOR: dict[str, tuple[str, ...]] = {}  # Why this process last imported each module.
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


def function_path(text: str) -> str:
    """MODULE:FUNCTION, also from a path such as models/router.py:answer."""
    module, _, name = text.partition(":")
    module = module.removeprefix("./").removesuffix(".py").replace("/", ".")
    if not all(part.isidentifier() for part in (*module.split("."), *name.split("."))):
        raise InputError(f"python:{text} names no function. Write python:MODULE:FUNCTION.")
    return f"{module}:{name}"


def module_files(path: str, folders: Sequence[Path]) -> list[Path]:
    """The module's file, those of the project's modules that it imports, and their model files."""
    trees = _trees(path.partition(":")[0], folders)
    named = (
        model_file
        for file, tree in trees.values()
        for model_file in _model_files(file, tree, folders)
    )
    return [*(file for file, _ in trees.values()), *dict.fromkeys(named)]


def module_revision(path: str, folders: Sequence[Path]) -> str:
    return FROM_SOURCE + fingerprint(*map(_digest_of, module_files(path, folders)))[:8]


def load_function(path: str, revision: str, folders: Sequence[Path], command: str = "") -> Any:
    """Import the function: anew for another revision or command, as an import may read files."""
    module, _, name = path.partition(":")
    now = module_revision(path, folders)
    if revision.startswith(FROM_SOURCE) and now != revision:
        raise InputError(
            f"{module} has changed since this version was registered. "
            f"Evaluate it as it is now, with --model python:{path}."
        )
    purpose = (now, revision, command)
    if _IMPORTED_FOR.get(module) != purpose:  # A worker or a notebook outlives an edit.
        for stale_module in _trees(module, folders):
            sys.modules.pop(stale_module, None)
    sys.path[:0] = [str(folder) for folder in dict.fromkeys(folders) if str(folder) not in sys.path]
    # Python would trust cached code after an edit of the same length within the same second.
    earlier_setting = sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    try:
        imported = importlib.import_module(module)
    finally:
        sys.dont_write_bytecode = earlier_setting
    _IMPORTED_FOR[module] = purpose
    function: Any = imported
    for part in name.split("."):
        function = getattr(function, part, None)
    if not callable(function):
        raise InputError(f"{imported.__file__} has no function {name}.")
    return function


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


def _trees(module: str, folders: Sequence[Path]) -> dict[str, tuple[Path, ast.Module]]:
    """The file and syntax tree of a module, and of the project's modules that it imports."""
    importlib.invalidate_caches()
    package = module.partition(".")[0]
    waiting = [module]
    trees = {}
    while waiting:
        name = waiting.pop()
        if name in trees:
            continue
        file = _source_file(name, folders, package)
        if file:
            tree = _parsed(file, file_version(file))
            trees[name] = file, tree
            waiting += [name.rpartition(".")[0], *_imports(name, file, tree)]
    if module not in trees:
        raise InputError(f"There is no module {module} in {folders[0]}, or installed.")
    return trees


def _source_file(name: str, folders: Sequence[Path], package: str) -> Path | None:
    """A module's file. An installed module counts only if it is in the function's own package."""
    top, *inner = name.split(".")
    spec = PathFinder.find_spec(top, list(map(str, folders))) if top else None
    if spec is None and top == package:
        with suppress(ValueError):
            spec = importlib.util.find_spec(top)
    for part in inner:
        places = list(spec.submodule_search_locations or ()) if spec else []
        spec = PathFinder.find_spec(part, places)
    return Path(spec.origin) if spec and spec.origin and spec.origin.endswith(".py") else None


def _imports(module: str, file: Path, tree: ast.Module) -> Iterator[str]:
    package = module if file.stem == "__init__" else module.rpartition(".")[0]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from (base, *(f"{base}.{alias.name}" for alias in node.names))


def _model_files(file: Path, tree: ast.Module, folders: Sequence[Path]) -> Iterator[Path]:
    values = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    for text in (value for value in values if isinstance(value, str)):
        yield from _model_files_at(text, [file.parent, *folders])


def _model_files_at(text: str, folders: Sequence[Path]) -> Iterator[Path]:
    if not text.strip("./") or len(text) >= 1000:
        return
    for folder in folders:
        path = folder / text
        with suppress(OSError, ValueError):
            files = sorted(path.iterdir()) if path.is_dir() else [path]
            yield from (file for file in files if file.suffix in _MODEL_SUFFIXES and file.is_file())


@lru_cache(maxsize=1024)
def _parsed(file: Path, _version: tuple[int, ...]) -> ast.Module:
    try:
        return ast.parse(file.read_bytes())
    except SyntaxError as error:
        raise InputError(f"{file}, line {error.lineno}: {error.msg}.") from None


@lru_cache(maxsize=1024)
def _digest(file: Path, version: tuple[int, ...]) -> str:
    """What stands for a file in a revision. A module's comments and layout are no part of it."""
    return ast.unparse(_parsed(file, version)) if file.suffix == ".py" else file_digest(file)


def _digest_of(file: Path) -> str:
    return _digest(file, file_version(file))
