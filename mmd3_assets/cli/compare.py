"""`mmd3 compare`."""

from typing import Annotated, Literal

import typer

from mmd3_assets.cli import options
from mmd3_assets.errors import InputError


def compare(
    models: options.JudgedModels = None,
    format: Annotated[
        Literal["text", "json", "markdown"] | None,
        typer.Option(help="Default: by the output's suffix, else text."),
    ] = None,
    output: options.Output = None,
    baseline: options.Baseline = "",
    margin: options.Margin = None,
    min_score: options.MinScore = None,
    corpus: options.Corpus = None,
    suite: options.Suite = "",
    home: options.Home = None,
    columns: options.Columns = None,
    encoding: options.Encoding = "",
) -> None:
    """Say which model is best for each variety and which is fairest, and what each used."""
    from mmd3_assets.cli.output import show_comparison
    from mmd3_assets.home.opening import open_runner
    from mmd3_assets.runner.outputs import replacing
    from mmd3_assets.runner.verdicts import PolicyFlags, compared

    flags = PolicyFlags(baseline, margin, min_score)
    with open_runner(home, corpus, suite, columns, encoding=encoding) as runner:
        comparison = compared(runner, models or (), flags)
        if len(comparison.entrants) < 2:
            raise InputError(
                f"A comparison needs two models with results on {comparison.gate_results.title}. "
                "Use `mmd3 run` or `mmd3 import`."
            )
        with replacing(runner, output):
            show_comparison(comparison, options.format_of(format, output), output)
