"""`mmd3 report`."""

from typing import Annotated

import typer

from mmd3_assets.cli import options


def report(
    output: options.Output = None,
    no_text: Annotated[
        bool,
        typer.Option("--no-text", help="Leave out the corpus's texts and the models' replies."),
    ] = False,
    baseline: options.Baseline = "",
    margin: options.Margin = None,
    min_score: options.MinScore = None,
    corpus: options.Corpus = None,
    suite: options.Suite = "",
    home: options.Home = None,
    columns: options.Columns = None,
    encoding: options.Encoding = "",
    rewrites: options.Rewrites = None,
    pairs: options.Pairs = None,
) -> None:
    """Make the HTML report from the stored answers, and print its path."""
    from mmd3_assets.corpora.labelled.additions import Additions
    from mmd3_assets.home.opening import open_runner
    from mmd3_assets.runner.outputs import replacing
    from mmd3_assets.runner.verdicts import PolicyFlags, report_under

    flags = PolicyFlags(baseline, margin, min_score)
    added = Additions(rewrites, pairs)
    with (
        open_runner(home, corpus, suite, columns, encoding=encoding, additions=added) as runner,
        replacing(runner, output),
    ):
        print(report_under(runner, flags, output, no_text=no_text))
