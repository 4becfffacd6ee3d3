"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from mmd3_assets.errors import InputError
from mmd3_assets.vocabulary import NAMED_CORPORA, PromptStyle, TuningPreset


def _encoding(name: str) -> str:
    from mmd3_assets.settings.section import encoding_named

    try:
        return encoding_named(name)
    except ValueError as error:
        raise InputError(f"--encoding: {error}.") from None


def encoding_option(help: str) -> Any:
    return typer.Option(metavar="NAME", callback=_encoding, help=help)


Home = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Holds all state. Default: $MMD3_HOME, else ./.mmd3."),
]
Corpus = Annotated[
    str | None,
    typer.Option(
        metavar="C",
        help=f"{', '.join(NAMED_CORPORA)}, a folder of one of those, your own labelled file or "
        "games, or the NAME of a [corpora.NAME]. Default: the last one used, else sample.",
    ),
]
Suite = Annotated[
    str,
    typer.Option(metavar="NAME", help="In place of one corpus: english, or a [suites.NAME]."),
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="FIELD=COLUMN",
        help="Your file's own name for a column, such as text=body. Repeatable; remembered.",
    ),
]
Encoding = Annotated[
    str, encoding_option("The encoding of your corpus's files, such as cp1252. Remembered.")
]
Rewrites = Annotated[
    list[str] | None,
    typer.Option(
        "--rewrite",
        metavar="NAME",
        help="Add a synthetic rewrite of labelled data: indian, nigerian, a [rewrites.NAME], or "
        "none. Repeatable; remembered.",
    ),
]
Pairs = Annotated[
    list[str] | None,
    typer.Option(
        "--pairs",
        metavar="FILE",
        help="A filled sheet from `mmd3 export sheet`, or none. Repeatable; remembered.",
    ),
]
FileEncoding = Annotated[
    str, encoding_option("The file's encoding, such as cp1252. Default: UTF-8.")
]
JudgedModels = Annotated[
    list[str] | None,
    typer.Option("--model", metavar="NAME", help="Default: each family's newest. Repeatable."),
]
Subsets = Annotated[
    list[str] | None,
    typer.Option("--subset", metavar="S", help="Only this subset, such as en-IN. Repeatable."),
]
Tasks = Annotated[
    list[str] | None,
    typer.Option(
        "--task",
        metavar="T",
        help="Only this task, such as twp. Repeatable. For your own file it sets the task, and is "
        "remembered: classify, choose, answer, or respond for free replies.",
    ),
]
Prompt = Annotated[
    PromptStyle | None,
    typer.Option(
        help="One chat message, or a completion primed with examples. Default: primed for hf: "
        "models and zero-shot for openai: models."
    ),
]
Protocol = Annotated[
    Literal["paper"] | None,
    typer.Option(help="Zero-shot, each subset's own candidates, and the paper's tuning recipe."),
]
Quantisation = Annotated[
    Literal["none", "nf4"] | None, typer.Option(help="nf4 loads an hf: model in 4 bits.")
]
Adapter = Annotated[
    Path | None,
    typer.Option(metavar="DIR", resolve_path=True, help="Your own PEFT adapter for an hf: model."),
]
Endpoint = Annotated[
    str, typer.Option(metavar="NAME", help="The [endpoints.NAME] that serves an openai: model.")
]
Judge = Annotated[
    str | None,
    typer.Option(
        metavar="SPEC",
        help="For --task respond: the hf:, openai: or python: model that grades the replies, or "
        "none. Remembered.",
    ),
]
Criterion = Annotated[
    str | None,
    typer.Option(metavar="TEXT", help="What the judge asks of a reply, in words. Remembered."),
]
Family = Annotated[
    str, typer.Option(metavar="NAME", help="Versions of one family are compared with each other.")
]
Baseline = Annotated[
    str,
    typer.Option(
        metavar="NAME|FILE", help="Check for a regression from it. Default: its earlier versions."
    ),
]
Margin = Annotated[
    float | None,
    typer.Option(metavar="0-1", help="The largest shortfall that may pass. Default: the corpus's."),
]
MinScore = Annotated[
    float | None,
    typer.Option(metavar="0-1", help="The score that every judged subset must reach."),
]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write to this file.")
]
ExportFormat = Literal["csv", "jsonl", "parquet", "xlsx", "markdown", "latex"]
VerdictFormat = Literal["text", "json", "markdown", "junit"]
Tune = Annotated[
    bool,
    typer.Option("--tune", help="Also train an adapter for each subset and task, and test it."),
]
TuneOn = Annotated[
    list[str] | None,
    typer.Option(
        "--tune-on",
        metavar="S[+S]",
        help="Train on this subset, or pool such as en-US+en-IN, and test on all. Repeatable.",
    ),
]
Transfer = Annotated[
    bool, typer.Option("--transfer", help="Train on each subset, and test each adapter on all.")
]
Preset = Annotated[
    TuningPreset | None,
    typer.Option(
        help="The tuning recipe; parity trains one adapter for all varieties. "
        "Default: paper on a CUDA GPU, else quick."
    ),
]
Seeds = Annotated[
    list[int] | None,
    typer.Option("--seed", metavar="N", min=0, max=2**31 - 1, help="A training seed. Repeatable."),
]


def format_of(given: str | None, output: Path | None) -> str:
    by_suffix = {
        ".json": "json",
        ".md": "markdown",
        ".xml": "junit",
        ".html": "html",
        ".htm": "html",
    }
    return given or by_suffix.get(output.suffix.lower() if output else "", "text")
