"""`mmd3 errors`."""

from pathlib import Path
from typing import Annotated

import typer

from mmd3_assets.cli import options

app = typer.Typer(no_args_is_help=True, help="Review a sample of wrong answers, as the paper does.")


@app.command()
def sheet(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="CSV or xlsx.")],
    models: Annotated[
        list[str] | None, typer.Option("--model", metavar="NAME", help="Only its errors.")
    ] = None,
    corpus: options.Corpus = None,
    home: options.Home = None,
) -> None:
    """Draw 30 errors for each model and subset, as a sheet to fill in."""
    from mmd3_assets.cli.reviewing import write_error_sheet
    from mmd3_assets.cli.session import open_session

    with open_session(home, corpus) as session:
        write_error_sheet(session, output, models or ())


@app.command("import")
def import_(
    file: Annotated[Path, typer.Argument(help="A filled-in sheet.")],
    reviewer: Annotated[
        str, typer.Option(metavar="NAME", help="Signs the votes that name no reviewer.")
    ] = "",
    corpus: options.Corpus = None,
    home: options.Home = None,
) -> None:
    """Keep a reviewer's votes, for the paper's Table 4."""
    from mmd3_assets.cli.reviewing import import_error_sheet
    from mmd3_assets.cli.session import open_session

    with open_session(home, corpus) as session:
        import_error_sheet(session, file, reviewer)


@app.command()
def suggest(
    model: Annotated[str, typer.Option(metavar="SPEC", help="The chat model that suggests.")],
    corpus: options.Corpus = None,
    home: options.Home = None,
) -> None:
    """Have a chat model suggest types. They never count as a reviewer's."""
    from mmd3_assets.cli.reviewing import suggest_error_types
    from mmd3_assets.cli.session import open_session

    with open_session(home, corpus) as session:
        suggest_error_types(session, model)
