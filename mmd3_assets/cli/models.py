"""`mmd3 models`."""

from typing import Annotated, Any, Literal

import typer

from mmd3_assets.cli import options
from mmd3_assets.console import deliver, say, warn
from mmd3_assets.files.wording import printable
from mmd3_assets.vocabulary import SPEC_FORMS

app = typer.Typer(no_args_is_help=True, help="Add, list and remove the home's models.")

_COLUMNS = "name family spec revision prompt candidates quantisation address registered_at"


@app.command()
def add(
    specs: Annotated[list[str], typer.Argument(help=f"{SPEC_FORMS}.")],
    name: Annotated[str, typer.Option(metavar="TEXT", help="In place of a made-up name.")] = "",
    family: options.Family = "",
    prompt: options.Prompt = None,
    tune: Annotated[
        bool, typer.Option("--tune", help="With a recipe, so that the UI can train its adapters.")
    ] = False,
    preset: options.Preset = None,
    seeds: options.Seeds = None,
    protocol: options.Protocol = None,
    quantisation: options.Quantisation = None,
    adapter: options.Adapter = None,
    endpoint: options.Endpoint = "",
    home: options.Home = None,
) -> None:
    """Pin a model to its revision and protocol, and print its name."""
    from mmd3_assets.home.opening import changing_models
    from mmd3_assets.pipeline.models import select_models
    from mmd3_assets.pipeline.options import RunOptions

    asked = RunOptions(
        name=name,
        family=family,
        prompt=prompt,
        protocol=protocol,
        quantisation=quantisation,
        adapter=adapter,
        endpoint=endpoint,
        tune=tune,
        preset=preset,
        seed=seeds,
    )
    with changing_models(home) as (settings, store, registry):
        for version in select_models(specs, asked, settings, store):
            if registry.has(version):
                say(f"{version.spec} is already registered with this revision and protocol.")
            print(printable(registry.add(version).name))


@app.command("list")
def list_(
    format: Annotated[Literal["text", "csv", "jsonl"], typer.Option()] = "text",
    home: options.Home = None,
) -> None:
    """Show every registered version, oldest first."""
    from mmd3_assets.files.frames import table, text
    from mmd3_assets.files.writing import render_table
    from mmd3_assets.home.opening import open_home
    from mmd3_assets.models.registry import Registry
    from mmd3_assets.pipeline.integrity import lost_models

    store = open_home(home)[1]
    for message in lost_models(store).values():
        warn(message)
    rows = table(map(_row, Registry(store).all().values()), text(_COLUMNS))
    if format != "text":
        deliver(render_table(rows, format), None)
    elif rows.empty:
        say("This home has no models yet. `mmd3 run` and `mmd3 models add SPEC` register them.")
    else:
        shown = rows[["name", "spec", "revision", "prompt", "candidates", "family"]]
        lines = [
            list(shown),
            *shown.assign(revision=shown["revision"].str[:12]).map(printable).to_numpy(),
        ]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        for line in lines:
            print("  ".join(map(str.ljust, line, widths)).rstrip())


@app.command()
def remove(
    names: Annotated[list[str], typer.Argument(help="Registered names.")],
    home: options.Home = None,
) -> None:
    """Take a model out of the results. Its answers are kept, and return if it is added again."""
    from mmd3_assets.home.opening import changing_models
    from mmd3_assets.pipeline.integrity import lost_models

    with changing_models(home) as (_settings, store, registry):
        lost = {registry.last_name(model_id): model_id for model_id in lost_models(store)}
        chosen = {}  # Names by id.
        for name in names:
            if name in lost:
                chosen[lost[name]] = name
            else:
                version = registry.find(name)
                chosen[version.id] = version.name
        for model_id, name in chosen.items():
            registry.remove(model_id)
            say(f"Removed {name}. Its stored answers are kept.")


def _row(version: Any) -> dict[str, str]:
    from mmd3_assets.models.providers import provider_of

    row = {**version.protocol.model_dump(), **version.model_dump(), "spec": version.spec}
    return row if provider_of(version).takes_prompts(version) else {**row, "prompt": ""}
