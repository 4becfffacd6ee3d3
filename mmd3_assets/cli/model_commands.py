"""`mmd3 models`."""

from typing import Annotated, Any, Literal

import typer

from mmd3_assets.cli import options, tuning_options

app = typer.Typer(no_args_is_help=True, help="Add, list and remove the home's models.")

# Models belong to the home and not to a corpus; scripts may still pass the flag everywhere.
_AnyCorpus = Annotated[str | None, typer.Option("--corpus", hidden=True)]


@app.command()
def add(
    specs: Annotated[
        list[str], typer.Argument(help="hf:ID[@REVISION], hf:FOLDER, embed:ID or openai:NAME.")
    ],
    name: Annotated[str, typer.Option(metavar="TEXT", help="In place of a made-up name.")] = "",
    family: options.Family = "",
    prompt: options.Prompt = None,
    tune: Annotated[
        bool, typer.Option("--tune", help="With a recipe, so that the UI can train its adapters.")
    ] = False,
    preset: tuning_options.Preset = None,
    seeds: tuning_options.Seeds = None,
    protocol: options.Protocol = None,
    quantisation: options.Quantisation = None,
    adapter: options.Adapter = None,
    endpoint: options.Endpoint = "",
    home: options.Home = None,
    _: _AnyCorpus = None,
) -> None:
    """Pin a model to its revision and protocol, and print its name."""
    from mmd3_assets.cli.choices import variation_of
    from mmd3_assets.cli.registering import add_models

    flags: dict[str, Any] = {"prompt": prompt, "quantisation": quantisation, "adapter": adapter}
    tuning = tuning_options.tuning_of(tune, protocol, preset, seeds)
    variation = variation_of(
        protocol, tuning=tuning, endpoint=endpoint, name=name, family=family, **flags
    )
    add_models(home, specs, variation)


@app.command("list")
def list_(
    format: Annotated[Literal["text", "csv", "jsonl"], typer.Option()] = "text",
    home: options.Home = None,
    _: _AnyCorpus = None,
) -> None:
    """Show every registered version, oldest first."""
    from mmd3_assets.cli.registering import list_models

    list_models(home, format)


@app.command()
def remove(
    names: Annotated[list[str], typer.Argument(help="Registered names.")],
    home: options.Home = None,
    _: _AnyCorpus = None,
) -> None:
    """Take a model out of the results. Its answers are kept, and return if it is added again."""
    from mmd3_assets.cli.registering import remove_models

    remove_models(home, names)
