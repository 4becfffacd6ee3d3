"""The arguments and help of `mmd3 export`."""

from typing import Annotated

import typer

from mmd3_assets.cli import options
from mmd3_assets.vocabulary import EvaluatedSplit


def export(
    table: Annotated[
        str,
        typer.Argument(
            help="games, items, stats, edits, feature_rates, candidates, questions, predictions, "
            "metrics, gaps, confounds, feature_effects, tuning_effects, seed_spread, gate, errors, "
            "gap_changes, comparisons, set_aside, label_rates, checks, or results (as markdown "
            "or latex)."
        ),
    ],
    format: Annotated[
        options.ExportFormat | None, typer.Option(help="Default: by the output's suffix, else csv.")
    ] = None,
    output: options.Output = None,
    models: Annotated[
        list[str] | None, typer.Option("--model", metavar="NAME", help="Only its rows. Repeatable.")
    ] = None,
    subsets: options.Subsets = None,
    tasks: options.Tasks = None,
    split: Annotated[
        EvaluatedSplit, typer.Option(help="The items that `questions` holds.")
    ] = "test",
    baseline: options.Baseline = "",
    margin: options.Margin = None,
    min_score: options.MinScore = None,
    corpus: options.Corpus = None,
    suite: options.Suite = "",
    home: options.Home = None,
    columns: options.Columns = None,
    encoding: options.Encoding = "",
) -> None:
    """Write a table to standard output or a file."""
    from mmd3_assets.cli.export_files import export_table
    from mmd3_assets.home.opening import open_runner
    from mmd3_assets.runner.tables import Filters
    from mmd3_assets.runner.verdicts import PolicyFlags

    flags = PolicyFlags(baseline, margin, min_score)
    filters = Filters(models or (), subsets or (), tasks or (), split, flags)
    with open_runner(home, corpus, suite, columns, encoding=encoding) as runner:
        export_table(runner, table, filters, format, output)
