"""Read the settings: from flags, then the environment, then mmd3.toml.

`settings/` declares them. This module lies above the tasks, so that it can refuse a misspelt task
or metric with its line.
"""

import difflib
import json
import os
import re
import shlex
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from mmd3_assets.errors import InputError
from mmd3_assets.files.encoding import NotText, as_utf8
from mmd3_assets.settings.root import FILE_NAME, Settings
from mmd3_assets.settings.section import Section, section_of, tables
from mmd3_assets.storage.store import REPAIR
from mmd3_assets.tasks.task import TASKS, metrics_of

FILE_VARIABLE = "MMD3_SETTINGS"
VARIABLES = {"home": "MMD3_HOME", "corpus": "MMD3_CORPUS", "store": "MMD3_STORE"}
_MAX_BYTES = 1 << 20


def load_settings(
    file: str | Path | None = None, *, home: str | Path | None = None, corpus: str | None = None
) -> Settings:
    """Read `file`, else $MMD3_SETTINGS, else ./mmd3.toml if it is there.

    Paths in the file are relative to the file; the others to the working directory.
    """
    named = file or os.environ.get(FILE_VARIABLE)
    path = Path(named or FILE_NAME).expanduser().resolve()
    flags = {"home": home, "corpus": corpus}
    given = {key: flags.get(key) or os.environ.get(name) for key, name in VARIABLES.items()}
    chosen = {key: str(value) for key, value in given.items() if value}
    absolute = Settings.model_validate(chosen).model_dump(include=set(chosen))
    if "corpus" in chosen:
        absolute["suite"] = ""
    settings = _read(path, absolute, required=bool(named))
    if chosen.get("corpus") in settings.corpora:  # Its name wins over a folder of that name.
        return _read(path, absolute | {"corpus": chosen["corpus"]}, required=bool(named))
    return settings


def reloaded(settings: Settings) -> Settings:
    """The settings as their file has them now, for processes that outlive an edit."""
    if settings._file is None:
        return settings
    return _read(settings._file, settings._overrides, required=False)


def _read(path: Path, overrides: dict[str, Any], *, required: bool) -> Settings:
    text = _text_of(path) if required or path.exists() else ""
    try:
        table = {**tomllib.loads(text), **overrides}
        settings = Settings.model_validate(table, context={"folder": path.parent})
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}.") from error
    except ValidationError as error:
        # Not chained: pydantic's message repeats the value, which may be a pasted key.
        raise InputError(_explain(path, text, error.errors()[0])) from None
    settings._file = path
    settings._overrides = overrides
    require_known_names(settings, text)
    return settings


def require_known_names(settings: Settings, text: str = "") -> None:
    """Refuse a task or a metric that does not exist. `text` is that of the settings' file."""
    for place, name, known in _task_and_metric_names(settings):
        try:
            known[name]
        except InputError as error:
            message = _with_line(settings._file or "The settings", text, place, str(error))
            raise InputError(message) from None


def _task_and_metric_names(
    settings: Settings,
) -> Iterator[tuple[list[str], str, Mapping[str, Any]]]:
    """Each name of a task or a metric, with its place in the file and all that it could name."""
    for table, entries in (("models", settings.models), ("watch", settings.watch)):
        for entry in entries:
            for task in entry.templates:
                yield [table, "templates", task], task, TASKS
    for watch in settings.watch:
        for task in watch.tasks:
            yield ["watch", "tasks"], task, TASKS
    for task in settings.gate.tasks:
        yield ["gate", "tasks"], task, TASKS
    yield ["gate", "metric"], settings.gate.metric, metrics_of(TASKS.values())


def _text_of(path: Path) -> str:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"{path}: a settings file can be 1 MB at most.")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from error
    try:
        return as_utf8(content).decode()
    except NotText as problem:
        cause = "not UTF-8. Save the file as UTF-8."
        raise InputError(f"{path}, line {problem.row}: {cause}") from problem


def _explain(path: Path, text: str, error: ErrorDetails) -> str:
    names = [part for part in error["loc"] if isinstance(part, str) and part != "[key]"]
    cause = error["msg"].removeprefix("Value error, ")
    if error["type"] == "extra_forbidden":
        cause = _unknown(names[-1], error["loc"][:-1])
    return _with_line(path, text, names, cause)


def _with_line(path: Path | str, text: str, names: list[str], cause: str) -> str:
    line = _line_of(text, names)
    where = f"{path}, line {line}" if line else str(path)
    ending = "" if cause.endswith((".", "?")) else "."
    return f"{where}: {'.'.join(names)}: {cause[:1].lower()}{cause[1:]}{ending}"


def _unknown(name: str, place: Sequence[str | int]) -> str:
    section: type[Section] = Settings
    for part in place:
        field = section.model_fields.get(str(part))
        if field:
            section = section_of(field.annotation) or section
    similar = difflib.get_close_matches(name, section.model_fields, n=1)
    everywhere = [
        (key, f"under {header}" if header else "at the top")
        for header, _, keys in tables(Settings)
        for key in keys
    ]
    homes = [where for key, where in everywhere if key == name]
    if homes:
        return f"there is no such setting here; it belongs {' or '.join(homes)}"
    if similar:
        return f"there is no such setting; did you mean {similar[0]}?"
    places = dict(everywhere)
    elsewhere = difflib.get_close_matches(name, places, n=1)
    if elsewhere:
        return f"there is no such setting; did you mean {elsewhere[0]}, {places[elsewhere[0]]}?"
    return "there is no such setting"


def _line_of(text: str, names: list[str]) -> int:
    """The line of the deepest of these nested names that the text holds, or 0."""
    position = None
    for name in names:
        key = re.compile(rf"^[^#\n]*?(?<![\w-]){re.escape(name)}[\"']?\s*[=.\]]", re.MULTILINE)
        match = key.search(text, position or 0)
        if match:
            position = match.start()
    return 0 if position is None else text.count("\n", 0, position) + 1


def settings_text(settings: Settings) -> str:
    """The settings as JSON for another process. An unset part of the policy stays the corpus's."""
    gate = settings.gate.model_dump(mode="json", exclude_unset=True)
    return json.dumps(settings.model_dump(mode="json") | {"gate": gate})


def repair_command(settings: Settings) -> str:
    is_usual = settings.home == Path(".mmd3").resolve()
    return REPAIR + ("" if is_usual else f" --home {shlex.quote(str(settings.home))}")
