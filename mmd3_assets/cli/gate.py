"""`mmd3 gate`."""

from pathlib import Path
from typing import Annotated

import typer

from mmd3_assets.cli import options


def gate(
    models: options.JudgedModels = None,
    baseline: options.Baseline = "",
    margin: options.Margin = None,
    min_score: options.MinScore = None,
    format: Annotated[
        options.VerdictFormat | None,
        typer.Option(help="Default: by the output's suffix, else text."),
    ] = None,
    output: options.Output = None,
    save_baseline: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Keep this model's results for --baseline. It holds no text."
        ),
    ] = None,
    corpus: options.Corpus = None,
    suite: options.Suite = "",
    home: options.Home = None,
    columns: options.Columns = None,
    encoding: options.Encoding = "",
    rewrites: options.Rewrites = None,
    pairs: options.Pairs = None,
) -> None:
    """Decide whether models may ship: exit 0 to pass, 3 to block, 4 for review."""
    from mmd3_assets.cli.output import save_as_baseline, show_gate
    from mmd3_assets.corpora.labelled.additions import Additions
    from mmd3_assets.home.opening import open_runner
    from mmd3_assets.runner.outputs import replacing
    from mmd3_assets.runner.verdicts import PolicyFlags, gated

    flags = PolicyFlags(baseline, margin, min_score)
    added = Additions(rewrites, pairs)
    with open_runner(home, corpus, suite, columns, encoding=encoding, additions=added) as runner:
        gate_results = gated(runner, models or (), flags)
        if save_baseline:
            save_as_baseline(gate_results, save_baseline)
        with replacing(runner, output):
            code = show_gate(gate_results, options.format_of(format, output), output)
    raise typer.Exit(code)
