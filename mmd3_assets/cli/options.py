"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from mmd3_assets.vocabulary import PromptStyle

Home = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Holds all state. Default: $MMD3_HOME, else ./.mmd3."),
]
Corpus = Annotated[
    str | None,
    typer.Option(
        metavar="C",
        help="sample, md3, published, a folder in either layout, or a file of your own games. "
        "Default: the last one used, else sample.",
    ),
]
Subsets = Annotated[
    list[str] | None,
    typer.Option("--subset", metavar="S", help="Only this subset, such as en-IN. Repeatable."),
]
Tasks = Annotated[
    list[str] | None,
    typer.Option("--task", metavar="twp|tws", help="Only predict, or only select. Repeatable."),
]
Prompt = Annotated[
    PromptStyle | None,
    typer.Option(help="Default: primed for hf: models and zero-shot for openai: models."),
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
Family = Annotated[
    str, typer.Option(metavar="NAME", help="Versions of one family are compared with each other.")
]
Baseline = Annotated[
    str,
    typer.Option(
        metavar="NAME", help="Check for a regression from it. Default: the last approved version."
    ),
]
Margin = Annotated[
    float | None,
    typer.Option(metavar="0-1", help="The largest shortfall that may pass. Default: 0.10."),
]
Output = Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write here.")]
