"""The arguments and help of the benchmark's commands. Each imports its work when it runs."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

import typer

from mmd3_assets.cli import options
from mmd3_assets.vocabulary import EvaluatedSplit

ExportFormat = Literal["csv", "jsonl", "parquet", "xlsx", "markdown", "latex"]


def init(
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
    home: options.Home = None,
    corpus: options.Corpus = None,
) -> None:
    """Write a commented mmd3.toml that lists every setting."""
    from mmd3_assets.cli.initialising import write_settings_file

    write_settings_file(force=force, home=home, corpus=corpus)


def build(
    subsets: options.Subsets = None, corpus: options.Corpus = None, home: options.Home = None
) -> None:
    """Make the data assets and run their checks. No model is evaluated."""
    from mmd3_assets.cli.building import build_data
    from mmd3_assets.cli.session import open_session

    with open_session(home, corpus) as session:
        build_data(session, subsets or ())


def import_(
    file: Annotated[
        Path,
        typer.Argument(
            help="clip_id, subset, task and answer, as CSV, JSON Lines, Parquet or xlsx."
        ),
    ],
    model: Annotated[str, typer.Option(metavar="NAME", help="What to call the model.")],
    family: options.Family = "",
    corpus: options.Corpus = None,
    home: options.Home = None,
) -> None:
    """Score answers that were made elsewhere, from `mmd3 export questions`."""
    from mmd3_assets.cli.importing import import_file
    from mmd3_assets.cli.session import open_session

    with open_session(home, corpus) as session:
        import_file(session, file, model, family)


def export(
    table: Annotated[
        str,
        typer.Argument(
            help="games, items, stats, edits, feature_rates, candidates, questions, predictions, "
            "metrics, gaps, confounds, feature_effects, tuning_effects, seed_spread, gate, errors, "
            "checks, or results (the paper's Table 3, as markdown or latex)."
        ),
    ],
    format: Annotated[
        ExportFormat | None, typer.Option(help="Default: by the output's suffix, else csv.")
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
    corpus: options.Corpus = None,
    home: options.Home = None,
) -> None:
    """Write a table to standard output or a file."""
    from mmd3_assets.cli.exporting import Filters, export_table
    from mmd3_assets.cli.session import open_session

    filters = Filters(models or (), subsets or (), tasks or (), split)
    with open_session(home, corpus) as session:
        export_table(session, table, filters, format, output)


def report(
    output: options.Output = None, corpus: options.Corpus = None, home: options.Home = None
) -> None:
    """Make the HTML report from the stored answers, and print its path."""
    from mmd3_assets.cli.results import write_report
    from mmd3_assets.cli.session import open_session

    with open_session(home, corpus) as session:
        write_report(session, output)


def gate(
    models: Annotated[
        list[str] | None,
        typer.Option("--model", metavar="NAME", help="Default: each family's newest. Repeatable."),
    ] = None,
    baseline: options.Baseline = "",
    margin: options.Margin = None,
    corpus: options.Corpus = None,
    home: options.Home = None,
) -> None:
    """Decide whether models may ship: exit 0 to pass, 3 to block, 4 for review."""
    from mmd3_assets.cli.gating import show_gate
    from mmd3_assets.cli.session import open_session

    with open_session(home, corpus) as session:
        code = show_gate(session, models or (), baseline, margin)
    raise typer.Exit(code)


def sign_off(
    model: Annotated[
        str, typer.Option(metavar="NAME", help="A model that the gate sent to review.")
    ],
    by: Annotated[str, typer.Option(metavar="NAME", help="The person who takes the decision.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why it may ship all the same.")],
    expires: Annotated[
        datetime, typer.Option(formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="Its last day.")
    ],
    baseline: options.Baseline = "",
    margin: options.Margin = None,
    corpus: options.Corpus = None,
    home: options.Home = None,
) -> None:
    """Accept a review, for these exact results and until a date."""
    from mmd3_assets.cli.gating import sign
    from mmd3_assets.cli.session import open_session

    with open_session(home, corpus) as session:
        sign(session, model, baseline, margin, by=by, reason=reason, expires=expires.date())


def ui(
    port: Annotated[int, typer.Option(min=1, max=65535, help="On 127.0.0.1.")] = 3000,
    corpus: options.Corpus = None,
    home: options.Home = None,
) -> None:
    """Start the Dagster UI, with its sensors and schedules."""
    from mmd3_assets.cli.serving import serve

    serve(home, corpus, port)
