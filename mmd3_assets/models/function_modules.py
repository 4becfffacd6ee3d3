"""The module that `python:MODULE:FUNCTION` names: its files, its revision, and loading it.

Only loading runs any of its code.
"""

import ast
import importlib
import importlib.util
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from mmd3_assets.errors import InputError
from mmd3_assets.files.reading import file_version
from mmd3_assets.models.version import FROM_SOURCE
from mmd3_assets.storage.hashing import file_digest, fingerprint

# Not logs, caches or tables, which the function itself may write.
_MODEL_SUFFIXES = (
    *(".bin", ".ckpt", ".gguf", ".h5", ".j2", ".jinja", ".joblib", ".keras", ".npy", ".npz"),
    *(".onnx", ".pickle", ".pkl", ".pt", ".pth", ".safetensors", ".skops"),
)
_IMPORTED_FOR: dict[str, tuple[str, ...]] = {}  # Why this process last imported each module.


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
