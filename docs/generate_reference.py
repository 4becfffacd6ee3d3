"""Write the pages of docs/reference/ that follow from the code. Run it with `make reference`."""

import dataclasses
import inspect
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from typer.main import get_command

import mmd3_assets
from mmd3_assets.api.evaluation import EvaluationKeywords, ItemKeywords
from mmd3_assets.cli.main import app
from mmd3_assets.defs.columns import COLUMNS
from mmd3_assets.rewrites.engine import DIALECT_RULES
from mmd3_assets.rewrites.normalising import STANDARD_RULES
from mmd3_assets.rewrites.requests import REQUEST_RULES
from mmd3_assets.settings.corpora import Rewrite
from mmd3_assets.settings.root import Settings
from mmd3_assets.settings.section import default_as_toml, tables

FOLDER = Path(__file__).parent / "reference"
NOTICE = "<!-- Generated from the code by `make reference`. Do not edit it here. -->"
KEYWORDS = {"evaluate": EvaluationKeywords, "load_items": ItemKeywords}


def code(text: object) -> str:
    return f"`{text}`" if text else ""


def prose(text: str) -> str:
    """Help is plain text, in which a Markdown reader would swallow `<` and `*`."""
    return re.sub(r"(`[^`]*`)|([<*])", lambda match: match[1] or "\\" + match[2], text)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    cells = ([" ".join(cell.split()).replace("|", "\\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def commands(command: Any, name: str, parent: Any = None) -> Iterator[str]:
    context = command.context_class(command, info_name=name, parent=parent)
    yield f"## {context.command_path}" if parent else "# Commands and flags"
    yield prose(command.help)
    records = list(filter(None, (flag.get_help_record(context) for flag in command.params)))
    if records:
        rows = ((code(flag), prose(meaning)) for flag, meaning in records)
        yield table(("Argument or flag", "Meaning"), rows)
    for inner_name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, inner_name, context)


def settings() -> Iterator[str]:
    yield "# Settings"
    yield "These are the keys of `mmd3.toml`, which `mmd3 init` writes. Paths are relative to it."
    first_header: dict[tuple[str, str | None, str], str] = {}
    for header, description, fields in tables(Settings):
        if header:
            yield from (f"## `{header}`", prose(description))
        rows = []
        repeated: dict[str, list[str]] = {}
        for name, field in fields.items():
            default = default_as_toml(field)
            first = first_header.setdefault((name, field.description, default), header)
            if first == header or len(fields) < 10:
                shown = "Required" if field.is_required() else code(default) or "Unset"
                rows.append((code(name), shown, prose(field.description or "")))
            else:
                repeated.setdefault(first, []).append(code(name))
        if rows:
            yield table(("Key", "Default", "Meaning"), rows)
        for first, names in repeated.items():
            yield f"As in `{first}`: {', '.join(names)}."


def signature(function: Any) -> str:
    """Without its types, whose spelling differs between versions of Python and pandas."""
    declared = inspect.signature(function)
    bare = [given.replace(annotation=given.empty) for given in declared.parameters.values()]
    return str(declared.replace(parameters=bare, return_annotation=declared.empty))


def attributes(kind: type) -> list[str]:
    if not dataclasses.is_dataclass(kind):
        return []
    names = [field.name for field in dataclasses.fields(kind)]
    names += [name for name, value in vars(kind).items() if isinstance(value, property)]
    return [name for name in names if not name.startswith("_")]


def python() -> Iterator[str]:
    yield "# The Python interface"
    yield "Import these names from `mmd3_assets`."
    public = {name: getattr(mmd3_assets, name) for name in mmd3_assets.__all__}
    for name in sorted(public, key=lambda name: (inspect.isclass(public[name]), name)):
        value = public[name]
        yield f"## `{name}`"
        if not inspect.isclass(value):
            yield f"```python\n{name}{signature(value)}\n```"
        yield prose(inspect.cleandoc(value.__doc__))
        if name in KEYWORDS:
            yield f"Keywords: {', '.join(map(code, sorted(KEYWORDS[name].model_fields)))}."
        if inspect.isclass(value) and attributes(value):
            yield f"Attributes: {', '.join(map(code, attributes(value)))}."


def columns() -> Iterator[str]:
    yield "# Columns"
    rows = ((code(name), prose(meaning)) for name, meaning in sorted(COLUMNS.items()))
    yield table(("Column", "Meaning"), rows)


def features() -> Iterator[str]:
    def described(rule: Any) -> list[str]:
        return [code(rule.name), rule.ewave, *rule.propose.__doc__.splitlines()[0].split(" -> ")]

    rates = {
        "`indian`": Rewrite(profile="indian").written_rates,
        "`nigerian`": Rewrite(profile="nigerian").written_rates,
        "`ewave` on games": Rewrite(profile="ewave").rates,
        "`calibrated` on games": Rewrite(profile="calibrated").rates,
        "`nigerian` on games": Rewrite(profile="nigerian").rates,
    }
    header = ("Feature", "eWAVE", "Before", "After")
    rows = (
        [*described(rule), *(str(profile.get(rule.name, "")) for profile in rates.values())]
        for rule in (*DIALECT_RULES.values(), *REQUEST_RULES)
    )
    yield "# Dialect features"
    yield "The last columns give each [profile's](corpora.md#rewrites) rates."
    yield table((*header, *rates), rows)
    yield "## Features that `normalise` removes"
    yield table(header, map(described, STANDARD_RULES))


def pages() -> dict[Path, str]:
    parts = {
        "commands.md": commands(get_command(app), "mmd3"),
        "settings.md": settings(),
        "python.md": python(),
        "columns.md": columns(),
        "features.md": features(),
    }
    return {FOLDER / name: "\n\n".join([NOTICE, *blocks]) + "\n" for name, blocks in parts.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
