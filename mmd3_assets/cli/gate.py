"""`mmd3 gate`."""

from typing import Annotated

import typer

from mmd3_assets.cli.common import options


def gate(
    models: Annotated[
        list[str] | None,
        typer.Option("--model", metavar="NAME", help="Default: each family's newest. Repeatable."),
    ] = None,
    baseline: options.Baseline = "",
    margin: options.Margin = None,
    min_score: options.MinScore = None,
    corpus: options.Corpus = None,
    home: options.Home = None,
    columns: options.Columns = None,
) -> None:
    """Decide whether models may ship: exit 0 to pass, 3 to block, 4 for review."""
    from mmd3_assets.cli.common.session import open_session
    from mmd3_assets.cli.common.verdicts import show_gate

    flags = options.PolicyFlags(baseline, margin, min_score)
    with open_session(home, corpus, columns=columns) as session:
        code = show_gate(session, models or (), flags)
    raise typer.Exit(code)
