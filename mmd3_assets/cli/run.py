"""`mmd3 run`."""

from functools import partial
from typing import Annotated

import typer

from mmd3_assets.cli import options
from mmd3_assets.vocabulary import SPEC_FORMS, EvaluatedSplit


def run(
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model",
            metavar="SPEC",
            help=f"{SPEC_FORMS}, or a registered name. "
            "Repeatable. Default: the home's models, else a small local one and a baseline.",
        ),
    ] = None,
    subsets: options.Subsets = None,
    tasks: options.Tasks = None,
    prompt: options.Prompt = None,
    split: Annotated[EvaluatedSplit, typer.Option(help="The items that are asked.")] = "test",
    limit: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Only the first N items of each subset's order."),
    ] = None,
    until_settled: Annotated[
        bool, typer.Option("--until-settled", help="Stop asking once the verdict is settled.")
    ] = False,
    baseline: options.Baseline = "",
    margin: options.Margin = None,
    min_score: options.MinScore = None,
    tune: options.Tune = False,
    tune_on: options.TuneOn = None,
    transfer: options.Transfer = False,
    preset: options.Preset = None,
    seeds: options.Seeds = None,
    protocol: options.Protocol = None,
    quantisation: options.Quantisation = None,
    adapter: options.Adapter = None,
    endpoint: options.Endpoint = "",
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show requests, tokens and cost, and ask nothing.")
    ] = False,
    corpus: options.Corpus = None,
    suite: options.Suite = "",
    home: options.Home = None,
    columns: options.Columns = None,
    encoding: options.Encoding = "",
    rewrites: options.Rewrites = None,
    pairs: options.Pairs = None,
    judge: options.Judge = None,
    criterion: options.Criterion = None,
) -> None:
    """Build the data, evaluate models, and show the gaps between varieties."""
    from mmd3_assets.cli.output import show_results
    from mmd3_assets.corpora.labelled.additions import Additions
    from mmd3_assets.corpora.labelled.judges import JudgeFlags
    from mmd3_assets.home.opening import open_runner
    from mmd3_assets.pipeline.options import RunOptions
    from mmd3_assets.runner.evaluate import evaluate
    from mmd3_assets.runner.verdicts import PolicyFlags

    flags = PolicyFlags(baseline, margin, min_score)
    asked = RunOptions(
        subset=subsets,
        task=tasks,
        split=split,
        limit=limit,
        until_settled=until_settled,
        dry_run=dry_run,
        prompt=prompt,
        protocol=protocol,
        quantisation=quantisation,
        adapter=adapter,
        endpoint=endpoint,
        tune=tune,
        tune_on=tune_on,
        transfer=transfer,
        preset=preset,
        seed=seeds,
    )
    added = Additions(
        rewrites, pairs, tasks=asked.task, judging=JudgeFlags(judge, criterion, endpoint, dry_run)
    )
    with open_runner(
        home, corpus, suite, columns, asked.step_options, encoding=encoding, additions=added
    ) as runner:
        evaluate(runner, models or (), asked, partial(show_results, flags=flags), flags)
