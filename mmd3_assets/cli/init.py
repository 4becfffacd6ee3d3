"""`mmd3 init`."""

import json
import os
import shutil
from pathlib import Path
from typing import Annotated

import typer

from mmd3_assets.cli import options
from mmd3_assets.errors import InputError

_HEAD = """\
# Settings for mmd3. None is needed: each line shows its default. To change one, remove the "# "
# before it and before its table's header. NAME is yours to choose, and "..." has no default.
# Flags and the environment win over this file. Paths are relative to it."""


def init(
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
    example: Annotated[
        str,
        typer.Option(metavar="NAME", help="Copy this example of the manual to a new folder NAME."),
    ] = "",
    home: options.Home = None,
    corpus: options.Corpus = None,
    suite: options.Suite = "",
) -> None:
    """Write a commented mmd3.toml that lists every setting, or copy an example."""
    from mmd3_assets.console import say
    from mmd3_assets.files.writing import write_file
    from mmd3_assets.home.opening import refuse_both
    from mmd3_assets.settings.root import FILE_NAME
    from mmd3_assets.settings_file import FILE_VARIABLE

    if example:
        if force or home or corpus or suite:
            raise InputError("--example takes no other flag, since an example has its settings.")
        _copy_example(example)
        say(f"Wrote the folder {example}")
        return
    path = Path(os.environ.get(FILE_VARIABLE) or FILE_NAME)
    if path.exists() and not force:
        raise InputError(f"{path} already exists, and was left as it is. --force replaces it.")
    refuse_both(corpus, suite)
    flags = {"home": home, "corpus": corpus, "suite": suite}
    given = {name: str(value) for name, value in flags.items() if value}
    write_file(path, commented_settings(given))
    say(f"Wrote {path}")


def _copy_example(name: str) -> None:
    package = Path(__file__).parents[1]
    # A wheel has them inside the package, and a clone beside it.
    examples = next(filter(Path.is_dir, (package / "examples", package.parent / "examples")))
    names = sorted(readme.parent.name for readme in examples.glob("*/README.md"))
    if name not in names:
        raise InputError(f"There is no example {name!r}. Choose from {', '.join(names)}.")
    if os.path.lexists(name):
        raise InputError(f"{name} already exists, and was left as it is.")
    Path(name).mkdir()
    for path in filter(Path.is_file, (examples / name).iterdir()):
        shutil.copyfile(path, Path(name, path.name))


def commented_settings(given: dict[str, str]) -> str:
    from mmd3_assets.settings.root import Settings
    from mmd3_assets.settings.section import default_as_toml, tables

    lines = [_HEAD]
    for header, description, fields in tables(Settings):
        lines += ["", f"## {description}", f"# {header}"] if header else [""]
        for name, field in fields.items():
            if header.startswith("[audits.") and name not in ("file", "reviews"):
                continue  # The rest repeats [audit].
            if not header and name in given:
                setting = f"{name} = {json.dumps(given[name], ensure_ascii=False)}"
            else:
                setting = f"# {name} = {default_as_toml(field) or '...'}"
            lines.append(f"{setting:<34}  # {field.description}")
    return "\n".join(lines) + "\n"
