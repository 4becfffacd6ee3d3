"""`mmd3 errors`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mmd3_assets.cli import options
from mmd3_assets.console import say
from mmd3_assets.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from mmd3_assets.pipeline.workspace import Workspace
    from mmd3_assets.runner.runner import Runner

app = typer.Typer(no_args_is_help=True, help="Review a sample of wrong answers, as the paper does.")
_WHERE = "The report and `mmd3 export errors` show the counts."


@app.command()
def sheet(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="CSV or xlsx.")],
    models: Annotated[
        list[str] | None, typer.Option("--model", metavar="NAME", help="Only its errors.")
    ] = None,
    corpus: options.Corpus = None,
    suite: options.Suite = "",
    home: options.Home = None,
) -> None:
    """Draw 30 errors for each model and subset, as a sheet to fill in."""
    from mmd3_assets.reviews.error_sheets import SHEET_HELP, write_sheet
    from mmd3_assets.reviews.votes import FILLED_IN
    from mmd3_assets.runner.outputs import replacing
    from mmd3_assets.runner.verdicts import chosen_models

    with _open_games(home, corpus, suite) as (runner, work):
        drawn = _drawn(runner, work, chosen_models(work.store, models or ()))
        notice = work.corpus.notice
        with replacing(runner, output, list(drawn), FILLED_IN):
            write_sheet(drawn.assign(notice=notice) if notice else drawn, output)
        say(f"Wrote {len(drawn)} errors to {output}.\n{SHEET_HELP}")


@app.command("import")
def import_(
    file: Annotated[Path, typer.Argument(help="A filled-in sheet.")],
    reviewer: Annotated[
        str, typer.Option(metavar="NAME", help="Signs the votes that name no reviewer.")
    ] = "",
    encoding: options.FileEncoding = "",
    corpus: options.Corpus = None,
    suite: options.Suite = "",
    home: options.Home = None,
) -> None:
    """Keep a reviewer's votes, for the paper's Table 4."""
    from mmd3_assets.reviews.error_sheets import import_sheet

    with _open_games(home, corpus, suite) as (runner, work):
        answers = _scored_answers(runner, work)
        imported = import_sheet(
            file, answers, work.store, work.corpus.name, reviewer=reviewer, encoding=encoding
        )
        runner.score(work)
        say(f"{imported.message} {_WHERE}")


@app.command()
def suggest(
    model: Annotated[str, typer.Option(metavar="SPEC", help="The chat model that suggests.")],
    corpus: options.Corpus = None,
    suite: options.Suite = "",
    home: options.Home = None,
) -> None:
    """Have a chat model suggest types. They never count as a reviewer's."""
    from mmd3_assets.models.asking import asker_of
    from mmd3_assets.pipeline.models import chat_model, open_model
    from mmd3_assets.reviews.error_sheets import suggest_types

    with _open_games(home, corpus, suite) as (runner, work):
        version = chat_model(work, model)
        drawn = _drawn(runner, work, ())
        asker = asker_of(open_model(work, version), work.store, version.name)
        made = suggest_types(drawn, asker, work.store, work.corpus.name, labelled_by=version.name)
        runner.score(work)
        typed = f"{made.typed} errors are model-labelled; {made.unreadable} replies gave no type."
        say(f"{typed} {_WHERE}")


@contextmanager
def _open_games(
    home: Path | None, corpus: str | None, suite: str
) -> Iterator[tuple["Runner", "Workspace"]]:
    """The corpus, or the one in the suite, that has the paper's kinds of error."""
    from mmd3_assets.home.opening import open_runner
    from mmd3_assets.pipeline.stages.results import ErrorAnalysis

    with open_runner(home, corpus, suite) as runner:
        fitting = [
            work
            for work in runner.works
            if any(isinstance(stage, ErrorAnalysis) for stage in work.corpus.stages)
        ]
        if len(fitting) > 1:
            raise InputError("The suite has several corpora of games. Choose one with --corpus.")
        if not fitting:
            raise InputError(
                "The paper's kinds of error are for games of Taboo. On this corpus, the report's "
                "item browser and `mmd3 export predictions` show the wrong answers."
            )
        yield runner, fitting[0]


def _scored_answers(runner: "Runner", work: "Workspace") -> "pd.DataFrame":
    runner.build(work)
    runner.score(work)
    return work.read("scores")


def _drawn(runner: "Runner", work: "Workspace", models: Sequence[str]) -> "pd.DataFrame":
    from mmd3_assets.reviews.error_analysis import draw_sheet

    answers = _scored_answers(runner, work)
    if models:
        answers = answers[answers["model"].isin(models)]
    drawn = draw_sheet(answers, work.items(), seed=work.settings.data.seed)
    if drawn.empty:
        raise InputError("There are no wrong answers on this corpus. Start with `mmd3 run`.")
    return drawn
