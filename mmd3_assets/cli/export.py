"""The arguments and help of `mmd3 export`."""

from typing import Annotated

import typer

from mmd3_assets.cli import options
from mmd3_assets.errors import InputError
from mmd3_assets.vocabulary import EvaluatedSplit


def export(
    table: Annotated[
        str,
        typer.Argument(
            help="games, items, stats, edits, feature_rates, candidates, questions, predictions, "
            "metrics, gaps, confounds, feature_effects, tuning_effects, seed_spread, gate, errors, "
            "gap_changes, comparisons, set_aside, label_rates, checks, results (as markdown or "
            "latex), a sheet for speakers to fill in, or grading: replies for people to grade."
        ),
    ],
    format: Annotated[
        options.ExportFormat | None, typer.Option(help="Default: by the output's suffix, else csv.")
    ] = None,
    output: options.Output = None,
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model", metavar="NAME", help="Only its rows, or the questions it lacks. Repeatable."
        ),
    ] = None,
    subsets: options.Subsets = None,
    tasks: options.Tasks = None,
    split: Annotated[
        EvaluatedSplit, typer.Option(help="The items that `questions` holds.")
    ] = "test",
    variety: Annotated[
        str, typer.Option(metavar="V", help="For a sheet: its writers' variety, such as en-IN.")
    ] = "",
    rows: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="N",
            help="A sheet's size. Default: what the margin needs, or for grading 100 a variety.",
        ),
    ] = None,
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
    """Write a table to standard output or a file."""
    from mmd3_assets.cli.export_files import export_table
    from mmd3_assets.cli.export_sheet import export_sheet
    from mmd3_assets.cli.grading import export_grading
    from mmd3_assets.corpora.labelled.additions import Additions
    from mmd3_assets.home.opening import open_runner
    from mmd3_assets.runner.tables import Filters
    from mmd3_assets.runner.verdicts import PolicyFlags

    if table != "sheet" and (variety or (rows and table != "grading")):
        raise InputError("--variety and --rows are for `mmd3 export sheet`. Try --subset.")
    flags = PolicyFlags(baseline, margin, min_score)
    filters = Filters(models or (), subsets or (), tasks or (), split, flags)
    # For any other table it is a filter, and must not change the task or take the judge away.
    as_task = filters.tasks if table in ("items", "questions", "sheet") else ()
    added = Additions(rewrites, pairs, draws_sheet=table == "sheet", tasks=as_task)
    with open_runner(home, corpus, suite, columns, encoding=encoding, additions=added) as runner:
        if table == "sheet":
            export_sheet(runner, variety, rows, filters, format, output)
        elif table == "grading":
            export_grading(runner, rows, filters, format, output)
        else:
            export_table(runner, table, filters, format, output)
